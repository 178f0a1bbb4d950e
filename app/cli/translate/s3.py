"""Objects in S3, as paths."""

import mimetypes
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import PurePosixPath
from typing import Self

from obstore import open_writer
from obstore.exceptions import BaseError, GenericError
from obstore.store import S3Store

from mixergan.errors import StorageError

from ...buckets import open_bucket

PIECE_BYTES = 8 * 2**20
MOST_PARTS = 9_000  # S3 takes an upload in up to 10,000 parts

bucket_at = cache(open_bucket)


class S3Path(PurePosixPath):
    """`s3://bucket/key`, with those methods of `Path` that planning uses."""

    _known: tuple[int, str] | None = None  # its size and tag, once a request has told them

    def __str__(self) -> str:
        return super().__str__().replace(":/", "://", 1)  # a path drops doubled slashes

    def resolve(self) -> Self:
        return self

    absolute = resolve

    def is_dir(self) -> bool:
        with self._reporting_faults():
            return any(self._bucket.list(self._key or None, chunk_size=1)) or not self._key

    def exists(self) -> bool:
        return self.is_dir() or bool(self.size_and_tag)

    @property
    def size_and_tag(self) -> tuple[int, str] | None:
        """None if there is no such object. The tag changes whenever the content does."""
        if not self._known:
            with suppress(FileNotFoundError), self._reporting_faults():
                entry = self._bucket.head(self._key)
                self._known = entry["size"], entry["e_tag"] or ""
        return self._known

    def list_objects(self) -> list["S3Path"]:
        """All under this prefix."""
        paths, root = [], S3Path(*self.parts[:2])
        with self._reporting_faults():
            for page in self._bucket.list(self._key or None):
                for entry in page:
                    paths.append(path := root / entry["path"])
                    path._known = entry["size"], entry["e_tag"] or ""
        # Consoles make a folder as an empty object `name/`, which obstore lists as `name`.
        folders = {self, *(path.parent for path in paths)}
        folders |= {above for folder in folders for above in folder.parents}
        return sorted(path for path in paths if path not in folders and not path._is_empty_folder())

    def _is_empty_folder(self) -> bool:
        is_empty = self._known is not None and self._known[0] == 0
        return is_empty and not self.suffix and not S3Path(self).size_and_tag

    def read_pieces(self) -> Iterator[bytes]:
        """Each piece is a request of its own, so a slow reader holds no connection open."""
        size, tag = self.size_and_tag or (0, "")
        for start in range(0, size, PIECE_BYTES):
            span = start, min(start + PIECE_BYTES, size)
            with self._reporting_faults():
                answer = self._bucket.get(self._key, options={"range": span, "if_match": tag})
                piece = bytes(answer.bytes())
            yield piece

    def write_pieces(self, pieces: Iterator[bytes], size: int) -> None:
        """The object appears whole or not at all."""
        kind = mimetypes.types_map.get(self.suffix.lower(), "application/octet-stream")
        headers, self._known = {"Content-Type": kind}, None
        with self._reporting_faults():
            if size <= PIECE_BYTES:
                data = b"".join(pieces)
                answer = self._bucket.put(self._key, data, attributes=headers, use_multipart=False)
                self._known = len(data), answer["e_tag"] or ""
                return
            # `put` cannot take pieces that are themselves being downloaded.
            part = max(PIECE_BYTES, size // MOST_PARTS)
            writer = open_writer(
                self._bucket, self._key, attributes=headers, buffer_size=part, max_concurrency=2
            )
            for piece in pieces:
                writer.write(piece)
            writer.close()  # not by `with`, which would also complete an upload that has failed

    @property
    def _bucket(self) -> S3Store:
        return bucket_at(f"s3://{self.parts[1]}")

    @property
    def _key(self) -> str:
        return "/".join(self.parts[2:])

    @contextmanager
    def _reporting_faults(self) -> Iterator[None]:
        """An OSError is about one object. A StorageError is about the bucket, and ends the run."""
        try:
            yield
        except (BaseError, FileNotFoundError, ValueError) as error:
            cause = " ".join(str(error).partition("Debug source")[0].split())
            if isinstance(error, GenericError):
                raise StorageError(
                    f"{self} cannot be reached ({cause}). Check its name and the AWS_* variables."
                ) from None
            raise (type(error) if isinstance(error, OSError) else OSError)(cause) from None
