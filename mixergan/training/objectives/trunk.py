"""Lets the later stages of the finder's trunk learn, without forgetting what they were taught."""

import copy

import torch
from torch import Tensor, nn
from torch.optim import Adam, Optimizer

from mixergan.nn.finder import Finder

FROZEN = 3  # stages. Each of them gives one of the finder's features
RATE = 1.5e-3  # as a share of a filter's size


class TrunkTuning(nn.Module):
    """Trained freely on one subject, the trunk would forget the thousand others that it knows."""

    def __init__(self, finder: Finder) -> None:
        """The finder's trunk still has its pretrained weights."""
        super().__init__()
        self.pretrained = copy.deepcopy(nn.Sequential(*finder.trunk[FROZEN:])).requires_grad_(False)
        finder.trunk[FROZEN:].requires_grad_(True)

    def optimiser(self, finder: Finder) -> Optimizer:
        return RelativeAdam(finder.trunk[FROZEN:].parameters(), RATE, (0.9, 0.99), fused=True)

    def drift(self, features: list[Tensor]) -> Tensor:
        """How far the last features are from the pretrained trunk's."""
        before = self.pretrained(features[FROZEN - 1]).float()
        return (features[-1] - before).square().mean() / before.var()


class RelativeAdam(Adam):
    """Steps in proportion to each filter's size. With batch norms folded in, sizes vary widely."""

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        filters = [weight for weight in self.param_groups[0]["params"] if weight.ndim > 1]
        earlier = [weight.clone() for weight in filters]
        super().step()
        for weight, old in zip(filters, earlier, strict=True):
            weight.copy_(old.lerp(weight, old.square().mean((1, 2, 3), keepdim=True).sqrt()))
