"""The detail network: it makes enlarged paint crisp, and gives it the photo's own grain."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mixergan.nn.lite import Residual, conv

WIDTH = 32
STRIDE = 4  # it thinks at a quarter of the size, which is about where the paint's content lies
STEEPNESS = 5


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
        y = self.stem(torch.cat([2 * paint, 8 * grain, 2 * coarse], dim=1))
        pixels, settings = self.head(F.silu(self.body(y))).float().split([STRIDE**2, 3], dim=1)
        settings = F.interpolate(settings, scale_factor=float(STRIDE), mode="bilinear")
        kept, contrast, middle = settings.split(1, dim=1)
        # A steep curve through the paint's own slope makes an edge with no steps in it.
        edges = contrast * torch.tanh(STEEPNESS * (paint - middle))
        return (
            paint + (0.5 + 2 * kept) * grain + 0.5 * edges + 0.25 * F.pixel_shuffle(pixels, STRIDE)
        )
