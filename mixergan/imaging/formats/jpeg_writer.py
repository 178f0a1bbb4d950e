"""Compresses a JPEG in strips, so that every core can help."""

import math

import simplejpeg

from mixergan.imaging.bands import map_on_cores
from mixergan.imaging.formats import jpeg_structure as structure
from mixergan.imaging.photo import Pixels

STRIP_PIXELS = 2**19


def compress(pixels: Pixels, quality: int, *, subsampled: bool) -> bytes:
    """The strips have the same tables, so restart markers can join them into one scan.

    It decodes to the very pixels that a picture compressed in one piece would.
    """
    (height, width), block = pixels.shape[:2], 16 if subsampled else 8
    rows = math.ceil(STRIP_PIXELS / width / block) * block

    def compress_strip(top: int) -> bytes:
        sampling = "420" if subsampled else "444"
        return simplejpeg.encode_jpeg(pixels[top : top + rows], quality, colorsubsampling=sampling)

    strips = list(map_on_cores(compress_strip, range(0, height, rows)))
    if len(strips) == 1:
        return strips[0]

    *tables, scan = structure.header(strips[0])
    blocks = rows // block * math.ceil(width / block)
    pieces: list[bytes | memoryview] = [structure.START_MARKER]
    for marker, body, _ in tables:
        whole = body[:1] + height.to_bytes(2) + body[3:] if marker in structure.FRAMES else body
        pieces.append(structure.packed(marker, whole))
    pieces.append(structure.packed(structure.RESTART_INTERVAL, blocks.to_bytes(2)))
    for index, strip in enumerate(strips):
        start = structure.restart(index - 1) if index else structure.packed(scan.marker, scan.body)
        pieces += [start, memoryview(strip)[scan.end : -len(structure.END_MARKER)]]
    return b"".join([*pieces, structure.END_MARKER])
