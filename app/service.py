"""What all requests to one server share."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from fastapi import Request
from starlette.requests import ClientDisconnect

from mixergan.options import Options
from mixergan.runtime.pool import ModelPool
from mixergan.runtime.scheduler import Scheduler
from mixergan.settings import Settings
from mixergan.translator import Translation, Translator
from mixergan.zoo.bundle import Bundle

from . import metrics
from .admission import ByteBudget, RequestQueue
from .jobs import JobHost

SMALL_FILE = 2**17  # bytes. Reading such a file's header is faster than waking a thread


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.pool = ModelPool(settings, Translator)
        self.scheduler = Scheduler.of(settings)
        self.jobs = JobHost(settings, self.scheduler, self.pool)
        self.byte_budget = ByteBudget(settings.megabytes_in_flight * 2**20)
        self.queue = RequestQueue(settings.max_queue)

    async def translator(self, model: str) -> Translator:
        """`model` is NAME or NAME@REVISION."""
        if "@" in model and not self.pool.registry.folder(name := model.partition("@")[0]):
            await self.translator(name)  # downloads it from the Hub, off the event loop
        loading = self.pool.get(model)
        return loading.result() if loading.done() else await asyncio.wrap_future(loading)

    async def bundle(self, model: str) -> Bundle:
        """The model's bundle. The model is loaded first, to prove that it runs."""
        loaded = (await self.translator(model)).bundle
        # A revision that is in memory may have come from a folder that has changed since.
        return self.pool.registry.bundle(model) if "@" in model else loaded

    async def translate(
        self,
        translator: Translator,
        data: bytes,
        mask: bytes | None,
        options: Options,
        disconnected: Callable[[], Awaitable[object]],
    ) -> Translation:
        """If `disconnected` returns before the picture's turn, the picture is dropped."""
        with self.queue.slot(), metrics.queued(translator.bundle.name):
            submit = partial(translator.submit, self.scheduler, data, options, mask=mask)
            outcome = (
                submit()
                if len(data) + len(mask or b"") <= SMALL_FILE
                else await asyncio.to_thread(submit)
            )
            watch = asyncio.ensure_future(disconnected())
            watch.add_done_callback(lambda _: outcome.cancel())
            try:
                return await asyncio.wrap_future(outcome)
            except asyncio.CancelledError:
                if watch.done():
                    raise ClientDisconnect from None
                raise
            finally:
                watch.cancel()

    def close(self) -> None:
        self.jobs.close()
        self.scheduler.close()


def service_of(request: Request) -> Service:
    return request.app.state.service
