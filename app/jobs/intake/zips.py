"""What `zipfile` lacks for reading archives as people's computers make them."""

import copy
import struct
import zipfile
import zlib
from contextlib import suppress

from inflate64 import Inflater

from mixergan.errors import ImageError, JobTooLarge

from ...forms import FormFile

DEFLATE64 = 9  # what Windows Explorer packs large archives with
UNICODE_PATH = 0x7075  # the extra field in which WinRAR, 7-Zip and Info-ZIP give a name in UTF-8
ENCODINGS = UTF_8, CODE_PAGE = "utf-8", "cp850"
MOST_DIRECTORY_BYTES = 2**28


def is_zip(file: FormFile) -> bool:
    signature = file.read(4)
    file.seek(0)
    return signature in (b"PK\x03\x04", b"PK\x05\x06")


def count_entries(archives: list[FormFile]) -> int:
    """Counts in little memory, whereas `zipfile` loads a whole directory at six times its size.

    The count that an archive declares can be false, so this looks for each entry's signature.
    """
    count = directory_bytes = 0
    for file in archives:
        with suppress(zipfile.BadZipFile):  # opening it will say so
            end = zipfile._EndRecData(file)  # type: ignore[attr-defined]
            size = end[zipfile._ECD_SIZE] if end else 0  # type: ignore[attr-defined]
            if (directory_bytes := directory_bytes + min(size, file.size)) > MOST_DIRECTORY_BYTES:
                raise JobTooLarge("The zips' lists of files are over 256 MB. Send fewer at a time.")
            file.seek(-size - 2**17, 2)  # a comment and the end records follow the directory
            while piece := file.read(2**20):
                count += piece.count(b"PK\x01\x02")
        file.seek(0)
    return count


def open_zip(file: FormFile) -> zipfile.ZipFile:
    """macOS writes names in UTF-8 without saying so, and Windows in its code page."""
    try:
        return zipfile.ZipFile(file, metadata_encoding=UTF_8)
    except UnicodeDecodeError:
        return zipfile.ZipFile(file, metadata_encoding=CODE_PAGE)


def name_of(info: zipfile.ZipInfo) -> str:
    """The name in the Unicode Path field, if that field's checksum matches the plain name."""
    extra = info.extra
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        field, extra = extra[4 : 4 + size], extra[4 + size :]
        if kind == UNICODE_PATH and len(field) > 5:
            plain = (info.orig_filename.encode(encoding, "replace") for encoding in ENCODINGS)
            if field[:5] in (struct.pack("<BI", 1, zlib.crc32(name)) for name in plain):
                return field[5:].decode(errors="replace")
    return info.filename


def read_deflate64(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    packed, inflater, data = copy.copy(info), Inflater(), bytearray()
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, info.compress_size
    del packed.CRC  # or it would be checked against the packed bytes
    with archive.open(packed) as file:
        while len(data) <= info.file_size and (piece := file.read(2048)):
            data += inflater.inflate(piece)
    if (len(data), zlib.crc32(data)) != (info.file_size, info.CRC):
        raise ValueError("its checksum is wrong")
    return bytes(data)


def read_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    if info.flag_bits & 1:
        raise ImageError("The file is encrypted. Send an archive with no password.")
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, DEFLATE64):
        # The others can unpack to any size in one step.
        raise ImageError("The archive packs this file in an unusual way. Use plain Deflate.")
    try:
        if info.compress_type == DEFLATE64:
            return read_deflate64(archive, info)
        with archive.open(info) as file:
            return file.read(info.file_size + 1)
    except Exception as error:  # damage shows as almost any exception
        raise ImageError(f"The file is damaged in its archive ({error}).") from None
