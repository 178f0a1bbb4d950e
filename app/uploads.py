"""Gets the bytes out of a request, within limits of size and time."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable

from fastapi import HTTPException, Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from mixergan.errors import ImageError
from mixergan.imaging import Limits
from mixergan.options import Options

FORM_OVERHEAD = 2**16  # bytes of boundaries and headers allowed on top of the file
SLOWEST = 10_000  # bytes a second, on average, once the timeout has passed


async def body_chunks(
    request: Request, timeout: float, check_size: Callable[[int], None]
) -> AsyncGenerator[bytes, None]:
    """Stops as soon as the body is too long, or too slow to deserve its share of the memory."""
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
        credit += len(chunk) / SLOWEST - (time.monotonic() - start)
        check_size(received := received + len(chunk))
        yield chunk


def form_boundary(request: Request) -> bytes | None:
    kind, parameters = parse_options_header(request.headers.get("content-type"))
    return parameters.get(b"boundary") if kind.lower() == b"multipart/form-data" else None


async def read_upload(
    request: Request, limits: Limits, timeout: float, reserve: Callable[[int], None]
) -> bytes:
    """The body, or its `file` field if it is a form."""
    is_form = form_boundary(request) is not None
    allowance = FORM_OVERHEAD if is_form else 0

    async def chunks() -> AsyncGenerator[bytes, None]:
        async for chunk in body_chunks(
            request, timeout, lambda n: limits.check_bytes(n - allowance)
        ):
            reserve(len(chunk))
            yield chunk

    if not is_form:
        return b"".join([chunk async for chunk in chunks()])
    remedy = "Send one picture as a file in the field `file`, or as the whole body."
    try:
        form = await MultiPartParser(request.headers, chunks(), max_files=1).parse()
    except (MultiPartException, FormParserError) as error:
        raise ImageError(f"The form cannot be read: {str(error).rstrip('.')}. {remedy}") from None
    try:
        if not isinstance(file := form.get("file"), UploadFile):
            raise ImageError(f"The form has no whole file named `file`. {remedy}")
        if others := form.keys() & Options.model_fields:
            raise ImageError(f"Options go in the query string, not the form: {', '.join(others)}.")
        return await file.read()
    finally:
        await form.close()
