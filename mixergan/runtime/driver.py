"""Whether CUDA can be used, found out without the cost of loading its libraries."""

import ctypes
import sys
from importlib import metadata

from mixergan.errors import DeviceError

REMEDY = "Check that `nvidia-smi` works and reports CUDA 13 or later, or use --device cpu."
INSTALL = (
    "CUDA needs onnxruntime-gpu. Uninstall onnxruntime if it is there, and install "
    "MixerGAN with its [gpu] extra."
)


def visible_gpus() -> int:
    """At least one, or an error that says why there is none."""
    if not list(metadata.distributions(name="onnxruntime-gpu")):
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
