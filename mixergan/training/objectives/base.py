"""What the loop needs from an objective."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from torch import Tensor, nn
from torch.optim import Optimizer

from mixergan.nn import build_generator
from mixergan.training.data.domain import Domain
from mixergan.training.recipe import Recipe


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

    discriminators: nn.Module
    clip: float | None = None  # the largest norm of the generators' gradient

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.generators = nn.ModuleDict(
            {direction: build_generator(recipe.architecture) for direction in recipe.directions}
        )

    def optimisers(self) -> list[Optimizer]:
        raise NotImplementedError

    def batch(self, a: Domain, b: Domain, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def forward(self, a: Tensor, b: Tensor, step: int) -> dict[str, Tensor]:
        raise NotImplementedError
