"""Where `mixergan translate` has its pictures translated: in this process, or on a server."""

import math
from typing import NamedTuple, Protocol

from mixergan.imaging import Limits, decode, encode, open_source, plan_mirror
from mixergan.naming import FileFormat
from mixergan.options import Options
from mixergan.settings import Settings


class Result(NamedTuple):
    data: bytes
    format: FileFormat
    revision: str


class Backend(Protocol):
    revision: str
    window: int  # how many pictures keep it busy

    def check_size(self, size: int) -> None: ...

    def translate(self, data: bytes, options: Options, *, mirror: bool) -> Result:
        """With `mirror`, the result has the input's own format and stored orientation."""

    def close(self) -> None: ...


class Local:
    def __init__(self, model: str, settings: Settings) -> None:
        from mixergan.runtime.scheduler import Scheduler
        from mixergan.translator import Translator
        from mixergan.zoo.registry import Registry

        self._translator = Translator(Registry(settings).locate(model), settings)
        self._scheduler = Scheduler.of(settings)
        self.revision, self.window = self._translator.bundle.revision, 2 * self._scheduler.width

    def check_size(self, size: int) -> None:
        self._translator.limits.check_bytes(size)

    def translate(self, data: bytes, options: Options, *, mirror: bool) -> Result:
        done = self._translator.submit(self._scheduler, data, options, mirror=mirror).result()
        return Result(done.data, done.format, done.revision)

    def close(self) -> None:
        self._scheduler.close()


class Remote:
    window = 8

    def __init__(self, model: str, url: str) -> None:
        from mixergan.client import Client

        self._client, self._model = Client(url), model
        self.revision: str = self._client.model(model)["revision"] or ""

    def check_size(self, size: int) -> None:
        """The limit is the server's to apply."""

    def translate(self, data: bytes, options: Options, *, mirror: bool) -> Result:
        if mirror:  # a server writes only what browsers show, so its PNG is written again here
            options = options.model_copy(update={"format": "png"})
        done = self._client.translate_file(self._model, data, **dict(options))
        if not mirror:
            return Result(done.data, done.format, done.revision)
        unlimited = Limits(math.inf, math.inf)
        output = plan_mirror(open_source(data, unlimited), options.quality)
        frames = decode(open_source(done.data, unlimited))
        return Result(encode(frames, output), output.format, done.revision)

    def close(self) -> None:
        self._client.close()
