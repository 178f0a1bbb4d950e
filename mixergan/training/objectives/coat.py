"""Losses that hold every part of a painted coat within what is usual for the target's.

A discriminator lets a bare leg, a faint stripe or a tinge of the old colour pass, since a few real
subjects are like that too.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from mixergan.nn.layers import constants

CELL = 4  # pixels
NEAR, WIDE = 3, 9  # cells: about one stripe, and several


class Coat:
    """Statistics of the subject around each cell."""

    def __init__(self, pictures: Tensor, mask: Tensor) -> None:
        inside = mask.float() ** 4  # the mask's soft edge lies on the scenery
        red, green, blue = ((pictures.float() + 1) / 2).split(1, dim=1)
        grey = (red + green + blue) / 3
        planes = [grey, grey.square(), red - blue, 2 * green - red - blue]
        self.share = F.avg_pool2d(inside, CELL)
        self._sums = F.avg_pool2d(torch.cat(planes, dim=1) * inside, CELL)

    def means(self, cells: int) -> tuple[Tensor, ...]:
        sums, area = (F.avg_pool2d(x, cells, 1, cells // 2) for x in (self._sums, self.share))
        return (sums / (area + 1e-4)).split(1, dim=1)

    def contrast(self) -> Tensor:
        mean, squares, *_ = self.means(NEAR)
        return ((squares - mean.square()).relu() + 1e-4).sqrt()

    def tones(self) -> list[Tensor]:
        """Brightness, warmth and tint."""
        return [self.means(WIDE)[0], *self.means(NEAR)[2:]]

    def usual(self, values: Tensor, low: float, high: float) -> Tensor:
        """Those quantiles of the values that lie on the subject."""
        on_subject = values.masked_fill(self.share < 0.5, torch.nan)
        return on_subject.nanquantile(constants(values, low, high)).nan_to_num()

    def average(self, values: Tensor) -> Tensor:
        return (values * self.share).sum() / (self.share.sum() + 1)


def unusual_coat(photo: Tensor, fake: Tensor, mask: Tensor, real: Coat) -> dict[str, Tensor]:
    painted = Coat(fake, mask)
    # The old coat's own light and shade do not count towards the least contrast.
    contrast, added = painted.contrast(), Coat(fake - photo, mask).contrast()
    low, high = real.usual(real.contrast(), 0.3, 0.85)
    too_plain_or_busy = (low - torch.minimum(contrast, added)).relu() + (contrast - high).relu()

    off_tone = torch.zeros_like(contrast)
    for ours, theirs in zip(painted.tones(), real.tones(), strict=True):
        off_tone = off_tone + (ours - ours.detach().clamp(*real.usual(theirs, 0.25, 0.8))).abs()
    return {"contrast": painted.average(too_plain_or_busy), "tone": painted.average(off_tone)}
