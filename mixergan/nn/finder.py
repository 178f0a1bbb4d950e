"""The finder: a pretrained EfficientNet-Lite0 with a small decoder that outlines one subject."""

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mixergan.nn.layers import fold_batch_norms, standardise
from mixergan.nn.lite import Residual, conv
from mixergan.pipeline.find import LOGIT_RANGE

TRUNK = "timm/efficientnet_lite0.ra_in1k"
SKIPS = {0: 16, 1: 24, 2: 40, 4: 112}  # the trunk's last stage at each size, and its channels
FEATURES = 1280
DROPPED = 0.2  # the share of those that training hides from a decoder
RARITY = 5  # taken off the logits for eyes, so that an untrained decoder finds none


class Merge(nn.Module):
    """A decoder stage: the coarser verdict, enlarged, and the trunk's features at this size."""

    def __init__(self, coarse: int, skip: int, width: int, *, deep: bool) -> None:
        super().__init__()
        self.coarse, self.skip = conv(coarse, width, 1, gain=1.0), conv(skip, width, 1, gain=0.2)
        self.mix = Residual(width) if deep else conv(width, width)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        x = F.interpolate(self.coarse(x), skip.shape[2:], mode="bilinear")
        return F.silu(self.mix(F.silu(x + self.skip(skip))))


class EyeDecoder(nn.Module):
    """Shares only the trunk with the outline's decoder, so it can be trained alone."""

    def __init__(self) -> None:
        super().__init__()
        self.narrow = nn.Sequential(conv(FEATURES, 32, 1), nn.SiLU())
        self.merges = nn.ModuleList(
            [
                Merge(32, 112, 56, deep=True),
                Merge(56, 40, 32, deep=True),
                Merge(32, 24, 16, deep=False),
            ]
        )
        self.head = conv(16, 1, gain=0.3)

    def forward(self, features: list[Tensor]) -> Tensor:
        y = self.narrow(F.dropout2d(features[-1], DROPPED, self.training))
        for merge, skip in zip(self.merges, features[-2:0:-1], strict=True):
            y = merge(y, skip)
        return F.interpolate(self.head(y).float(), scale_factor=2.0, mode="bilinear") - RARITY


class Finder(nn.Module):
    """Takes pictures in [-1, 1], and gives three planes of scaled logits at half their size.

    The first says which pixels are the subject's, and the second which are people's. The third is
    the evidence that a thing is the subject and no lookalike: it counts only as a mean over the
    whole thing. With `eyes`, a fourth says which pixels are the subject's eyes.
    """

    def __init__(self, trunk: nn.Module | None = None, *, eyes: bool = False) -> None:
        """Without a pretrained `trunk`, its weights have yet to be loaded."""
        super().__init__()
        net = fold_batch_norms((trunk or timm.create_model(TRUNK.removeprefix("timm/"))).eval())
        self.trunk = nn.ModuleList(
            [
                nn.Sequential(net.conv_stem, net.bn1, net.blocks[0]),
                *net.blocks[1:-1],
                nn.Sequential(net.blocks[-1], net.conv_head, net.bn2),
            ]
        )
        self.narrow = nn.Sequential(conv(FEATURES, 96, 1), nn.SiLU(), Residual(96))
        self.merges = nn.ModuleList(
            [
                Merge(96, 112, 80, deep=True),
                Merge(80, 40, 48, deep=True),
                Merge(48, 24, 32, deep=False),
                Merge(32, 16, 16, deep=False),
            ]
        )
        self.head = conv(16, 2, gain=0.3)
        self.evidence = conv(FEATURES, 1, 1, gain=0.0)
        self.eyes = EyeDecoder() if eyes else None

    def features(self, x: Tensor) -> list[Tensor]:
        """The trunk's, from half the picture's size down to a 32nd."""
        x, skips = standardise(x), []
        for index, stage in enumerate(self.trunk):
            x = stage(x)
            if index in SKIPS:
                skips.append(x)
        return [*skips, x]

    def forward(self, x: Tensor) -> Tensor:
        return self.decode(self.features(x))

    def decode(self, features: list[Tensor]) -> Tensor:
        skips, last = features[:-1], F.dropout2d(features[-1], DROPPED, self.training)
        y = self.narrow(last)
        for merge in self.merges:
            y = merge(y, skips.pop())
        evidence = F.interpolate(self.evidence(last).float(), y.shape[2:], mode="bilinear")
        eyes = [self.eyes(features)] if self.eyes else []
        return torch.cat([self.head(y).float(), evidence, *eyes], dim=1) / LOGIT_RANGE
