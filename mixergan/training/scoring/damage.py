"""Measures what a model does to pictures that it should leave alone."""

from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import cv2
import numpy as np

from mixergan.imaging import Pixels
from mixergan.training.scoring.sheets import PAIRS, thumbnail, write_sheet

VISIBLE = 16  # a change in any channel, in 0 to 255
MARKED = 0.005  # the share of a picture that has to change visibly


class Damage(NamedTuple):
    pictures: int
    marked: float  # the share of them
    area: float  # the mean share of a picture that changed visibly

    def __str__(self) -> str:
        return (
            f"Of {self.pictures} pictures with no subject it marks {self.marked:.1%}, "
            f"and changes {self.area:.2%} of their area."
        )


def changed_share(before: Pixels, after: Pixels) -> float:
    """Smoothing first keeps a JPEG's ringing from counting."""
    change = cv2.absdiff(before, after).max(2).astype(np.float32)
    return float((cv2.GaussianBlur(change, (0, 0), max(change.shape) / 256) > VISIBLE).mean())


def measure_damage(
    translate: Callable[[Path], Pixels], pictures: Iterable[tuple[Path, Pixels]], sheet: Path | None
) -> Damage:
    """The sheet shows the first pictures that were marked, if any were."""
    shares: list[float] = []
    marked: list[tuple[Pixels, Pixels]] = []
    for path, before in pictures:
        shares.append(changed_share(before, after := translate(path)))
        if shares[-1] > MARKED and len(marked) < PAIRS:
            marked.append((thumbnail(before), thumbnail(after)))
    if sheet:
        sheet.unlink(missing_ok=True)
        if marked:
            write_sheet(sheet, marked)
    return Damage(len(shares), fmean(share > MARKED for share in shares), fmean(shares))
