"""Before-and-after sheets."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from mixergan.imaging import Pixels

PAIRS = 32
COLUMNS = 8
SIDE = 256


def thumbnail(picture: Pixels) -> Pixels:
    return np.asarray(ImageOps.pad(Image.fromarray(picture), (SIDE, SIDE)))


def write_sheet(path: Path, pairs: Sequence[tuple[Pixels, Pixels]]) -> None:
    """The first 32 pairs, each input on the left of its output."""
    tiles = [thumbnail(tile) for pair in pairs[:PAIRS] for tile in pair]
    size = SIDE * min(len(tiles), COLUMNS), SIDE * math.ceil(len(tiles) / COLUMNS)
    sheet = Image.new("RGB", size)
    for index, tile in enumerate(tiles):
        row, column = divmod(index, COLUMNS)
        sheet.paste(Image.fromarray(tile), (column * SIDE, row * SIDE))
    path.parent.mkdir(parents=True, exist_ok=True)
    sheet.save(path, quality=92)
