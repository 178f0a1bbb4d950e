"""Tells what a file is from its first bytes."""

import re
from pathlib import PurePath

from mixergan.errors import ImageError, UnsupportedImage
from mixergan.naming import FileFormat, is_named_as_picture

SIGNATURE_BYTES = 256  # `identify` looks no further
SUPPORTED = "JPEG, PNG, WebP, AVIF, HEIC, GIF, TIFF or BMP"

PICTURES: dict[FileFormat, bytes] = {
    "jpeg": rb"\xff\xd8\xff",
    "png": rb"\x89PNG\r\n\x1a\n",
    "webp": rb"RIFF....WEBP",
    "avif": rb"....ftyp(avi[fs]|m[is]f1(....){1,8}avi[fs])",
    "heif": rb"....ftyp(he[iv][cxms]|m[is]f1)",
    "gif": rb"GIF8[79]a",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "bmp": rb"BM.{13}\0\0\0",  # the zeros tell it from a text that starts with BM
}

# What people send by mistake, and what to do about it. The first match counts.
MISTAKES = {
    rb"....ftypcrx |FUJIFILMCCD|IIRO|IIU\0": "a camera's raw file. Export it first",
    rb"....(ftyp|moov|mdat|wide)|\x1aE\xdf\xa3|RIFF....AVI |FLV\x01|\0\0\x01\xba|0&\xb2u\x8e": (
        "a video. Take pictures out of it first"
    ),
    rb"\x1f\x8b": "compressed with gzip. Unpack it first",
    rb"PK\x03\x04": "a zip archive. Unpack it first, or submit it as a job",
    rb"%PDF": "a PDF. Export its pages first",
    rb"\xff\x0a|\0\0\0\x0cJXL ": "a JPEG XL file. Convert it first",
    rb"\s*(<\?xml.*)?<svg": "an SVG drawing. Render it first",
    rb"\s*(\{.*\"|\")?(data:[\w/+.-]+;base64,|/9j/|iVBORw0K|UklGR|R0lGOD|[A-Za-z0-9+/]{64})": (
        "base64 text. Decode it first"
    ),
}


def identify(data: bytes) -> FileFormat:
    if not (start := data[:SIGNATURE_BYTES]):
        raise ImageError(f"The input is empty. Send a {SUPPORTED} file.")
    for format, signature in PICTURES.items():
        if re.match(signature, start, re.DOTALL):
            return format
    named = (what for sign, what in MISTAKES.items() if re.match(sign, start, re.DOTALL))
    what = next(named, "not a picture that we read")
    raise UnsupportedImage(f"The input is {what}. Send a {SUPPORTED} file.")


def is_other_file(name: PurePath, error: ImageError, *, is_empty: bool) -> bool:
    """Whether a refused file never claimed to be a picture, so that a batch passes over it."""
    return (is_empty or isinstance(error, UnsupportedImage)) and not is_named_as_picture(name)
