"""The kinds of normalisation that other projects' generators have."""

from typing import Literal

import torch
from torch import Tensor, nn

from mixergan.nn.layers import InstanceNorm

Norm = Literal["instance", "scaled-instance", "fixed", "none"]


class FixedNorm(nn.Module):
    """A batch norm after training: each channel is scaled and shifted, whatever the picture."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.weight[:, None, None] + self.bias[:, None, None]


def norm_layer(norm: Norm, width: int) -> nn.Module:
    match norm:
        case "instance":
            return InstanceNorm()
        case "scaled-instance":
            return nn.InstanceNorm2d(width, affine=True)
        case "fixed":
            return FixedNorm(width)
        case "none":
            return nn.Identity()
