"""Parses a multipart form as it arrives, with all of its files end to end in one buffer.

Starlette's parser opens a temporary file for each one, and a job's form can have a million.
"""

import hashlib
import io
import re
from collections.abc import Callable, Collection
from typing import IO, Any
from urllib.parse import unquote

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from mixergan.errors import OptionError

MOST_TEXT_BYTES = 2**16  # of all text fields together
ENCODED_NAME = re.compile(rb";\s*filename\*=\"?(utf-8|iso-8859-1)'[\w-]*'([^;\s\"]*)", re.I)


class FormFile(io.RawIOBase):
    """One of the form's files: a read-only view of its part of the buffer."""

    def __init__(self, buffer: IO[bytes], field: str, name: str) -> None:
        self.field, self.name, self.size = field, name, 0
        self._buffer, self._start, self._at = buffer, buffer.tell(), 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self.size)[whence])
        return self._at

    def read(self, size: int = -1) -> bytes:
        self._buffer.seek(self._start + self._at)
        left = max(0, self.size - self._at)
        data = self._buffer.read(left if size < 0 else min(size, left))
        self._at += len(data)
        return data


class Form:
    """`remedy` ends each error message, and says what form was expected."""

    def __init__(
        self,
        buffer: IO[bytes],
        boundary: bytes,
        *,
        file_fields: Collection[str],
        check_file_count: Callable[[int], None],
        remedy: str,
    ) -> None:
        self.fields: dict[str, str] = {}
        self.files: list[FormFile] = []
        self.content_hash = hashlib.sha256()  # of the files, end to end
        self._buffer, self._file_fields, self._remedy = buffer, file_fields, remedy
        self._check_file_count = check_file_count
        self._header, self._disposition, self._field = b"", b"", ""
        self._texts, self._text_bytes, self._is_complete = dict[str, bytes](), 0, False
        callbacks: Any = {
            "on_header_field": self._on_header,
            "on_header_value": self._on_header,
            "on_header_end": self._on_header_end,
            "on_headers_finished": self._on_headers_finished,
            "on_part_data": self._on_data,
            "on_end": self._on_end,
        }
        try:
            self._parser = MultipartParser(boundary, callbacks)
        except FormParserError as error:
            raise self._unreadable(error) from None

    def feed(self, chunk: bytes) -> None:
        try:
            self._parser.write(chunk)
        except FormParserError as error:
            raise self._unreadable(error) from None
        self._buffer.flush()

    def check_complete(self) -> None:
        if not self._is_complete:
            raise OptionError("The form is cut off. Send it again.")

    def _unreadable(self, error: FormParserError) -> OptionError:
        return OptionError(f"The form cannot be read: {str(error).rstrip('.')}. {self._remedy}")

    def _misplaced(self, kind: str, field: str) -> OptionError:
        return OptionError(f"The form has {kind} in the field {field!r}. {self._remedy}")

    def _on_header(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def _on_header_end(self) -> None:
        if self._header.lower().startswith(name := b"content-disposition"):
            self._disposition = self._header[len(name) :]
        self._header = b""

    def _on_headers_finished(self) -> None:
        self._field, file_name = parse_disposition(self._disposition)
        self._disposition = b""
        if self._field in self._file_fields:  # generated clients may send a file with no name
            self._check_file_count(len(self.files) + 1)
            self.files.append(FormFile(self._buffer, self._field, file_name or ""))
        elif file_name is None:
            self._texts[self._field] = b""
            self._count_text(len(self._field) + 1)
        else:
            raise self._misplaced("a file", self._field)

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        piece = memoryview(data)[start:end]
        if self._field in self._file_fields:
            self.files[-1].size += self._buffer.write(piece)
            self.content_hash.update(piece)
        else:
            self._count_text(len(piece))
            self._texts[self._field] += piece

    def _count_text(self, count: int) -> None:
        self._text_bytes += count
        if self._text_bytes > MOST_TEXT_BYTES:
            raise OptionError(f"The form's field {self._field!r} is too long. {self._remedy}")

    def _on_end(self) -> None:
        self.fields = {name: text.decode(errors="replace") for name, text in self._texts.items()}
        # For a file input that was left empty, browsers send a file with no name and no content.
        self.files = [file for file in self.files if file.name or file.size]
        for file in self.files:  # curl sends a file's path as text, if the @ is left out
            if not file.name and file.read(256).decode(errors="replace").isprintable():
                raise self._misplaced("text", file.field)
            file.seek(0)
        self._is_complete = True


def parse_disposition(header: bytes) -> tuple[str, str | None]:
    """A part's field, and its file name if it is a file."""
    parameters = parse_options_header(header)[1]
    field = parameters.get(b"name", b"").decode(errors="replace")
    if encoded := ENCODED_NAME.search(header):  # .NET and others send non-ASCII names this way
        return field, unquote(encoded[2], encoded[1].decode())
    name = parameters.get(b"filename")
    return field, None if name is None else name.decode(errors="replace")
