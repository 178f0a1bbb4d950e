"""`unet`: pix2pix's generator, with the key names of its reference implementation."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mixergan.nn.norms import Norm, norm_layer


def halve(inputs: int, outputs: int) -> nn.Module:
    return nn.Conv2d(inputs, outputs, 4, stride=2, padding=1)


def double(inputs: int, outputs: int) -> nn.Module:
    return nn.ConvTranspose2d(inputs, outputs, 4, stride=2, padding=1)


class Level(nn.Module):
    """Halves its input, passes it through the levels below, and doubles it again."""

    def __init__(self, *layers: nn.Module, keeps_input: bool = True) -> None:
        super().__init__()
        self.model, self.keeps_input = nn.Sequential(*layers), keeps_input

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, self.model(x)], dim=1) if self.keeps_input else self.model(x)


def inner_level(widths: Sequence[int], norm: Norm) -> Level:
    """The first of the `widths` is its input's."""
    outer, inner = widths[:2]
    is_last = len(widths) == 2
    below = [] if is_last else [norm_layer(norm, inner), inner_level(widths[1:], norm)]
    up = double(inner if is_last else 2 * inner, outer)
    down = [nn.LeakyReLU(0.2), halve(outer, inner)]
    return Level(*down, *below, nn.ReLU(), up, norm_layer(norm, outer))


class UnetGenerator(nn.Module):
    """Takes pictures in [-1, 1] whose sides can be halved once for each of the `widths`."""

    def __init__(self, *, widths: Sequence[int], norm: Norm = "instance") -> None:
        super().__init__()
        up = [nn.ReLU(), double(2 * widths[0], 3), nn.Tanh()]
        self.model = Level(halve(3, widths[0]), inner_level(widths, norm), *up, keeps_input=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.model(x)
