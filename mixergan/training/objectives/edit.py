"""The `fast` objective: one direction, no cycle, and a discriminator that sees only subjects."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.optim import Adam, Optimizer

from mixergan.nn.discriminators import FeatureDiscriminator
from mixergan.nn.lite import LiteGenerator
from mixergan.training.backbones import ResnetStages
from mixergan.training.data.augment import (
    bleach,
    jitter_colour,
    paste_subjects,
    step_back,
    subject_window,
    tile,
)
from mixergan.training.data.batches import draw
from mixergan.training.data.domain import Domain
from mixergan.training.objectives.base import Objective, frozen
from mixergan.training.objectives.losses import (
    invented_detail,
    lost_shading,
    palette_distance,
    squared_error,
)
from mixergan.training.objectives.muon import Muon
from mixergan.training.recipe import Recipe, working_shapes

WINDOW = 0.625  # the share of a picture's side that the discriminator looks at


class EditObjective(Objective):
    clip = 10.0

    def __init__(self, recipe: Recipe, *, masks: bool) -> None:
        super().__init__(recipe)
        self.masks = masks
        self.discriminators = FeatureDiscriminator(minibatch=recipe.minibatch_discrimination)
        self.backbone = ResnetStages()

    def optimisers(self) -> list[Optimizer]:
        named, rate = dict(self.generators.named_parameters()), self.recipe.learning_rate
        hidden = {
            k for k, p in named.items() if p.ndim > 1 and "head" not in k and "down2" not in k
        }
        return [
            Muon([p for k, p in named.items() if k in hidden], lr=rate, momentum=0.8),
            Adam([p for k, p in named.items() if k not in hidden], rate / 3, (0.5, 0.99)),
            Adam(self.discriminators.parameters(), rate / 2, (0.5, 0.99), fused=True),
        ]

    def batch(self, a: Domain, b: Domain, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        count, size = self.recipe.batch_size, self.recipe.image_size
        shapes = [(size, size), *working_shapes(self.recipe.architecture, size)[:3]]
        shape = shapes[random.integers(len(shapes))]
        first, second = (draw(d, count, shape, random, masks=self.masks) for d in (a, b))
        return first, second

    def split(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        """Pictures and their masks. Without masks, the whole picture is the subject."""
        mask = (batch[:, 3:] + 1) / 2 if self.masks else torch.ones_like(batch[:, :1])
        return batch[:, :3].contiguous(memory_format=torch.channels_last), mask.contiguous()

    def forward(self, a: Tensor, b: Tensor, step: int) -> dict[str, Tensor]:
        generator = self.generators[self.recipe.direction]
        assert isinstance(generator, LiteGenerator)
        if self.recipe.direction == "BtoA":
            a, b = b, a
        (source, mask), (target, target_mask) = self.split(a), self.split(b)
        if self.masks:
            if step % 3 == 0:
                source, mask = tile(source, mask)
            source, mask = paste_subjects(*step_back(source, mask))
            source = jitter_colour(bleach(source, mask))
        fake, logit = generator.edit(source)

        size = max(48, round(WINDOW * self.recipe.image_size))
        spread = 1 if self.masks else 3  # or the palette is made up in corners that nothing judges
        fake_view, fake_weight = subject_window(fake, mask, size, spread=spread)
        real_view, real_weight = subject_window(target, target_mask, size, spread=spread)
        fakes, reals = ([view, *self.backbone(view)] for view in (fake_view, real_view))
        with frozen(self.discriminators):
            adversarial = squared_error(self.discriminators(fakes), 1, fake_weight)
        with torch.nn.utils.parametrize.cached():
            on_fakes = self.discriminators([features.detach() for features in fakes])
            on_reals = self.discriminators(reals)

        # Asked from the start to keep things, a new generator keeps everything.
        ramp = 1.0 if self.recipe.start_from else min(1.0, step / 500)
        if self.masks:
            terms = {
                "scenery": 10 * ramp * ((fake - source).abs() * (1 - mask)).mean(),
                "shading": 0.4 * ramp * lost_shading(source, fake, mask),
            }
        else:
            terms = {
                "detail": 0.15 * ramp * invented_detail(source, fake),
                "palette": 2 * palette_distance(fake, target),
            }
        return terms | {
            "adversarial": 0.4 * adversarial,
            "mask": 10 * F.binary_cross_entropy_with_logits(logit, mask),
            "range": 10 * (fake.abs() - 1).relu().mean(),
            "discriminator": squared_error(on_fakes, 0, fake_weight)
            + squared_error(on_reals, 1, real_weight),
        }
