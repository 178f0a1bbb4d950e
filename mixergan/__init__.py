"""Unpaired image-to-image translation."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mixergan.client import Client
    from mixergan.translator import Translator

__version__ = "0.2.0"
__all__ = ["Client", "Translator"]

# These dependencies report usage to their makers unless told otherwise before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    """Keeps `import mixergan`, and so `mixergan --help`, free of the imaging libraries."""
    if name in __all__:
        return getattr(import_module(f"mixergan.{name.lower()}"), name)
    raise AttributeError(f"module 'mixergan' has no attribute {name!r}")
