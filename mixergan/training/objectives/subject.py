"""The painter of a subject model. It is told where the subject is, and judged on that alone."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mixergan.pipeline.fit import is_second_size
from mixergan.pipeline.paint import painter_input
from mixergan.training.backbones import stack
from mixergan.training.data.augment import light, recolour, sharpen, windows
from mixergan.training.data.crops import Subjects
from mixergan.training.data.domain import Folders
from mixergan.training.objectives.adversarial import AdversarialObjective
from mixergan.training.objectives.coat import Coat, unusual_coat
from mixergan.training.objectives.losses import (
    blotches,
    kept_pattern,
    lost_features,
    lost_marks,
    lost_shading,
    ragged_rim,
)
from mixergan.training.recipe import CLOSE_UP, Recipe

CLOSE_UP_SHARE = 0.7  # of the steps, with `close_ups`


class SubjectObjective(AdversarialObjective):
    def __init__(self, recipe: Recipe, folders: Folders, reverse: nn.Module | None) -> None:
        super().__init__(recipe, reverse, masked=True)
        self.sources, self.targets = (Subjects(domain).required() for domain in folders[:2])

    def batch(self, random: np.random.Generator) -> dict[str, Tensor]:
        is_close = self.recipe.close_ups and random.random() < CLOSE_UP_SHARE
        size = self.recipe.subject_sizes[-1 if is_close else 0]
        shape = self.choose_shape(size, random)
        sources, targets = [], []
        for _ in range(self.recipe.batch_size):
            framing: dict[str, Any] = {"fill": (0.55, 1.2), "good_size": 0.6 * size}
            crop = self.sources.crop(shape, random, most_enlarged=1.8, **framing)
            if random.random() < self.recipe.recolour:
                recolour(crop, random)
            sharpen(crop, random)
            reach = random.uniform(0.7, 1.5), random.uniform(1.3, 2.5)
            sources.append(painter_input(crop[..., :3], crop[..., 3], *reach))
            targets.append(self.targets.crop(shape, random, most_enlarged=1.1, **framing)[..., :4])
        return {
            "source": stack(sources),
            "target": stack(targets),
            "light": light(len(sources), random),
            "fake_windows": windows([s[..., 3] for s in sources], self.window, random),
            "real_windows": windows([t[..., 3] for t in targets], self.window, random),
        }

    def losses(self, batch: dict[str, Tensor], step: Tensor) -> dict[str, Tensor]:
        source, target, lit = batch["source"], batch["target"], batch["light"]
        photo, mask = source[:, :3], (source[:, 3:] + 1) / 2
        # The painter sees the scene in another light, which is taken off again before its work is
        # judged. So it has to light the new coat as the scene is lit.
        shown = ((photo + 1) * lit - 1).clamp(max=1)
        planes = torch.cat([shown, source[:, 3:]], dim=1)
        paint = self.generator(planes.contiguous(memory_format=torch.channels_last))
        fake = photo + (paint - shown) / lit

        real, real_mask = target[:, :3], (target[:, 3:] + 1) / 2
        judged = self.judge(
            self.view(fake * widen(mask), mask, batch["fake_windows"]),
            self.view(real * widen(real_mask), real_mask, batch["real_windows"]),
        )
        # The losses below measure in pixels, so a close-up's broad stripes would pass for shading.
        photo, fake, mask, real, real_mask = map(
            self.at_first_size, (photo, fake, mask, real, real_mask)
        )
        judged |= unusual_coat(photo, fake, mask, Coat(real, real_mask))
        for name, loss in (("ghost", kept_pattern), ("rim", ragged_rim), ("blotches", blotches)):
            if self.recipe.loss_weights[name]:
                judged[name] = loss(photo, fake, mask)
        if self.reverse:
            judged["undoing"] = self.undoing(self.reverse, target[: -(-len(target) // 2)])
        return judged | {
            "shading": self.ramp(step) * lost_shading(photo, fake, mask),
            "marks": self.ramp(step) * lost_marks(photo, fake, mask),
            "range": (paint.abs() - 1).relu().mean(),
        }

    def at_first_size(self, x: Tensor) -> Tensor:
        """Shrinks a batch of close-ups to the recipe's image size. Any other stays as it is."""
        size = self.recipe.image_size
        if not is_second_size(x.shape[2:], (size, size)):
            return x
        shape = [16 * round(side / CLOSE_UP / 16) for side in x.shape[2:]]
        return F.interpolate(x, shape, mode="bilinear", antialias=True)

    def undoing(self, reverse: nn.Module, target: Tensor) -> Tensor:
        """Real targets and what the reverse painter makes of them are the only pairs there are.

        They show where the eyes and the muzzle are under a coat that hides them.
        """
        real, mask = target[:, :3], (target[:, 3:] + 1) / 2
        reach = 2 * (1.8 * F.avg_pool2d(mask, 3, 1, 1)).clamp(max=1) - 1
        with torch.no_grad():
            painted = reverse(torch.cat([real, reach], dim=1))
            # Noise drowns the faint traces of the old coat, which a real source would not have.
            painted = (painted + 0.04 * mask * torch.randn_like(mask)).clamp(-1, 1)
        planes = torch.cat([painted, reach], dim=1).contiguous(memory_format=torch.channels_last)
        return lost_features(self.generator(planes), real, mask)


def widen(mask: Tensor) -> Tensor:
    """The mask with a soft margin of about 8 px. The discriminator sees no scenery beyond it."""
    small = F.max_pool2d(F.avg_pool2d(mask, 4), 5, stride=1, padding=2)
    return F.interpolate((2 * small).clamp(max=1), scale_factor=4.0, mode="bilinear")
