"""Writes PNG through ISA-L, whose deflate is much faster than the one in image libraries."""

import io
import struct
from collections.abc import Iterator
from fractions import Fraction
from itertools import count

import cv2
import numpy as np
from isal import isal_zlib

from mixergan.imaging import exif
from mixergan.imaging.bands import map_bands
from mixergan.imaging.formats.base import Output
from mixergan.imaging.photo import Photo

SIGNATURE = b"\x89PNG\r\n\x1a\n"
COLOUR_TYPES = {1: 0, 3: 2, 4: 6}  # by the count of channels
UP = 2  # the filter that stores each row's difference from the one above
ZLIB_START, DEFLATE_END = b"\x78\x01", b"\x03\x00"
ADLER_MODULUS = 65_521


def chunk(name: bytes, data: bytes) -> list[bytes]:
    checksum = isal_zlib.crc32(data, isal_zlib.crc32(name))
    return [struct.pack(">I", len(data)), name, data, struct.pack(">I", checksum)]


def write(frames: list[Photo], output: Output) -> bytes:
    """Pixels of one channel are written as grey."""
    height, width, channels = np.atleast_3d(frames[0].pixels).shape
    with_alpha = any(photo.alpha is not None for photo in frames)
    file, sequence = io.BytesIO(), count()

    def add(name: bytes, data: bytes) -> None:
        file.writelines(chunk(name, data))

    file.write(SIGNATURE)
    add(b"IHDR", struct.pack(">IIBB3x", width, height, 8, COLOUR_TYPES[channels + with_alpha]))
    if output.dpi:
        add(b"pHYs", struct.pack(">II?", *(round(dots / 0.0254) for dots in output.dpi), True))
    if tags := exif.make_exif(output.orientation):
        add(b"eXIf", tags.removeprefix(exif.PREFIX))
    if is_animated := len(frames) > 1:
        add(b"acTL", struct.pack(">II", len(frames), output.plays))
    for index, photo in enumerate(frames):
        if is_animated:
            add(b"fcTL", struct.pack(">III8xHH2x", next(sequence), width, height, *delay(photo)))
        for piece in compress(photo, with_alpha):
            if index:
                add(b"fdAT", next(sequence).to_bytes(4) + piece)
            else:
                add(b"IDAT", piece)
    add(b"IEND", b"")
    return file.getvalue()


def delay(photo: Photo) -> tuple[int, int]:
    """In seconds, as a fraction of two 16-bit numbers."""
    seconds = min(photo.duration / 1000, 65_535)
    return Fraction(seconds).limit_denominator(int(65_535 / max(1, seconds))).as_integer_ratio()


def compress(photo: Photo, with_alpha: bool) -> Iterator[bytes]:
    """One zlib stream, in pieces. Its bands are compressed apart, so that every core can help."""

    def compress_band(rows: slice) -> tuple[bytes, int, int]:
        above = slice(max(0, rows.start - 1), rows.stop)
        band = photo.pixels[above]
        if with_alpha:
            opacity = (
                np.full(band.shape[:2], 255, "u1") if photo.alpha is None else photo.alpha[above]
            )
            band = cv2.merge([band, opacity])
        band = band.reshape(len(band), -1)
        filtered = np.full((rows.stop - rows.start, 1 + band.shape[1]), UP, np.uint8)
        filtered[0, 1:] = band[0]  # stands only in the first band, which has no row above
        np.subtract(band[1:], band[:-1], out=filtered[0 if rows.start else 1 :, 1:])
        deflate = isal_zlib.compressobj(1, wbits=-isal_zlib.MAX_WBITS)
        data = deflate.compress(filtered.data) + deflate.flush(isal_zlib.Z_FULL_FLUSH)
        return data, isal_zlib.adler32(filtered.data), filtered.size

    start, low, high = ZLIB_START, 1, 0
    for data, checksum, size in map_bands(*photo.shape, compress_band):
        yield start + data
        # The two halves of the Adler-32 of all the bands so far.
        start, high = b"", (high + (checksum >> 16) + size * (low - 1)) % ADLER_MODULUS
        low = (low + (checksum & 0xFFFF) - 1) % ADLER_MODULUS
    yield DEFLATE_END + struct.pack(">HH", high, low)
