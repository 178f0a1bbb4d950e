"""`Client` and `Job`: blocking wrappers of `AsyncClient` and `AsyncJob`, which have the docs."""

import os
from collections.abc import Coroutine, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import httpx2

from mixergan.client.asynchronous import RETRIES, TIMEOUT, URL, AsyncClient, Picture, Result
from mixergan.client.batches import Paths
from mixergan.client.connection import BlockingConnection
from mixergan.client.job import AsyncJob, Failure, Progress

if TYPE_CHECKING:
    from PIL import Image

Value = TypeVar("Value")


def run(call: Coroutine[Any, Any, Value]) -> Value:
    """A call on a `BlockingConnection` never suspends, so it needs no event loop."""
    try:
        call.send(None)
    except StopIteration as end:
        return end.value
    raise RuntimeError("A blocking call awaited something other than its connection.")


class Job:
    """Its fields, such as `id` and `status`, are those of the server's last answer."""

    def __init__(self, job: AsyncJob) -> None:
        self._job = job

    def __getattr__(self, field: str) -> Any:
        return getattr(object.__getattribute__(self, "_job"), field)

    def __repr__(self) -> str:
        return repr(self._job)

    def refresh(self) -> Self:
        run(self._job.refresh())
        return self

    def cancel(self) -> Self:
        run(self._job.cancel())
        return self

    def delete(self) -> None:
        run(self._job.delete())

    def failures(self) -> list[Failure]:
        return run(self._job.failures())

    def no_subject(self) -> list[str]:
        return run(self._job.no_subject())

    def wait(self, *, timeout: float | None = None, progress: Progress | None = None) -> Self:
        run(self._job.wait(timeout=timeout, progress=progress))
        return self

    def download(self, folder: str | os.PathLike[str], *, partial: bool = False) -> list[Path]:
        return run(self._job.download(folder, partial=partial))


class BlockingCalls(AsyncClient):
    _connection_type = BlockingConnection


class Client:
    """Any number of threads may share one. Its errors are those of `mixergan.errors`."""

    def __init__(
        self,
        url: str = URL,
        *,
        api_key: str | None = None,
        timeout: float = TIMEOUT,
        retries: int = RETRIES,
        transport: httpx2.BaseTransport | None = None,
    ) -> None:
        self._calls = BlockingCalls(
            url, api_key=api_key, timeout=timeout, retries=retries, transport=transport
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        run(self._calls.close())

    def models(self) -> list[dict[str, Any]]:
        return run(self._calls.models())

    def model(self, name: str) -> dict[str, Any]:
        return run(self._calls.model(name))

    def translate(self, model: str, image: Picture, **options: Any) -> "Image.Image":
        return run(self._calls.translate(model, image, **options))

    def translate_file(self, model: str, image: Picture, **options: Any) -> Result:
        return run(self._calls.translate_file(model, image, **options))

    def submit(
        self,
        model: str,
        paths: Paths,
        *,
        key: str | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Job:
        return Job(run(self._calls.submit(model, paths, key=key, progress=progress, **options)))

    def job(self, id: str) -> Job:
        return Job(run(self._calls.job(id)))

    def jobs(self) -> Iterator[Job]:
        return map(Job, run(self._calls.jobs().fetch()))
