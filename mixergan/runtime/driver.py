"""Whether CUDA can be used, found out without the cost of loading its libraries."""

import ctypes
import sys
from concurrent.futures import Future
from importlib import metadata

from mixergan.errors import DeviceError

REMEDY = "Check that `nvidia-smi` works and reports CUDA 13 or later, or use --device cpu."
INSTALL = (
    "CUDA needs onnxruntime-gpu. Uninstall onnxruntime if it is there, and install "
    "MixerGAN with its [gpu] extra."
)

# Resolves to the cause, once GPUs that had been working have all failed. CUDA keeps such an error
# until the process ends, so the only remedy is another process.
gpus_lost: Future[str] = Future()


def check_gpus() -> None:
    if gpus_lost.done():
        raise DeviceError(gpus_lost.result())


def visible_gpus() -> int:
    """At least one, or an error that says why there is none."""
    if not all(list(metadata.distributions(name=name)) for name in ("onnxruntime-gpu", "onnx")):
        raise DeviceError(INSTALL)
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        raise DeviceError(
            f"CUDA's driver is not installed, or not passed into this container. {REMEDY}"
        ) from None
    count = ctypes.c_int()
    if (code := driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))) or not count:
        raise DeviceError(f"CUDA's driver finds no GPU (its code is {code}). {REMEDY}")
    driver.cuDriverGetVersion(ctypes.byref(version := ctypes.c_int()))
    if version.value < 13_000:
        raise DeviceError(f"The driver is for CUDA {version.value // 1000}. {REMEDY}")
    return count.value
