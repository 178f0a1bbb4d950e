"""Minibatch discrimination (Salimans et al., 2016): shows when samples are too alike."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class MinibatchDiscrimination(nn.Module):
    """Appends to each row of [samples, features] its closeness to the others, in `kernels` ways.

    Closeness is exp(-L1 distance) between projections. With unit-normal weights that distance
    grows with the input's width until the exponential underflows, so inputs are normalised and
    the weights scaled to make it about 1 at any width. It is averaged rather than summed over
    the other samples, so that its range does not depend on the batch size.
    """

    def __init__(self, features: int, kernels: int = 16, dimensions: int = 16) -> None:
        super().__init__()
        self.projection = nn.Parameter(torch.randn(features, kernels, dimensions))
        self.scale = 1 / (math.sqrt(features) * dimensions)

    def forward(self, x: Tensor) -> Tensor:
        unit = F.layer_norm(x.float(), x.shape[1:])
        projected = torch.einsum("nf,fkd->nkd", unit, self.projection * self.scale).float()
        closeness = (projected[:, None] - projected).abs().sum(3).neg().exp()
        others = (closeness.sum(1) - 1) / max(1, len(x) - 1)
        return torch.cat([x, others.to(x.dtype)], dim=1)


class RegionalMinibatchDiscrimination(MinibatchDiscrimination):
    """For feature maps. Each quadrant is a sample, so a batch of one still carries a signal."""

    def forward(self, x: Tensor) -> Tensor:
        quadrants = F.adaptive_avg_pool2d(x, 2).permute(0, 2, 3, 1)
        closeness = super().forward(quadrants.flatten(0, 2))[:, x.shape[1] :]
        planes = closeness.unflatten(0, (-1, 2, 2)).permute(0, 3, 1, 2)
        return torch.cat([x, F.interpolate(planes, x.shape[2:]).to(x.dtype)], dim=1)
