"""Where `mixergan translate` has its pictures translated: in this process, or on a server."""

import math
from typing import NamedTuple, Protocol

from mixergan.client import Client
from mixergan.imaging import Limits, decode, encode, open_source
from mixergan.naming import FileFormat
from mixergan.options import Options
from mixergan.runtime.scheduler import Scheduler
from mixergan.settings import Settings
from mixergan.translator import Task, Translator
from mixergan.zoo.registry import Registry


class Result(NamedTuple):
    data: bytes
    format: FileFormat
    revision: str
    subject_area: float


class Backend(Protocol):
    revision: str
    window: int  # how many pictures keep it busy

    def check_size(self, size: int) -> None: ...

    def translate(
        self, data: bytes, options: Options, mask: bytes | None, *, mirror: bool
    ) -> Result:
        """With `mirror`, the result has the input's own format and stored orientation."""

    def close(self) -> None: ...


class Local:
    def __init__(self, model: str, settings: Settings) -> None:
        self._translator = Translator(Registry(settings).locate(model), settings)
        self._scheduler = Scheduler.of(settings)
        self.revision, self.window = self._translator.bundle.revision, 2 * self._scheduler.width

    def check_size(self, size: int) -> None:
        self._translator.limits.check_bytes(size)

    def translate(
        self, data: bytes, options: Options, mask: bytes | None, *, mirror: bool
    ) -> Result:
        done = self._translator.submit(
            self._scheduler, data, options, mask=mask, mirror=mirror
        ).result()
        return Result(done.data, done.format, done.revision, done.subject_area)

    def close(self) -> None:
        self._scheduler.close()


class Remote:
    window = 8

    def __init__(self, model: str, url: str) -> None:
        self._client, self._model = Client(url), model
        self.revision: str = self._client.model(model)["revision"] or ""

    def check_size(self, size: int) -> None:
        """The limit is the server's to apply."""

    def translate(
        self, data: bytes, options: Options, mask: bytes | None, *, mirror: bool
    ) -> Result:
        asked = options.model_dump(exclude_defaults=True) | ({"format": "png"} if mirror else {})
        done = self._client.translate_file(self._model, data, mask=mask, **asked)
        result = Result(done.data, done.format, done.revision, done.subject_area)
        return as_mirror(result, data, options) if mirror else result

    def close(self) -> None:
        self._client.close()


def as_mirror(png: Result, original: bytes, options: Options) -> Result:
    """A server writes only what browsers show, so its PNG is written again in the input's way."""
    unlimited = Limits(math.inf, math.inf)
    task = Task(open_source(original, unlimited), options, mirror=True)
    output = task.output(transparent=task.source.has_alpha)
    if not png.subject_area and task.source.copy and task.can_copy(output):
        data = task.source.copy(output)
    else:
        data = encode(decode(open_source(png.data, unlimited)), output)
    return png._replace(data=data, format=output.format)
