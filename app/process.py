"""How a server's or worker's process listens, is scheduled and ends."""

import ctypes
import logging
import multiprocessing
import os
import platform
import signal
import socket
import sys
import threading
from contextlib import suppress

log = logging.getLogger(__name__)

M_ARENA_MAX = -8  # of mallopt
EXIT_SECONDS = 10


def address_family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def tune(cores: int) -> None:
    """Applies to the threads that are started afterwards too."""
    # By default Linux lets a thread that wakes interrupt a running one, though it may then only
    # wait for the GIL while another core idles. Under the batch policy it waits for its turn.
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    # With an arena for each thread, the memory that one thread frees is of no use to the others.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, max(1, cores // 2))


def exit_soon() -> None:
    """Bounds the shutdown, which a database that is down or a hung decoder would block for ever."""

    def exit_now() -> None:
        log.warning("Exiting without waiting for the rest. Jobs go on from their last save.")
        os._exit(0)

    timer = threading.Timer(EXIT_SECONDS, exit_now)
    timer.daemon = True
    timer.start()


def stop_with_parent() -> None:
    """If the parent is killed, its children would otherwise keep the port."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            signal.raise_signal(signal.SIGTERM)

    threading.Thread(target=watch, name="parent", daemon=True).start()
