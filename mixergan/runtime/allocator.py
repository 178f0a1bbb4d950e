"""Tells glibc's allocator when to keep freed memory, and when to give it back."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # of mallopt
LARGEST_REUSED = 32 * 2**20  # bytes: as far as glibc would raise its threshold by itself

glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def reuse_freed_memory() -> None:
    """Keeps freed blocks for the next photo. Mapping fresh pages for each one is slow."""
    if glibc:
        glibc.mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED)
        glibc.mallopt(M_TRIM_THRESHOLD, 2 * LARGEST_REUSED)


def return_freed_memory() -> None:
    """A large picture's arrays would come on top of the blocks that are kept for reuse."""
    if glibc:
        glibc.malloc_trim(0)
