"""The loss that keeps an animal's eyes, which are so small that a discriminator ignores them."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mixergan.nn.layers import standardise
from mixergan.training.backbones import DINO, pretrained

PROBE = Path(__file__).with_suffix(".txt")
SIZE = 336  # pixels a side that a crop is resized to for DINOv2, which makes 24x24 patches
UNLIKELY, LIKELY = 0.55, 0.95  # the probe's scores for a patch with no eye, and for one with an eye


class Eyes(nn.Module):
    probe: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.dino = pretrained(DINO, img_size=SIZE)
        self.register_buffer("probe", torch.from_numpy(np.loadtxt(PROBE, np.float32)))

    @torch.no_grad()
    def find(self, photo: Tensor) -> Tensor:
        """How much each pixel belongs to an eye, from 0 to 1."""
        shown = standardise(F.interpolate(photo, SIZE, mode="bilinear"))
        tokens = self.dino.forward_features(shown)[:, 1:].float()
        scores = (tokens * self.probe[:-1]).sum(2) + self.probe[-1]
        scores = scores.unflatten(1, (1, SIZE // 14, SIZE // 14))
        scores = F.interpolate(scores, photo.shape[2:], mode="bicubic")
        near = ((scores - UNLIKELY) / (LIKELY - UNLIKELY)).clamp(0, 1)

        # Most eyes are smaller than a patch, so only the pixels darker than those around count.
        grey = F.avg_pool2d(photo.mean(1, keepdim=True), 3, 1, 1, count_include_pad=False)
        sums, area = F.avg_pool2d(torch.cat([grey * near, near], dim=1), 31, 4, 15).split(1, dim=1)
        around = F.interpolate(sums / (area + 1e-6), photo.shape[2:], mode="bilinear")
        return near * (20 * (around - grey)).sigmoid()

    def forward(self, photo: Tensor, fake: Tensor, mask: Tensor) -> Tensor:
        """How much the eyes' brightness has changed."""
        eyes = self.find(photo) * mask
        change = (fake - photo).mean(1, keepdim=True).abs()
        # A small eye counts nearly as much as a close-up's.
        return ((eyes * change).sum((1, 2, 3)) / (eyes.sum((1, 2, 3)) + 30)).mean()
