"""What the loop needs from an objective."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from mixergan.training.backbones import from_bytes
from mixergan.training.recipe import Direction, Recipe


@contextmanager
def frozen(network: nn.Module) -> Iterator[None]:
    """Gradients pass through the network, but not into it."""
    network.requires_grad_(False)
    try:
        yield
    finally:
        network.requires_grad_(True)


class Objective(nn.Module):
    """Generator and discriminator losses reach separate weights, so one backward pass does."""

    clip: float | None = None  # the largest norm of the generators' gradient

    def __init__(self, recipe: Recipe, generators: Mapping[Direction, nn.Module]) -> None:
        """`generators` are the networks whose weights are averaged, saved and exported."""
        super().__init__()
        self.recipe, self.generators = recipe, nn.ModuleDict(dict(generators.items()))

    @property
    def generator(self) -> nn.Module:
        return self.generators[self.recipe.direction]

    def optimisers(self) -> list[Optimizer]:
        raise NotImplementedError

    def batch(self, random: np.random.Generator) -> dict[str, Tensor]:
        """Runs on other threads, so all of its randomness has to come from `random`.

        Bytes are pictures, and reach `losses` in [-1, 1].
        """
        raise NotImplementedError

    def losses(self, batch: dict[str, Tensor], step: Tensor) -> dict[str, Tensor]:
        """By name. What precedes any `/` is the name of the loss's weight in the recipe.

        For a recipe with `cuda_graphs`, it may neither copy to the device nor read from it.
        """
        raise NotImplementedError

    def forward(self, batch: dict[str, Tensor], step: Tensor) -> dict[str, Tensor]:
        weights = self.recipe.loss_weights
        batch = {k: from_bytes(x) if x.dtype == torch.uint8 else x for k, x in batch.items()}
        losses = self.losses(batch, step).items()
        return {name: weights[name.partition("/")[0]] * loss for name, loss in losses}
