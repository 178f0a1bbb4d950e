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
    """The edit's gradients relative to the picture's own, so it is dearest in a clear sky.

    It grows cheaper towards the ground, where smooth snow may have to become grass.
    """
    costs = []
    for axis in (2, 3):
        busy = F.avg_pool2d(before.diff(dim=axis).abs().mean(1, keepdim=True), 3, 1, 1)
        height = torch.linspace(1, 0, busy.shape[2], device=busy.device)[:, None]
        price = (0.9 + 1.5 * height.square()) / (busy + 0.02)
        costs.append((price * (after - before).diff(dim=axis).abs()).mean())
    return costs[0] + costs[1]


def lost_shading(before: Tensor, after: Tensor, mask: Tensor) -> Tensor:
    """How little the subject's light and shade, at a scale above its texture, follow the old."""
    weight = F.avg_pool2d(mask, 8)

    def shading(x: Tensor) -> Tensor:
        light = F.avg_pool2d(x.mean(1, keepdim=True) * mask, 8)
        near, wide = (
            F.avg_pool2d(light, size, 1, size // 2)
            / (F.avg_pool2d(weight, size, 1, size // 2) + 1e-3)
            for size in (3, 9)
        )
        return ((near - wide) * weight).flatten(1)

    return 1 - F.cosine_similarity(shading(before), shading(after), eps=0.3).mean()


def lost_marks(before: Tensor, after: Tensor, mask: Tensor) -> Tensor:
    """How much has faded of the small things that stand out on a subject: eyes, nostrils, straps.

    They are measured against the subject's usual contrast, so a zebra's stripes are not among them.
    """
    # Near the outline the contrast is with the scenery. Half the size costs a quarter as much.
    inside = (F.avg_pool2d(F.avg_pool2d(mask, 2), 5, 1, 2) > 0.9).float()
    greys = (F.avg_pool2d(x.mean(1, keepdim=True), 2) for x in (before, after))
    old, new = (x - F.avg_pool2d(x, 5, 1, 2, count_include_pad=False) for x in greys)
    area = inside.sum((1, 2, 3), keepdim=True) + 1
    usual = (old.abs() * inside).sum((1, 2, 3), keepdim=True) / area
    standing_out = inside * (old.abs() / (usual + 0.01) - 2.5).clamp(0, 2)
    faded = (1 - new * old.sign() / (old.abs() + 0.02)).clamp(0, 2)
    return 5 * (standing_out * faded / area).sum() / len(mask)


def lost_features(restored: Tensor, real: Tensor, mask: Tensor) -> Tensor:
    """The difference in light and shade. A coat's overall tone cannot be known, and is left out."""
    ours, theirs = ((x.mean(1, keepdim=True).clamp(min=-1.1) + 1.3).log() for x in (restored, real))
    error, area = ours - theirs, mask.sum((2, 3), keepdim=True) + 1
    error = (error - (error * mask).sum((2, 3), keepdim=True) / area) * mask
    # Edges count apart, or an eye would be too small to matter.
    edges = sum(error.diff(dim=axis).abs().sum() for axis in (2, 3))
    return (0.5 * error.abs().sum() + edges) / area.sum()


def palette_distance(fake: Tensor, real: Tensor) -> Tensor:
    """The sliced Wasserstein distance between two batches' colours, above and below apart.

    A pretrained network is built to ignore exposure and tint, so a discriminator that looks
    through one lets grey ground pass for snow.
    """
    directions = F.normalize(torch.randn(16, 3), dim=1).to(fake.device)

    def quantiles(x: Tensor) -> Tensor:
        bands = F.adaptive_avg_pool2d(x, 32).unflatten(2, (2, 16))
        with torch.autocast(x.device.type, enabled=False):
            return torch.einsum("dc,ncbhw->dbnhw", directions, bands).flatten(2).sort().values

    return (quantiles(fake) - quantiles(real)).abs().mean()
