"""Receives a job's multipart form into one temporary file, however many files it has."""

import hashlib
import io
import json
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO, Any
from urllib.parse import parse_qsl

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from mixergan.errors import OptionError
from mixergan.settings import Settings

from ..uploads import body_chunks, form_boundary
from .faults import blaming
from .limits import JobLimits

MOST_FIELD_BYTES = 2**12  # all fields together
REMEDY = "Send a multipart form, with each picture or zip archive as a file in the field `files`."


class Part(io.RawIOBase):
    """One of the form's files, which is a stretch of the temporary one."""

    def __init__(self, spool: IO[bytes], name: str) -> None:
        self.name, self.size = name, 0
        self._spool, self._start, self._at = spool, spool.tell(), 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self.size)[whence])
        return self._at

    def read(self, size: int = -1) -> bytes:
        self._spool.seek(self._start + self._at)
        left = max(0, self.size - self._at)
        data = self._spool.read(left if size < 0 else min(size, left))
        self._at += len(data)
        return data


class Upload:
    def __init__(self, spool: IO[bytes], boundary: bytes, limits: JobLimits) -> None:
        self.fields: dict[str, str] = {}
        self.parts: list[Part] = []
        self.complete = False
        self._spool, self._limits = spool, limits
        self._header, self._disposition, self._field = b"", b"", ""
        self._values, self._field_bytes = dict[str, bytes](), 0
        self._content = hashlib.sha256()
        callbacks: Any = {
            "on_header_field": self._on_header,
            "on_header_value": self._on_header,
            "on_header_end": self._on_header_end,
            "on_headers_finished": self._on_headers_finished,
            "on_part_data": self._on_data,
            "on_end": self._on_end,
        }
        self._parser = MultipartParser(boundary, callbacks)

    @blaming("storage")
    def feed(self, chunk: bytes) -> None:
        self._parser.write(chunk)
        self._spool.flush()

    def digest(self, context: object = None) -> str:
        """Of the files' names and content, so the same whatever the form's boundary was."""
        outline = json.dumps([context, [(part.name, part.size) for part in self.parts]])
        return hashlib.sha256(outline.encode() + self._content.digest()).hexdigest()

    def _on_header(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def _on_header_end(self) -> None:
        if self._header.lower().startswith(name := b"content-disposition"):
            self._disposition = self._header[len(name) :]
        self._header = b""

    def _on_headers_finished(self) -> None:
        parameters, self._disposition = parse_options_header(self._disposition)[1], b""
        self._field = parameters.get(b"name", b"").decode(errors="replace")
        if (self._field == "files") != (b"filename" in parameters):
            kind = "a file" if b"filename" in parameters else "text"
            raise OptionError(f"The form has {kind} in the field {self._field!r}. {REMEDY}")
        if self._field == "files":
            self._limits.check_files(len(self.parts) + 1)
            name = parameters[b"filename"].decode(errors="replace")
            self.parts.append(Part(self._spool, name))
        else:
            self._values[self._field] = b""
            self._on_data(b"", 0, 0)

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        piece = memoryview(data)[start:end]
        if self._field == "files":
            self.parts[-1].size += self._spool.write(piece)
            return self._content.update(piece)
        self._values[self._field] += piece
        self._field_bytes += len(self._field) + len(piece) + 1
        if self._field_bytes > MOST_FIELD_BYTES:
            raise OptionError(f"The form's field {self._field!r} is too long. {REMEDY}")

    def _on_end(self) -> None:
        self.fields = {key: value.decode(errors="replace") for key, value in self._values.items()}
        self.parts = [part for part in self.parts if part.name or part.size]  # an empty file input
        self.complete = True


@asynccontextmanager
async def receive(request: Request, settings: Settings, folder: Path) -> AsyncIterator[Upload]:
    """A URL-encoded form is taken too: that is how clients send one that has no files."""
    limits, timeout = JobLimits.of(settings), settings.upload_timeout
    with blaming("storage"):
        spool = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
    try:
        boundary = form_boundary(request)
        upload = Upload(spool, boundary or b"-", limits)
        if boundary:
            async for chunk in body_chunks(request, timeout, limits.check_bytes):
                await run_in_threadpool(upload.feed, chunk)
            if not upload.complete:
                raise OptionError("The form is cut off. Send it again.")
        else:
            text = b"".join([chunk async for chunk in body_chunks(request, timeout, check_short)])
            upload.fields = dict(parse_qsl(text.decode(errors="replace")))
        yield upload
    except FormParserError as error:
        raise OptionError(f"The form cannot be read: {str(error).rstrip('.')}. {REMEDY}") from None
    finally:
        with suppress(OSError):  # on a full disk, closing fails as writing did
            spool.close()


def check_short(count: int) -> None:
    if count > MOST_FIELD_BYTES:
        raise OptionError(f"The body is not a multipart form. {REMEDY}")
