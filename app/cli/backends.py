"""Where `mixergan translate` has its pictures translated: in this process, or on a server."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, Protocol

from mixergan.naming import FileFormat
from mixergan.options import Options
from mixergan.settings import Settings


class Result(Protocol):
    @property
    def data(self) -> bytes: ...

    @property
    def format(self) -> FileFormat: ...

    @property
    def revision(self) -> str: ...


class Backend(Protocol):
    revision: str
    window: int  # how many pictures keep it busy

    def check_size(self, size: int) -> None: ...

    def start(self, data: bytes, options: Options) -> Future[Result]: ...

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

    def start(self, data: bytes, options: Options) -> Future[Any]:
        return self._translator.submit(self._scheduler, data, options)

    def close(self) -> None:
        self._scheduler.close()


class Remote:
    window = 8

    def __init__(self, model: str, url: str) -> None:
        from mixergan.client import Client

        client = Client(url)
        self.revision: str = client.model(model)["revision"] or ""
        self._translate = partial(client.translate_file, model)
        self._threads = ThreadPoolExecutor(self.window)

    def check_size(self, size: int) -> None:
        """The limit is the server's to apply."""

    def start(self, data: bytes, options: Options) -> Future[Result]:
        return self._threads.submit(self._translate, data, **dict(options))

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
