"""Teaches the detail network to restore real subjects, and to make painted ones look as real."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.optim import Adam, Optimizer

from mixergan.nn.detail import Detail
from mixergan.nn.discriminators import FeatureDiscriminator
from mixergan.training.backbones import ResnetStages, stack
from mixergan.training.data.patches import Patches
from mixergan.training.objectives.adversarial import contest
from mixergan.training.objectives.base import Objective
from mixergan.training.objectives.losses import kept_pattern, steepness
from mixergan.training.objectives.muon import muon_and_adam
from mixergan.training.recipe import Recipe

RATE = 2e-3
DEPTH = 2  # stages of the ResNet: later ones would judge the painter's work, not the detail


class DetailObjective(Objective):
    clip = 10.0

    def __init__(self, recipe: Recipe, patches: Patches) -> None:
        super().__init__(recipe, {recipe.direction: Detail()})
        self.patches, self.backbone = patches, ResnetStages(DEPTH)
        self.discriminators = FeatureDiscriminator(depth=DEPTH)

    def optimisers(self) -> list[Optimizer]:
        return [
            *muon_and_adam(self.generators, RATE, outer=("head", "stem")),
            Adam(self.discriminators.parameters(), RATE / 2, (0.5, 0.99), fused=True),
        ]

    def batch(self, random: np.random.Generator) -> dict[str, Tensor]:
        count = self.recipe.batch_size
        return {
            "blurred": stack(self.patches.blurred(random) for _ in range(count)),
            "painted": stack(self.patches.painted(random) for _ in range(count)),
        }

    def losses(self, batch: dict[str, Tensor], step: Tensor) -> dict[str, Tensor]:
        blurred, painted = batch["blurred"], batch["painted"]
        answer, real = blurred[:, 4:5], blurred[:, 5:]
        both = torch.cat([blurred[:, :4], painted])
        mask, results = (both[:, 3:] + 1) / 2, self.generator(both[:, :3])
        restored, refined = results.chunk(2)

        # Its stride would let it weave a pattern, fixed to the pixel grid, that passes for fur.
        moved = self.generator(shifted(painted[:, :3], step))
        weave = (moved - shifted(refined, step))[..., 8:-8, 8:-8]

        fakes, reals = (self.features(grey) for grey in (results, real))
        judged = contest(self.discriminators, (fakes, mask), (reals, mask[: len(real)]))
        losses = {
            "discriminator": judged["discriminator"],
            # Until it can restore an edge, a discriminator has nothing useful to tell it.
            "texture": (step / 500).clamp(max=1) * judged["adversarial"],
            "restoration": (restored - answer).abs().mean(),
            "crispness": (steepness(restored, 8) - steepness(answer, 8)).abs().mean(),
            "weave": weave.abs().mean(),
            "faithfulness": F.avg_pool2d(refined - painted[:, :1], 8, 2).abs().mean(),
        }
        if self.recipe.loss_weights["ghost"]:
            losses["ghost"] = kept_pattern(painted[:, 1:2], refined, mask[len(real) :])
        return losses

    def features(self, grey: Tensor) -> list[Tensor]:
        view = grey.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)
        return [view, *self.backbone(view)]


def shifted(x: Tensor, step: Tensor) -> Tensor:
    """Rolled by 1 to 3 pixels along each side, in a way that changes with every step."""
    for axis, distance in ((2, 1 + step % 3), (3, 1 + step // 3 % 3)):
        places = torch.arange(x.shape[axis], device=x.device)
        x = x.index_select(axis, (places - distance) % len(places))
    return x
