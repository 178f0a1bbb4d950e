"""A batch job on a server."""

import os
import tempfile
import time
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from mixergan.client.connection import Connection
from mixergan.errors import JobFailed, OptionError
from mixergan.files import write_atomically
from mixergan.naming import safe_path

Progress = Callable[[int, int], object]  # takes the count that is done, and the total


class Failure(NamedTuple):
    name: str
    cause: str


class Job:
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
        self.error: str | None = fields["error"]

    def __repr__(self) -> str:
        counts = f"{self.succeeded} of {self.total} succeeded, {self.failed} failed"
        return f"<Job {self.id}: {self.status}, {counts}>"

    def call(self, method: str, path: str, **request: Any) -> Self:
        self._update(self._connection.call(method, f"jobs/{self.id}{path}", **request).json())
        return self

    def refresh(self) -> Self:
        return self.call("GET", "?limit=1")

    def cancel(self) -> Self:
        """Stops it, and keeps what is done."""
        return self.call("POST", "/cancel")

    def delete(self) -> None:
        self._connection.call("DELETE", f"jobs/{self.id}")

    def failures(self) -> list[Failure]:
        pages = self._connection.pages(f"jobs/{self.id}")
        return [Failure(f["name"], f["cause"]) for page in pages for f in page["failures"]]

    def wait(self, *, timeout: float | None = None, progress: Progress | None = None) -> Self:
        """Returns when it has completed or been cancelled. Single pictures may have failed."""
        start = time.monotonic()
        while True:
            self.refresh()
            if progress:
                progress(self.succeeded + self.failed, self.total)
            if self.status == "failed":
                raise JobFailed(self.error)
            if self.status not in ("queued", "running"):
                return self
            waited = time.monotonic() - start
            if timeout is not None and waited > timeout:
                raise TimeoutError(f"{self} has not ended after {timeout:g} seconds.")
            time.sleep(min(0.05 + waited / 50, 1))

    def download(self, folder: str | os.PathLike[str], *, partial: bool = False) -> list[Path]:
        """Unpacks the results into `folder`. It will not overwrite a file that `submit` sent.

        With `partial` it takes those that there are, though the job still runs or some are lost.
        """
        (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            self._connection.call(
                "GET", f"jobs/{self.id}/results", params={"partial": partial}, into=file
            )
            archive = zipfile.ZipFile(file)
            paths = [folder / safe_path(name) for name in archive.namelist()]
            if clashes := {path.resolve() for path in paths if path.exists()}:
                for path in clashes.intersection(path.resolve() for path in self._inputs):
                    raise OptionError(
                        f"A result would overwrite the input {path}. Use another folder."
                    )
            for path, info in zip(paths, archive.infolist(), strict=True):
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(path, archive.read(info), durable=False)
        return paths
