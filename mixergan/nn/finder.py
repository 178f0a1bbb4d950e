"""The finder: a pretrained EfficientNet-Lite0 with a small decoder that outlines one subject."""

from collections.abc import Mapping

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
RARITY = 5  # taken off the logits of the extra planes, so that an untrained decoder finds nothing


class Merge(nn.Module):
    """A decoder stage: the coarser verdict, enlarged, and the trunk's features at this size."""

    def __init__(self, coarse: int, skip: int, width: int, *, deep: bool) -> None:
        super().__init__()
        self.coarse, self.skip = conv(coarse, width, 1, gain=1.0), conv(skip, width, 1, gain=0.2)
        self.mix = Residual(width) if deep else conv(width, width)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        x = F.interpolate(self.coarse(x), skip.shape[2:], mode="bilinear")
        return F.silu(self.mix(F.silu(x + self.skip(skip))))


def outline_layers() -> tuple[nn.Sequential, nn.ModuleList]:
    """The layers that narrow the trunk's last features, and those that then enlarge them."""
    narrow = nn.Sequential(conv(FEATURES, 96, 1), nn.SiLU(), Residual(96))
    merges = [
        Merge(96, 112, 80, deep=True),
        Merge(80, 40, 48, deep=True),
        Merge(48, 24, 32, deep=False),
        Merge(32, 16, 16, deep=False),
    ]
    return narrow, nn.ModuleList(merges)


def merged(y: Tensor, merges: nn.ModuleList, features: list[Tensor]) -> Tensor:
    """`y` comes from the last of the trunk's `features`. Each merge takes in the one before."""
    for merge, skip in zip(merges, features[-2::-1], strict=False):
        y = merge(y, skip)
    return y


class SeamDecoder(nn.Module):
    """Built like the outline's decoder, so it can start from that one's weights."""

    def __init__(self) -> None:
        super().__init__()
        self.narrow, self.merges = outline_layers()
        self.seam_head = conv(16, 1, gain=0.1)

    def forward(self, features: list[Tensor]) -> Tensor:
        y = self.narrow(F.dropout2d(features[-1], DROPPED, self.training))
        return self.seam_head(merged(y, self.merges, features)).float() - RARITY


class FaceDecoder(nn.Module):
    """Shares only the trunk with the outline's decoder, so it can be trained alone."""

    def __init__(self, *, muzzles: bool) -> None:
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
        self.muzzle_head = conv(16, 1, gain=0.3) if muzzles else None

    def forward(self, features: list[Tensor]) -> Tensor:
        y = self.narrow(F.dropout2d(features[-1], DROPPED, self.training))
        y = merged(y, self.merges, features)
        y = torch.cat([self.head(y), self.muzzle_head(y)], 1) if self.muzzle_head else self.head(y)
        return F.interpolate(y.float(), scale_factor=2.0, mode="bilinear") - RARITY


class Finder(nn.Module):
    """Takes pictures in [-1, 1], and gives three planes of scaled logits at half their size.

    The first says which pixels are the subject's, and the second which are people's. The third is
    the evidence that a thing is the subject and no lookalike: it counts only as a mean over the
    whole thing. Each option adds a plane: for the subject's `eyes`, for its `muzzles`, which needs
    `eyes`, and for the `seams` at which one subject hides another.
    """

    def __init__(
        self,
        trunk: nn.Module | None = None,
        *,
        eyes: bool = False,
        muzzles: bool = False,
        seams: bool = False,
    ) -> None:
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
        self.narrow, self.merges = outline_layers()
        self.head = conv(16, 2, gain=0.3)
        self.evidence = conv(FEATURES, 1, 1, gain=0.0)
        self.eyes = FaceDecoder(muzzles=muzzles) if eyes else None
        self.seams = SeamDecoder() if seams else None

    def start_from(self, weights: Mapping[str, Tensor]) -> None:
        """Loads the weights that fit. They may be of a finder with other options."""
        if self.seams:
            self.seams.load_state_dict(weights, strict=False)  # the outline decoder's
        self.load_state_dict(weights, strict=False)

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
        last = F.dropout2d(features[-1], DROPPED, self.training)
        y = merged(self.narrow(last), self.merges, features)
        evidence = F.interpolate(self.evidence(last).float(), y.shape[2:], mode="bilinear")
        extras = [decoder(features) for decoder in (self.eyes, self.seams) if decoder]
        return torch.cat([self.head(y).float(), evidence, *extras], dim=1) / LOGIT_RANGE
