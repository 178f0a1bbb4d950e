"""Runs the application on uvicorn, in one process or several."""

import asyncio
import os
import re
import socket
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from mixergan.settings import Settings, load_settings

from . import logs, metrics, process
from .guard import check_exposure
from .main import create_app

H2C = re.compile(rb"\r\nupgrade: *h2c\b", re.IGNORECASE)
GRACE_SECONDS = 60  # for requests in flight, after SIGTERM


class Protocol(HttpToolsProtocol):
    """Closes a connection that dawdles over its headers, or over a body that has been refused."""

    alarm: asyncio.TimerHandle

    def __init__(self, *, patience: float, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.patience = patience

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.alarm = self.loop.call_later(self.patience, transport.close)

    def data_received(self, data: bytes) -> None:
        # Java's client offers HTTP/2 in this way, and the parser then takes it to have no body.
        if not self.alarm.cancelled():
            head, blank, body = data.partition(b"\r\n\r\n")
            data = H2C.sub(b"", head) + blank + body
        super().data_received(data)

    def on_headers_complete(self) -> None:
        self.alarm.cancel()
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self.alarm = self.loop.call_later(self.patience, self.transport.close)
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self.alarm.cancel()
        super().connection_lost(exc)


def create_logged_app(settings: Settings | None = None) -> FastAPI:
    logs.configure(settings := settings or load_settings())
    process.tune(settings.cores)
    return create_app(settings)


def try_out(settings: Settings) -> None:
    create_app(settings.model_copy(update={"run_jobs": False})).state.service.close()


def serve(settings: Settings) -> None:
    check_exposure(settings)
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    socket.create_server((settings.host, settings.port), family=family).close()  # or say why not
    run: Callable[..., None] = partial(
        uvicorn.run,
        host=settings.host,
        port=settings.port,
        http=partial(Protocol, patience=settings.upload_timeout),  # type: ignore[arg-type]
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    if settings.workers == 1:
        return run(create_logged_app(settings))
    # A fault in the settings or the device is to stop the start here, not each worker in turn.
    with ProcessPoolExecutor(1, get_context("spawn")) as trial:  # which takes CUDA away with it
        trial.submit(try_out, settings).result()
    logs.configure(settings)
    with tempfile.TemporaryDirectory() as os.environ[metrics.SHARED_FOLDER]:
        # Workers are spawned from a name, and read the settings, flags included, as variables.
        for name in ("host", "device", "workers"):
            os.environ[f"MIXERGAN_{name.upper()}"] = str(getattr(settings, name))
        run(
            f"{__name__}:create_logged_app",
            factory=True,
            workers=settings.workers,
            timeout_worker_healthcheck=GRACE_SECONDS,
        )
