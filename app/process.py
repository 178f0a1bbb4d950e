"""What a server asks of Linux and glibc, for itself and the threads that it goes on to start."""

import ctypes
import os
import platform
import sys
from contextlib import suppress

M_ARENA_MAX = -8  # of mallopt


def tune(cores: int) -> None:
    # A thread that is woken often takes a busy core only to wait for the GIL, and leaves another
    # idle. Under the batch policy it waits for its turn instead.
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    # With an arena for each thread, what one thread frees is of no use to the others.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, max(1, cores // 2))
