"""`AsyncClient`, in which every call to the server is written."""

import io
import os
import uuid
from collections.abc import AsyncIterator, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias, cast
from urllib.parse import quote

import httpx2

from mixergan.client.batches import Paths, list_files, make_batches
from mixergan.client.connection import AsyncConnection, Connection
from mixergan.client.job import AsyncJob, Progress
from mixergan.naming import FileFormat

if TYPE_CHECKING:
    from PIL import Image

Picture: TypeAlias = "bytes | str | os.PathLike[str] | Image.Image"

URL, TIMEOUT, RETRIES = "http://localhost:8000", 300, 10


@dataclass(frozen=True)
class Result:
    data: bytes
    format: FileFormat
    revision: str
    subject_area: float  # the share of the picture that is subject; 0 if none was found


def as_file(image: Picture) -> bytes:
    if isinstance(image, bytes):
        return image
    if isinstance(image, str | os.PathLike):
        return Path(image).read_bytes()
    buffer = io.BytesIO()
    lossless = "PNG" if image.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16") else "TIFF"
    image.save(buffer, lossless, compress_level=1, exif=image.getexif())
    return buffer.getvalue()


def as_parameters(options: dict[str, Any]) -> dict[str, Any]:
    """The options that are set, in the form that a query string or a form takes."""
    return {
        name: ",".join(map(str, value)) if isinstance(value, list | tuple) else value
        for name, value in options.items()
        if value is not None
    }


class JobListing:
    """Await it for a list, or go through it with `async for`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def fetch(self) -> list[AsyncJob]:
        pages = await self._connection.pages("jobs")
        return [AsyncJob(self._connection, fields) for page in pages for fields in page]

    def __await__(self) -> Generator[Any, None, list[AsyncJob]]:
        return self.fetch().__await__()

    async def __aiter__(self) -> AsyncIterator[AsyncJob]:
        for job in await self:
            yield job


class AsyncClient:
    """A client for asyncio. Its errors are those of `mixergan.errors`.

    `options` are the fields of `mixergan.options.Options`. The server checks them.
    """

    _connection_type: type[Connection] = AsyncConnection

    def __init__(
        self,
        url: str = URL,
        *,
        api_key: str | None = None,
        timeout: float = TIMEOUT,
        retries: int = RETRIES,
        transport: httpx2.AsyncBaseTransport | httpx2.BaseTransport | None = None,
    ) -> None:
        """`api_key` defaults to MIXERGAN_API_KEY. `timeout` is the seconds of silence allowed."""
        key = api_key or os.environ.get("MIXERGAN_API_KEY")
        self._connection = self._connection_type(url, key, timeout, retries, transport)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._connection.close()

    async def models(self) -> list[dict[str, Any]]:
        return (await self._connection.call("GET", "models")).json()

    async def model(self, name: str) -> dict[str, Any]:
        return (await self._connection.call("GET", f"models/{quote(name, safe='')}")).json()

    async def translate(self, model: str, image: Picture, **options: Any) -> "Image.Image":
        from PIL import Image

        if isinstance(image, Image.Image) and not options.get("quality"):
            options["format"] = options.get("format") or "png"
        result = await self.translate_file(model, image, **options)
        picture = Image.open(io.BytesIO(result.data))
        picture.subject_area = result.subject_area  # type: ignore[attr-defined]
        return picture

    async def translate_file(
        self, model: str, image: Picture, *, mask: "Picture | None" = None, **options: Any
    ) -> Result:
        """Returns the file as the server wrote it. A `mask` is white where it is to be edited."""
        path, offload = f"translate/{quote(model, safe='')}", self._connection.offload
        body: dict[str, Any] = {"content": await offload(as_file, image)}
        if mask is not None:
            body = {"files": {"file": body["content"], "mask": await offload(as_file, mask)}}
        answer = await self._connection.call("POST", path, params=as_parameters(options), **body)
        format = cast(FileFormat, answer.headers["content-type"].removeprefix("image/"))
        area = float(answer.headers.get("x-subject-area", 1))
        return Result(answer.content, format, answer.headers["x-model-revision"], area)

    async def submit(
        self,
        model: str,
        paths: Paths,
        *,
        key: str | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> AsyncJob:
        """Uploads files, folders or zip archives as one job, which starts with the first of them.

        Called again with the same `key` and files, it goes on with the same job.
        """
        connection, key = self._connection, key or uuid.uuid4().hex
        files = await connection.offload(list_files, paths)
        fields = {"model": model, "open": "true"} | as_parameters(options)
        form = {name: (None, str(value)) for name, value in fields.items()}
        headers = {"Idempotency-Key": quote(key)}
        answer = await connection.call("POST", "jobs", files=form, headers=headers)
        job, sent = AsyncJob(connection, answer.json(), [file.path for file in files]), 0
        try:
            uploads = enumerate(make_batches(files))
            while upload := await connection.offload(next, uploads, None):
                number, (count, name, content) = upload
                with content:
                    headers = {"Idempotency-Key": str(number)}
                    await job.call(
                        "POST", "/files", headers=headers, files={"files": (name, content)}
                    )
                if progress:
                    progress(sent := sent + count, len(files))
            return await job.call("POST", "/close")
        except BaseException as error:
            error.add_note(f"Job {job.id} is still open. To go on, submit again with key={key!r}.")
            raise

    async def job(self, id: str) -> AsyncJob:
        """A job that was submitted earlier."""
        answer = await self._connection.call("GET", f"jobs/{quote(id, safe='')}")
        return AsyncJob(self._connection, answer.json())

    def jobs(self) -> JobListing:
        """All of this key's jobs, newest first."""
        return JobListing(self._connection)
