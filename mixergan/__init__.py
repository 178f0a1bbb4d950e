"""Unpaired image-to-image translation."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mixergan.client import AsyncClient, Client
    from mixergan.translator import Translator

__version__ = "0.2.0"
__all__ = ["AsyncClient", "Client", "Translator"]

# These dependencies report usage to their makers unless told otherwise before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    """Keeps `import mixergan`, and so `mixergan --help`, free of the imaging libraries."""
    if name in __all__:
        module = "translator" if name == "Translator" else "client"
        return getattr(import_module(f"mixergan.{module}"), name)
    raise AttributeError(f"module 'mixergan' has no attribute {name!r}")
