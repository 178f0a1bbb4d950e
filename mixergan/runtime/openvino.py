"""OpenVINO, imported so that it reports to nobody and is safe to use from several threads."""

import sys

# Importing OpenVINO's model converter sends an analytics event, and the runtime works without it.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino as ov  # noqa: E402
import openvino.opset13 as ops  # noqa: E402

# OpenVINO builds its table of NumPy's types on first use, under a C++ lock, and lets go of the GIL
# half way. A second thread then waits for that lock with the GIL in hand, which stops the process
# for good. So the table is built here, before any thread can run a model.
ov.Type.u8.to_dtype()

__all__ = ["ops", "ov"]
