"""How a server's or worker's process listens, is scheduled and ends."""

import ctypes
import gc
import logging
import multiprocessing
import os
import platform
import signal
import socket
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from mixergan.runtime.driver import gpus_lost

log = logging.getLogger(__name__)

M_ARENA_MAX = -8  # of mallopt
OBJECTS_PER_COLLECTION = 50_000
EXIT_SECONDS = 10
UNREADY_SECONDS = 3  # how long /readyz reports lost GPUs before the process stops


def address_family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def tune_for_throughput(cores: int) -> None:
    """Sets scheduling, malloc's arenas and garbage collection, also for threads to come."""
    # By default Linux lets a thread that wakes interrupt a running one, though it may then only
    # wait for the GIL while another core idles. Under the batch policy it waits for its turn.
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    # With an arena for each thread, the memory that one thread frees is of no use to the others.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, max(1, cores // 2))
    # By default the collector keeps searching the requests that wait, and stops all threads to do
    # so. No picture depends on it: each is freed when its last reference goes.
    gc.set_threshold(OBJECTS_PER_COLLECTION)


def call_later(seconds: float, call: Callable[[], None]) -> None:
    timer = threading.Timer(seconds, call)
    timer.daemon = True
    timer.start()


def start_exit_timer() -> None:
    """Bounds the shutdown, which a database that is down or a hung decoder would block for ever."""

    def exit_now() -> None:
        log.warning("Exiting without waiting for the rest. Jobs go on from their last save.")
        os._exit(int(gpus_lost.done()))

    call_later(EXIT_SECONDS, exit_now)


def stop_if_gpus_are_lost() -> None:
    """Shuts down in good order, so that whatever started the process can start another."""

    def stop(cause: Future[str]) -> None:
        log.critical("No GPU works any more, so this process is stopping. %s", cause.result())
        # After SIGTERM uvicorn would end the process itself, and we could not report a failure.
        call_later(UNREADY_SECONDS, lambda: os.kill(os.getpid(), signal.SIGINT))

    gpus_lost.add_done_callback(stop)


def stop_with_parent() -> None:
    """If the parent is killed, its children would otherwise keep the port."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            signal.raise_signal(signal.SIGTERM)

    threading.Thread(target=watch, name="parent", daemon=True).start()
