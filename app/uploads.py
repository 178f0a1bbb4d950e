"""Gets the bytes out of a request, within limits of size and time."""

import asyncio
import io
import tempfile
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from python_multipart.multipart import parse_options_header

from mixergan.errors import OptionError
from mixergan.options import Options
from mixergan.settings import Settings

from .forms import MOST_TEXT_BYTES, Form
from .jobs.errors import storage_errors
from .jobs.limits import JobLimits

FORM_OVERHEAD = 2**16  # bytes of boundaries and headers allowed on top of the file
MIN_TRANSFER_RATE = 10_000  # bytes a second, on average, that a caller has to send or read

PICTURE_REMEDY = "Send one picture as a file in the field `file`, or as the whole body."
JOB_REMEDY = "Send a multipart form, with each picture or zip as a file in the field `files`."


async def body_chunks(
    request: Request, timeout: float, check_size: Callable[[int], None]
) -> AsyncGenerator[bytes, None]:
    """Raises as soon as the body is too long, stalls, or averages under MIN_TRANSFER_RATE."""
    check_size(int(request.headers.get("content-length", 0)))
    stream, received, credit = request.stream(), 0, timeout
    while True:
        start = time.monotonic()
        try:
            async with asyncio.timeout(min(timeout, credit)):
                chunk = await anext(stream, b"")
        except TimeoutError:
            detail = f"The upload stalled, or was too slow, for {timeout:g} seconds. Send it again."
            raise HTTPException(408, detail, {"Connection": "close"}) from None
        if not chunk:
            return
        credit += len(chunk) / MIN_TRANSFER_RATE - (time.monotonic() - start)
        check_size(received := received + len(chunk))
        yield chunk


def form_boundary(request: Request) -> bytes | None:
    kind, parameters = parse_options_header(request.headers.get("content-type"))
    return parameters.get(b"boundary") if kind.lower() == b"multipart/form-data" else None


def check_at_most_two_files(count: int) -> None:
    if count > 2:
        raise OptionError(f"The form has several files. {PICTURE_REMEDY}")


async def read_picture(
    request: Request, settings: Settings, reserve: Callable[[int], None]
) -> tuple[bytes, bytes | None]:
    """The body, or a form's `file` and `mask`. `reserve` is told of each chunk's size."""
    boundary, limits = form_boundary(request), settings.limits
    allowance = FORM_OVERHEAD if boundary else 0

    async def chunks() -> AsyncGenerator[bytes, None]:
        async for chunk in body_chunks(
            request, settings.upload_timeout, lambda count: limits.check_bytes(count - allowance)
        ):
            reserve(len(chunk))
            yield chunk

    with io.BytesIO() as buffer:
        if not boundary:  # joining a list of the chunks would hold the body twice
            async for chunk in chunks():
                buffer.write(chunk)
            return buffer.getvalue(), None
        form = Form(
            buffer,
            boundary,
            file_fields={"file", "mask"},
            check_file_count=check_at_most_two_files,
            remedy=PICTURE_REMEDY,
        )
        async for chunk in chunks():
            form.feed(chunk)
        form.check_complete()
        files = {file.field: file.read() for file in form.files}
        if len(files) < len(form.files):
            raise OptionError(f"The form has several files in one field. {PICTURE_REMEDY}")
        if "file" not in files:
            raise OptionError(f"The form has no file. {PICTURE_REMEDY}")
        if misplaced := form.fields.keys() & Options.model_fields:
            raise OptionError(
                f"Options go in the query string, not the form: {', '.join(misplaced)}."
            )
        return files["file"], files.get("mask")


def check_text_body_size(count: int) -> None:
    if count > MOST_TEXT_BYTES:
        raise OptionError(f"The body is not a multipart form. {JOB_REMEDY}")


@asynccontextmanager
async def receive_job_form(
    request: Request, settings: Settings, folder: Path
) -> AsyncIterator[Form]:
    """The form, whose files are in a temporary file in `folder` until the block ends."""
    limits, timeout = JobLimits.of(settings), settings.upload_timeout
    boundary = form_boundary(request)
    with storage_errors("storage"):
        buffer = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
    try:
        form = Form(
            buffer,
            boundary or b"unused",
            file_fields={"files"},
            check_file_count=limits.check_files,
            remedy=JOB_REMEDY,
        )
        if boundary:
            async for chunk in body_chunks(request, timeout, limits.check_bytes):
                await run_in_threadpool(storage_errors("storage")(form.feed), chunk)
            form.check_complete()
        else:  # clients send a form that has no files URL-encoded
            text = b"".join(
                [chunk async for chunk in body_chunks(request, timeout, check_text_body_size)]
            )
            form.fields = dict(parse_qsl(text.decode(errors="replace")))
        yield form
    finally:
        with suppress(OSError):  # on a full disk, closing fails as writing did
            buffer.close()
