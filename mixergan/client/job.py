"""A batch job on a server."""

import os
import tempfile
import time
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

from mixergan.client.connection import Connection
from mixergan.errors import JobFailed, OptionError
from mixergan.files import write_atomically
from mixergan.naming import safe_path

Progress = Callable[[int, int], object]  # takes the count that is done, and the total


class Failure(NamedTuple):
    name: str
    cause: str


class AsyncJob:
    """Its fields are those of the server's last answer. `refresh` and `wait` renew them."""

    def __init__(
        self, connection: Connection, fields: dict[str, Any], inputs: Sequence[Path] = ()
    ) -> None:
        self._connection, self._inputs = connection, inputs
        self._update(fields)

    def _update(self, fields: dict[str, Any]) -> None:
        self.id: str = fields["id"]
        self.model: str = fields["model"]
        self.revision: str = fields["revision"]
        self.status: str = fields["status"]
        self.total: int = fields["total"]
        self.succeeded: int = fields["succeeded"]
        self.failed: int = fields["failed"]
        self.skipped: int = fields.get("skipped", 0)
        self.without_subject: int = fields.get("without_subject", 0)
        self.error: str | None = fields["error"]

    def __repr__(self) -> str:
        counts = f"{self.succeeded} of {self.total} succeeded, {self.failed} failed"
        return f"<Job {self.id}: {self.status}, {counts}>"

    async def call(self, method: str, path: str, **request: Any) -> Self:
        answer = await self._connection.call(method, f"jobs/{self.id}{path}", **request)
        self._update(answer.json())
        return self

    async def refresh(self) -> Self:
        return await self.call("GET", "?limit=1")

    async def cancel(self) -> Self:
        """Stops the job, and keeps what is done."""
        return await self.call("POST", "/cancel")

    async def delete(self) -> None:
        await self._connection.call("DELETE", f"jobs/{self.id}")

    async def failures(self) -> list[Failure]:
        pages = await self._connection.pages(f"jobs/{self.id}")
        return [Failure(f["name"], f["cause"]) for page in pages for f in page["failures"]]

    async def no_subject(self) -> list[str]:
        """The names of the pictures in which no subject was found. They came back unchanged."""
        pages = await self._connection.pages(f"jobs/{self.id}")
        return [name for page in pages for name in page["no_subject"]]

    async def wait(self, *, timeout: float | None = None, progress: Progress | None = None) -> Self:
        """Returns when the job has completed or been cancelled. Some pictures may have failed."""
        start = time.monotonic()
        while True:
            await self.refresh()
            if progress:
                progress(self.succeeded + self.failed, self.total)
            if self.status == "failed":
                raise JobFailed(self.error)
            if self.status not in ("queued", "running"):
                return self
            waited = time.monotonic() - start
            if timeout is not None and waited > timeout:
                raise TimeoutError(f"{self} has not ended after {timeout:g} seconds.")
            await self._connection.sleep(min(0.05 + waited / 50, 1))

    async def download(
        self, folder: str | os.PathLike[str], *, partial: bool = False
    ) -> list[Path]:
        """Unpacks the results into `folder`. It will not overwrite a file that `submit` sent.

        `partial` takes the results that exist, even if the job still runs or some are lost.
        """
        (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            path, query = f"jobs/{self.id}/results", {"partial": partial}
            await self._connection.call("GET", path, params=query, into=file)
            return await self._connection.offload(self._unpack, file, folder)

    def _unpack(self, file: IO[bytes], folder: Path) -> list[Path]:
        archive = zipfile.ZipFile(file)
        paths = [folder / safe_path(name) for name in archive.namelist()]
        if clashes := {path.resolve() for path in paths if path.exists()}:
            for path in clashes.intersection(path.resolve() for path in self._inputs):
                raise OptionError(f"A result would overwrite the input {path}. Use another folder.")
        for path, info in zip(paths, archive.infolist(), strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, archive.read(info), durable=False)
        return paths
