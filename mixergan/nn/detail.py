"""The detail network: it makes enlarged paint crisp, and gives it the photo's own grain."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mixergan.nn.layers import constants
from mixergan.nn.lite import Residual, conv
from mixergan.pipeline.detail import STRIDE

WIDTH = 32
STEEPNESS = 5


def enlarged(planes: Tensor) -> Tensor:
    """Bilinear, as two matrix products: OpenVINO resizes so few planes four times as slowly."""
    for _ in range(2):
        identity = torch.eye(planes.shape[2], device=planes.device)[None, None]
        weights = F.interpolate(identity, scale_factor=(1.0, float(STRIDE)), mode="bilinear")
        planes = planes.mT @ weights.flatten(0, 2)
    return planes


class Detail(nn.Module):
    """Takes three planes of brightness in [-1, 1], and gives the result's.

    They are the enlarged paint, the photo, and the photo shrunk and enlarged as the paint was.
    Where the first and the last agree, the painter kept what was there, and so should this.
    """

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, WIDTH, 2 * STRIDE, STRIDE, padding=STRIDE // 2)
        self.body = nn.Sequential(Residual(WIDTH), Residual(WIDTH), Residual(WIDTH))
        self.head = conv(WIDTH, STRIDE**2 + 3, gain=0.0)

    def forward(self, x: Tensor) -> Tensor:
        paint, photo, coarse = x.split(1, dim=1)
        grain = photo - coarse
        # The paint, the grain and the coarse photo, side by side with no slow `cat`.
        gains, is_photo = constants(x, 2, 8, 2), constants(x, 0, 1, 0)
        y = self.stem(gains[:, None, None] * (x - is_photo[:, None, None] * coarse))
        pixels, settings = self.head(F.silu(self.body(y))).float().split([STRIDE**2, 3], dim=1)
        kept, contrast, middle = enlarged(settings).split(1, dim=1)
        # A steep curve through the paint's own slope makes an edge with no steps in it.
        edges = contrast * torch.tanh(STEEPNESS * (paint - middle))
        return (
            paint + (0.5 + 2 * kept) * grain + 0.5 * edges + 0.25 * F.pixel_shuffle(pixels, STRIDE)
        )
