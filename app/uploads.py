"""Gets the picture's bytes out of a request."""

import asyncio
from collections.abc import AsyncGenerator, Callable

from fastapi import HTTPException, Request
from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from mixergan.errors import ImageError
from mixergan.imaging import Limits
from mixergan.options import Options

FORM_OVERHEAD = 2**16  # bytes of boundaries and headers allowed on top of the file
IDLE_SECONDS = 30


async def next_chunk(stream: AsyncGenerator[bytes, None]) -> bytes:
    """Empty at the end. A client that has vanished must not keep its share of the memory."""
    try:
        async with asyncio.timeout(IDLE_SECONDS):
            return await anext(stream, b"")
    except TimeoutError:
        detail = f"The upload stalled for {IDLE_SECONDS} seconds. Send it again."
        raise HTTPException(408, detail, {"Connection": "close"}) from None


async def read_upload(request: Request, limits: Limits, reserve: Callable[[int], None]) -> bytes:
    """The body, or its `file` field if it is a form. Stops reading as soon as it is too long."""
    kind = request.headers.get("content-type", "").lower()
    is_form = kind.startswith("multipart/form-data") and "boundary=" in kind
    allowance = FORM_OVERHEAD if is_form else 0
    limits.check_bytes(int(request.headers.get("content-length", 0)) - allowance)

    async def chunks() -> AsyncGenerator[bytes, None]:
        received = 0
        stream = request.stream()
        while chunk := await next_chunk(stream):
            received += len(chunk)
            limits.check_bytes(received - allowance)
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
