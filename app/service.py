"""What all requests to one server share."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
from fastapi import Request

from app.admission import ByteBudget, PixelBudget
from mixergan.imaging import open_source
from mixergan.options import Options
from mixergan.settings import Settings
from mixergan.translator import Translation, Translator
from mixergan.zoo.pool import ModelPool


class Service:
    def __init__(self, settings: Settings) -> None:
        self.pool = ModelPool(settings)
        self.limits = settings.limits
        self.uploads = ByteBudget(settings.megabytes_in_flight * 2**20)
        self._pixels = PixelBudget(settings.megapixels_in_flight * 1e6)
        # One more than there are cores, so that decoding and encoding overlap inference.
        self._workers = ThreadPoolExecutor(cv2.getNumberOfCPUs() + 1, "translate")

    async def translator(self, model: str) -> Translator:
        loading = self.pool.get(model)
        return loading.result() if loading.done() else await asyncio.wrap_future(loading)

    async def translate(self, translator: Translator, data: bytes, options: Options) -> Translation:
        # Headers are read apart from the workers, so that a refusal never waits behind them.
        source = await asyncio.to_thread(open_source, data, self.limits)
        work = partial(translator.translate, source, **dict(options))
        async with self._pixels.hold(source.pixel_count):
            return await asyncio.get_running_loop().run_in_executor(self._workers, work)

    def close(self) -> None:
        self._workers.shutdown()


def service_of(request: Request) -> Service:
    return request.app.state.service
