"""The terms of the `fast` objective."""

import torch
import torch.nn.functional as F
from torch import Tensor


def squared_error(scores: list[Tensor], goal: float, mask: Tensor) -> Tensor:
    """The least-squares GAN loss over the subject, summed over the discriminator's heads."""
    mask = mask / (mask.mean((2, 3), keepdim=True) + 0.1)  # small subjects count nearly as much
    weights = [F.adaptive_avg_pool2d(mask, (s.shape[2], s.shape[3])) + 0.01 for s in scores]
    errors = [
        (w * (s - goal).square()).sum() / w.sum() for s, w in zip(scores, weights, strict=True)
    ]
    return torch.stack(errors).sum()


def invented_detail(before: Tensor, after: Tensor) -> Tensor:
    """The edit's gradients relative to the picture's own, so it is dearest in a clear sky."""
    costs = []
    for axis in (2, 3):
        busy = F.avg_pool2d(before.diff(dim=axis).abs().mean(1, keepdim=True), 3, 1, 1)
        costs.append(((after - before).diff(dim=axis).abs() / (busy + 0.02)).mean())
    return costs[0] + costs[1]


def palette_distance(fake: Tensor, real: Tensor) -> Tensor:
    """The sliced Wasserstein distance between two batches' colours, in bands from sky to ground.

    A pretrained network is built to ignore exposure and tint, so a discriminator that looks
    through one lets grey ground pass for snow.
    """
    directions = F.normalize(torch.randn(16, 3), dim=1).to(fake.device)

    def quantiles(x: Tensor) -> Tensor:
        bands = F.adaptive_avg_pool2d(x, 32).unflatten(2, (4, 8))
        with torch.autocast(x.device.type, enabled=False):
            return torch.einsum("dc,ncbhw->dbnhw", directions, bands).flatten(2).sort().values

    return (quantiles(fake) - quantiles(real)).abs().mean()
