"""What all requests to one server share."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from fastapi import Request
from starlette.requests import ClientDisconnect

from mixergan.imaging import open_source
from mixergan.options import Options
from mixergan.runtime.scheduler import Scheduler
from mixergan.settings import Settings
from mixergan.translator import Translation, Translator
from mixergan.zoo.pool import ModelPool

from . import metrics
from .admission import ByteBudget, Queue
from .jobs import JobHost

QUICK_HEADER = 2**17  # bytes: a file this small is opened sooner than a thread is woken


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.limits = settings, settings.limits
        self.pool = ModelPool(settings)
        self.scheduler = Scheduler.of(settings)
        self.jobs = JobHost(settings, self.scheduler, self.pool)
        self.uploads = ByteBudget(settings.megabytes_in_flight * 2**20)
        self.queue = Queue(settings.max_queue)

    async def translator(self, model: str) -> Translator:
        loading = self.pool.get(model)
        return loading.result() if loading.done() else await asyncio.wrap_future(loading)

    async def translate(
        self,
        translator: Translator,
        data: bytes,
        options: Options,
        departure: Callable[[], Awaitable[object]],
    ) -> Translation:
        """If the caller's `departure` comes before the picture's turn, the picture is dropped."""
        # Headers are read apart from the workers, so that a refusal never waits behind them.
        if len(data) <= QUICK_HEADER:
            source = open_source(data, self.limits)
        else:
            source = await asyncio.to_thread(open_source, data, self.limits)
        with self.queue.place(), metrics.queued(translator.bundle.name):
            work = partial(translator.run, source, options)
            outcome = self.scheduler.submit(work, source.pixel_count)
            watch = asyncio.ensure_future(departure())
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
