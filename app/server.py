"""Runs the application on uvicorn, in one process or several."""

import logging
import os
import socket
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import uvicorn
from fastapi import FastAPI
from prometheus_client.multiprocess import mark_process_dead
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from mixergan.errors import DeviceError, ServerError
from mixergan.runtime.driver import check_gpus
from mixergan.settings import Settings, load_settings

from . import logs, metrics, process
from .access import check_exposure
from .connection import HttpConnection
from .main import create_app

log = logging.getLogger(__name__)

GRACE_SECONDS = 60  # for requests in flight, after SIGTERM


class Supervisor(Multiprocess):
    """uvicorn's supervisor, which here also removes a dead process's gauges from the metrics."""

    def keep_subprocess_alive(self) -> None:
        before = {child.pid for child in self.processes}
        # With our copy of its end open, a ping to a child that dies would wait out the time limit.
        for child in self.processes:
            child.child_conn.close()
        super().keep_subprocess_alive()
        for pid in before - {child.pid for child in self.processes}:
            mark_process_dead(pid)


def start_server_process(settings: Settings) -> FastAPI:
    logs.configure(settings)
    process.tune_for_throughput(settings.cores)
    process.stop_if_gpus_are_lost()
    return create_app(settings, on_shutdown=process.start_exit_timer)


def start_child_process() -> FastAPI:
    process.stop_with_parent()
    try:
        return start_server_process(load_settings())
    except DeviceError as error:  # the process before this one lost its GPU, which is still broken
        log.critical("%s", error)
        sys.exit(STARTUP_FAILURE)  # which stops the parent too


def check_start(settings: Settings) -> None:
    create_app(settings.model_copy(update={"run_jobs": False})).state.service.close()


def serve(settings: Settings) -> None:
    check_exposure(settings)
    family = process.address_family(settings.host)
    # A port that is taken is reported now, in one line, and not after the models have loaded.
    socket.create_server((settings.host, settings.port), family=family).close()
    options: dict[str, Any] = {
        "host": settings.host,
        "port": settings.port,
        "http": partial(HttpConnection, timeout=settings.upload_timeout),
        "ws": "none",
        "log_config": None,
        "access_log": False,
        "server_header": False,
        "timeout_graceful_shutdown": GRACE_SECONDS,
        "timeout_worker_healthcheck": GRACE_SECONDS,
        "workers": settings.workers,
    }
    if settings.workers == 1:
        uvicorn.run(start_server_process(settings), **options)
        return check_gpus()
    # A fault in the settings or the device has to be reported once, here, and not by each child.
    # The check has a process of its own, so that this one holds no GPU memory afterwards.
    with ProcessPoolExecutor(1, get_context("spawn")) as trial:
        trial.submit(check_start, settings).result()
    logs.configure(settings)
    with tempfile.TemporaryDirectory() as os.environ[metrics.SHARED_FOLDER]:
        # Children read their settings from the environment, so the flags have to be put there.
        for name in ("host", "device", "workers"):
            os.environ[f"MIXERGAN_{name.upper()}"] = str(getattr(settings, name))
        config = uvicorn.Config(f"{__name__}:start_child_process", factory=True, **options)
        (supervisor := Supervisor(config, [config.bind_socket()])).run()
    if any(child.exitcode == STARTUP_FAILURE for child in supervisor.processes):
        raise ServerError("A server process could not start. The log has the cause.")
