"""CycleGAN's objective, which the paper shares: least-squares GANs both ways and a cycle loss."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Adam, Optimizer

from mixergan.nn.discriminators import PatchGAN
from mixergan.training.data.batches import draw
from mixergan.training.data.domain import Domain
from mixergan.training.objectives.base import Objective, frozen
from mixergan.training.recipe import Recipe

CYCLE_WEIGHT = 10
IDENTITY_WEIGHT = 5
HISTORY = 50


class History(nn.Module):
    """Swaps half of the fakes for earlier ones, so that the discriminator does not forget them."""

    pictures: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("pictures", torch.zeros(HISTORY, 3, size, size, dtype=torch.float16))

    def forward(self, fakes: Tensor, seen: int) -> Tensor:
        shown = fakes.detach().clone()
        for index, fake in enumerate(fakes.detach()):
            if seen + index < HISTORY:
                self.pictures[seen + index] = fake
            elif (slot := int(torch.randint(2 * HISTORY, ()))) < HISTORY:
                shown[index] = self.pictures[slot]
                self.pictures[slot] = fake
        return shown


class CycleObjective(Objective):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        minibatch, directions = recipe.minibatch_discrimination, recipe.directions
        self.discriminators = nn.ModuleDict({d: PatchGAN(minibatch=minibatch) for d in directions})
        self.histories = nn.ModuleDict({d: History(recipe.image_size) for d in directions})

    def optimisers(self) -> list[Optimizer]:
        return [Adam(self.parameters(), self.recipe.learning_rate, (0.5, 0.999), fused=True)]

    def batch(self, a: Domain, b: Domain, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        count, shape = self.recipe.batch_size, (self.recipe.image_size,) * 2
        return draw(a, count, shape, random, masks=False), draw(
            b, count, shape, random, masks=False
        )

    def forward(self, a: Tensor, b: Tensor, step: int) -> dict[str, Tensor]:
        losses = {}
        for way, back, source, target in (("AtoB", "BtoA", a, b), ("BtoA", "AtoB", b, a)):
            generator, judge = self.generators[way], self.discriminators.get_submodule(way)
            fake = generator(source)
            with frozen(judge):
                losses[f"adversarial/{way}"] = (judge(fake).float() - 1).square().mean()
            restored = self.generators[back](fake)
            losses[f"cycle/{way}"] = CYCLE_WEIGHT * (restored - source).abs().mean()
            if step < self.recipe.identity_steps:
                error = (generator(target) - target).abs().mean()
                losses[f"identity/{way}"] = IDENTITY_WEIGHT * error

            shown = self.histories[way](fake, step * len(fake))
            errors = (judge(target).float() - 1).square() + judge(shown).float().square()
            losses[f"discriminator/{way}"] = errors.mean() / 2
        return losses
