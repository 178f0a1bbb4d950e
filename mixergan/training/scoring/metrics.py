"""The scores. `docs/training.md` defines each of them."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mixergan.imaging import Pixels
from mixergan.training.backbones import Dino


def kid(x: Tensor, y: Tensor) -> float:
    """100 times the unbiased squared MMD of two full feature sets, with the cubic kernel."""

    def kernel(a: Tensor, b: Tensor) -> Tensor:
        return (a.double() @ b.double().T / a.shape[1] + 1) ** 3

    def within(a: Tensor) -> Tensor:
        k = kernel(a, a)
        return (k.sum() - k.trace()) / max(1, len(a) * (len(a) - 1))

    return 100 * float(within(x) + within(y) - 2 * kernel(x, y).mean())


def fid(x: Tensor, y: Tensor) -> float:
    """The Frechet distance between Gaussians fitted to two feature sets."""
    x, y = x.double(), y.double()
    # With covariances A'A and B'B, the trace of the root of their product is the sum of the
    # singular values of AB'. That stays exact with fewer pictures than features.
    a, b = (torch.linalg.qr((z - z.mean(0)) / (len(z) - 1) ** 0.5, "r").R for z in (x, y))
    spread = a.square().sum() + b.square().sum() - 2 * torch.linalg.svdvals(a @ b.T).sum()
    return float((x.mean(0) - y.mean(0)).square().sum() + spread)


def structure_change(dino: Dino, before: Sequence[Pixels], after: Sequence[Pixels]) -> list[float]:
    def self_similarity(pictures: Sequence[Pixels]) -> Tensor:
        keys = dino(pictures)[2]
        keys = F.normalize(keys - keys.mean(1, keepdim=True), dim=2)
        return keys @ keys.mT

    return (100 * (self_similarity(before) - self_similarity(after)).square().mean((1, 2))).tolist()


def pixel_change(before: Pixels, after: Pixels) -> np.ndarray:
    return np.abs(before.astype(np.int16) - after)
