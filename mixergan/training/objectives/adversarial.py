"""What the zoo's painters share: one direction, no cycle, and a pretrained critic."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Adam, Optimizer

from mixergan.imaging import Shape
from mixergan.nn import build_generator
from mixergan.nn.discriminators import FeatureDiscriminator
from mixergan.training.backbones import DinoStages, ResnetStages
from mixergan.training.objectives.base import Objective, frozen
from mixergan.training.objectives.losses import squared_error
from mixergan.training.objectives.muon import muon_and_adam
from mixergan.training.recipe import Recipe, working_shapes

WINDOW = 0.625  # the share of a picture's side that the discriminator looks at

View = tuple[Tensor, Tensor]  # windows on pictures, and how much each of their pixels counts
Features = tuple[list[Tensor], Tensor]  # likewise, with the backbone's features after the pixels


class AdversarialObjective(Objective):
    clip = 10.0

    def __init__(self, recipe: Recipe, reverse: nn.Module | None, *, masked: bool) -> None:
        """`reverse` is a painter for the opposite direction, whose work this learns to undo."""
        super().__init__(recipe, {recipe.direction: build_generator(recipe.painter(masked=masked))})
        self.reverse = reverse and reverse.requires_grad_(False)
        self.discriminators = FeatureDiscriminator(
            dino=recipe.dino, minibatch=recipe.minibatch_discrimination
        )
        self.window = max(48, round(WINDOW * recipe.image_size))
        self.backbone = ResnetStages()
        self.dino = DinoStages(self.window) if recipe.dino else None

    def optimisers(self) -> list[Optimizer]:
        rate = self.recipe.learning_rate
        return [
            *muon_and_adam(self.generators, rate, outer=("head", "down2")),
            Adam(self.discriminators.parameters(), rate / 2, (0.5, 0.99), fused=True),
        ]

    def choose_shape(self, size: int, random: np.random.Generator) -> Shape:
        shapes = [(size, size), *working_shapes(self.recipe.architecture, size)[:3]]
        return shapes[random.integers(len(shapes))]

    def ramp(self, step: Tensor) -> Tensor | float:
        """Asked from the start to keep things as they are, a new generator keeps everything."""
        return 1.0 if self.recipe.start_from else (step / 500).clamp(max=1)

    def view(self, pictures: Tensor, weights: Tensor, windows: Tensor) -> View:
        """Each picture's window, as `augment.windows` chose it, at the discriminator's size."""
        both = torch.cat([pictures, weights], dim=1)
        centres = (torch.arange(self.window, device=both.device) + 0.5) / self.window
        left, top, side = windows[..., None].unbind(1)
        across = (left + side * centres) * 2 / both.shape[3] - 1
        down = (top + side * centres) * 2 / both.shape[2] - 1
        grid = torch.stack(torch.broadcast_tensors(across[:, None], down[:, :, None]), dim=3)
        both = F.grid_sample(both, grid, padding_mode="border", align_corners=False)
        return both[:, :3].contiguous(memory_format=torch.channels_last), both[:, 3:].detach()

    def judge(self, fake: View, real: View) -> dict[str, Tensor]:
        fakes, reals = ((self.features(view), weight) for view, weight in (fake, real))
        return contest(self.discriminators, fakes, reals)

    def features(self, view: Tensor) -> list[Tensor]:
        return [view, *self.backbone(view), *(self.dino(view) if self.dino else [])]


def contest(discriminators: nn.Module, fakes: Features, reals: Features) -> dict[str, Tensor]:
    """The generator's loss for being found out, and the discriminators' for being fooled."""
    with frozen(discriminators):
        adversarial = squared_error(discriminators(fakes[0]), 1, fakes[1])
    with nn.utils.parametrize.cached():
        on_fakes = discriminators([features.detach() for features in fakes[0]])
        on_reals = discriminators(reals[0])
    errors = squared_error(on_fakes, 0, fakes[1]) + squared_error(on_reals, 1, reals[1])
    return {"adversarial": adversarial, "discriminator": errors}
