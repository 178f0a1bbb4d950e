"""CycleGAN's objective, which the paper shares: least-squares GANs both ways and a cycle loss."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Adam, Optimizer

from mixergan.nn import build_generator
from mixergan.nn.discriminators import PatchGAN
from mixergan.training.backbones import stack
from mixergan.training.data.batches import any_picture, crop
from mixergan.training.data.domain import Folders
from mixergan.training.objectives.base import Objective, frozen
from mixergan.training.objectives.losses import changed_edges
from mixergan.training.recipe import Recipe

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
    def __init__(self, recipe: Recipe, folders: Folders) -> None:
        super().__init__(
            recipe, {d: build_generator(recipe.architecture) for d in recipe.directions}
        )
        self.domains = folders.by_letter(recipe.direction)
        minibatch, directions = recipe.minibatch_discrimination, recipe.directions
        self.discriminators = nn.ModuleDict({d: PatchGAN(minibatch=minibatch) for d in directions})
        self.histories = nn.ModuleDict({d: History(recipe.image_size) for d in directions})

    def optimisers(self) -> list[Optimizer]:
        return [Adam(self.parameters(), self.recipe.learning_rate, (0.5, 0.999), fused=True)]

    def batch(self, random: np.random.Generator) -> dict[str, Tensor]:
        count, shape = self.recipe.batch_size, (self.recipe.image_size,) * 2
        return {
            letter: stack(crop(any_picture(domain, random), shape, random) for _ in range(count))
            for letter, domain in sorted(self.domains.items())
        }

    def losses(self, batch: dict[str, Tensor], step: Tensor) -> dict[str, Tensor]:
        a, b = batch["A"], batch["B"]
        losses = {}
        for way, back, source, target in (("AtoB", "BtoA", a, b), ("BtoA", "AtoB", b, a)):
            generator, judge = self.generators[way], self.discriminators.get_submodule(way)
            fake = generator(source)
            with frozen(judge):
                losses[f"adversarial/{way}"] = (judge(fake).float() - 1).square().mean()
            restored = self.generators[back](fake)
            losses[f"cycle/{way}"] = (restored - source).abs().mean()
            if step < self.recipe.identity_steps:
                losses[f"identity/{way}"] = (generator(target) - target).abs().mean()
            if self.recipe.loss_weights["edges"]:
                losses[f"edges/{way}"] = changed_edges(source, fake)

            shown = self.histories[way](fake, int(step) * len(fake))
            errors = (judge(target).float() - 1).square() + judge(shown).float().square()
            losses[f"discriminator/{way}"] = errors.mean() / 2
        return losses
