"""Writes PNG through ISA-L, whose deflate is much faster than the one in image libraries."""

import struct

import numpy as np
from isal import isal_zlib

from mixergan.imaging.photo import Pixels

SIGNATURE = b"\x89PNG\r\n\x1a\n"
COLOUR_TYPES = {3: 2, 4: 6}  # by the count of channels
UP = 2  # the filter that stores each row's difference from the one above
BAND_BYTES = 2**20


def chunk(kind: bytes, data: bytes) -> list[bytes]:
    checksum = isal_zlib.crc32(data, isal_zlib.crc32(kind))
    return [struct.pack(">I", len(data)), kind, data, struct.pack(">I", checksum)]


def encode_png(pixels: Pixels) -> bytes:
    height, width, channels = pixels.shape
    rows, deflate = pixels.reshape(height, -1), isal_zlib.compressobj(1)
    header = struct.pack(">IIBB3x", width, height, 8, COLOUR_TYPES[channels])
    pieces, step = [SIGNATURE, *chunk(b"IHDR", header)], max(1, BAND_BYTES // rows.shape[1])
    for top in range(0, height, step):
        band = rows[top : top + step]
        filtered = np.full((len(band), 1 + rows.shape[1]), UP, np.uint8)
        filtered[0, 1:] = band[0] - (rows[top - 1] if top else 0)
        np.subtract(band[1:], band[:-1], out=filtered[1:, 1:])
        pieces += chunk(b"IDAT", deflate.compress(filtered.data))
    return b"".join([*pieces, *chunk(b"IDAT", deflate.flush()), *chunk(b"IEND", b"")])
