"""OpenVINO, imported so that it reports to nobody."""

import sys

# Importing OpenVINO's model converter sends an analytics event, and the runtime works without it.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino as ov  # noqa: E402
import openvino.opset13 as ops  # noqa: E402

__all__ = ["ops", "ov"]
