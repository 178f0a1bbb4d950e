"""The HTTP client. It imports none of the imaging or inference libraries."""

import io
import os
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast
from urllib.parse import quote

import httpx2

from mixergan.client.batches import Paths, gather, split
from mixergan.client.connection import Connection
from mixergan.client.job import Failure, Job, Progress
from mixergan.naming import FileFormat

if TYPE_CHECKING:
    from PIL import Image

__all__ = ["Client", "Failure", "Job", "Result"]


class Result(NamedTuple):
    data: bytes
    format: FileFormat
    revision: str


def as_file(image: "bytes | str | os.PathLike[str] | Image.Image") -> bytes:
    if isinstance(image, bytes):
        return image
    if isinstance(image, str | os.PathLike):
        return Path(image).read_bytes()
    buffer = io.BytesIO()
    lossless = "PNG" if image.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16") else "TIFF"
    image.save(buffer, lossless, compress_level=1, exif=image.getexif())
    return buffer.getvalue()


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


class Client:
    """Any number of threads may share one. Its errors are those of `mixergan.errors`.

    `options` are the fields of `mixergan.options.Options`. The server checks them.
    """

    def __init__(
        self,
        url: str = "http://localhost:8000",
        *,
        api_key: str | None = None,
        timeout: float = 300,
        retries: int = 10,
        transport: httpx2.BaseTransport | None = None,
    ) -> None:
        """`api_key` defaults to MIXERGAN_API_KEY. `timeout` is the seconds of silence allowed."""
        key = api_key or os.environ.get("MIXERGAN_API_KEY")
        self._connection = Connection(url, key, timeout, retries, transport)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def models(self) -> list[dict[str, Any]]:
        return self._connection.call("GET", "models").json()

    def model(self, name: str) -> dict[str, Any]:
        return self._connection.call("GET", f"models/{quote(name, safe='')}").json()

    def translate(
        self,
        model: str,
        image: "bytes | str | os.PathLike[str] | Image.Image",
        **options: Any,
    ) -> "Image.Image":
        from PIL import Image

        if isinstance(image, Image.Image) and not options.get("quality"):
            options["format"] = options.get("format") or "png"
        return Image.open(io.BytesIO(self.translate_file(model, image, **options).data))

    def translate_file(
        self,
        model: str,
        image: "bytes | str | os.PathLike[str] | Image.Image",
        **options: Any,
    ) -> Result:
        """The file as the server wrote it."""
        path = f"translate/{quote(model, safe='')}"
        answer = self._connection.call("POST", path, content=as_file(image), params=given(options))
        format = answer.headers["content-type"].removeprefix("image/")
        return Result(answer.content, cast(FileFormat, format), answer.headers["x-model-revision"])

    def submit(
        self,
        model: str,
        paths: Paths,
        *,
        key: str | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Job:
        """Uploads files, folders or zip archives as one job, which starts with the first of them.

        Called again with the same `key` and files, it goes on with the same job.
        """
        files, key = gather(paths), key or uuid.uuid4().hex
        fields = {"model": model, "open": "true"} | given(options)
        form = {name: (None, str(value)) for name, value in fields.items()}
        headers = {"Idempotency-Key": quote(key)}
        answer = self._connection.call("POST", "jobs", files=form, headers=headers)
        job, sent = Job(self._connection, answer.json(), [file.path for file in files]), 0
        try:
            for number, (count, name, content) in enumerate(split(files)):
                with content:
                    upload = {"files": {"files": (name, content)}}
                    job.call("POST", "/files", headers={"Idempotency-Key": str(number)}, **upload)
                if progress:
                    progress(sent := sent + count, len(files))
            return job.call("POST", "/close")
        except BaseException as error:
            error.add_note(f"Job {job.id} is still open. To go on, submit again with key={key!r}.")
            raise

    def job(self, id: str) -> Job:
        """A job that was submitted earlier."""
        answer = self._connection.call("GET", f"jobs/{quote(id, safe='')}")
        return Job(self._connection, answer.json())

    def jobs(self) -> Iterator[Job]:
        """All of this key's jobs, newest first."""
        pages: Iterable[list[dict[str, Any]]] = self._connection.pages("jobs")
        return (Job(self._connection, fields) for page in pages for fields in page)
