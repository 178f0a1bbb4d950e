"""`mixergan worker`: a process that runs jobs and takes no requests."""

import os
import signal
import threading

from mixergan.runtime.driver import check_gpus
from mixergan.runtime.pool import ModelPool
from mixergan.runtime.scheduler import Scheduler
from mixergan.settings import Settings
from mixergan.translator import Translator

from ... import logs, process
from .. import JobHost
from .health import serve_health

NICENESS = 10  # so that a server on the same machine goes first


def work(settings: Settings, health_port: int | None) -> None:
    logs.configure(settings)
    if os.name == "posix":
        os.nice(NICENESS)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    process.stop_if_gpus_are_lost()
    scheduler, pool = Scheduler.of(settings), ModelPool(settings, Translator)
    if settings.device == "cuda":
        pool.preload()  # exits now if the GPU cannot run models
    host = JobHost(settings, scheduler, pool)
    try:
        host.open()  # exits now if the database or the storage cannot be used
        host.start()
        if health_port:
            serve_health(host, settings.host, health_port)
        stop.wait()
    finally:
        process.start_exit_timer()
        host.close()
        scheduler.close()
    check_gpus()
