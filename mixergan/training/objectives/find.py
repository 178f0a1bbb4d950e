"""Teaches the finder the labelled outlines, and to tell the subject from everything else."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.optim import Optimizer

from mixergan.nn.finder import TRUNK, Finder
from mixergan.pipeline.find import LOGIT_RANGE
from mixergan.training.backbones import pretrained, stack
from mixergan.training.data.augment import light
from mixergan.training.data.domain import Domain, Folders
from mixergan.training.data.scenes import Scenes
from mixergan.training.objectives.base import Objective
from mixergan.training.objectives.muon import muon_and_adam
from mixergan.training.recipe import Recipe, finder_shapes

RATE = 2e-3


class FindObjective(Objective):
    clip = 5.0

    def __init__(self, recipe: Recipe, folders: Folders, lookalikes: Domain | None) -> None:
        finder = Finder(pretrained(TRUNK))
        # Trained on one subject, the trunk would forget the thousand others that it can tell apart.
        finder.trunk.requires_grad_(False)
        super().__init__(recipe, {recipe.direction: finder})
        self.scenes = Scenes(folders, lookalikes, recipe.recolour)

    def optimisers(self) -> list[Optimizer]:
        return muon_and_adam(self.generators, RATE, outer=("head", "evidence"))

    def batch(self, random: np.random.Generator) -> dict[str, Tensor]:
        shapes = finder_shapes(self.recipe.image_size)
        shape, count = shapes[random.integers(len(shapes))], 2 * self.recipe.batch_size
        return {
            "scenes": stack(self.scenes.draw(shape, random) for _ in range(count)),
            "light": light(count, random),
            "saturation": torch.from_numpy(random.uniform(0.6, 1.3, (count, 1, 1, 1))).float(),
        }

    def losses(self, batch: dict[str, Tensor], step: Tensor) -> dict[str, Tensor]:
        photos, labels = batch["scenes"].chunk(2, dim=1)
        photos = (photos + 1) * batch["light"] - 1
        photos = torch.lerp(photos.mean(1, keepdim=True), photos, batch["saturation"]).clamp(-1, 1)
        photos = photos.contiguous(memory_format=torch.channels_last)
        outline, people, evidence = (LOGIT_RANGE * self.generator(photos)).unbind(1)
        subject, person, unsure = ((F.avg_pool2d(labels, 2) + 1) / 2).unbind(1)
        known, present = 1 - unsure, (subject.sum((1, 2)) > 8).float()

        # Mistakes count most along the outline, and on the people beside a subject.
        edge = (F.avg_pool2d(subject, 7, 1, 3, count_include_pad=False) - subject).abs()
        weight = known * (1 + 6 * edge + 2 * person * present[:, None, None])
        pixels = F.binary_cross_entropy_with_logits(outline, subject, weight)
        found = outline.sigmoid() * known
        overlap = (found * subject).sum((1, 2)) / (
            (found + subject - found * subject).sum((1, 2)) + 1
        )

        # The evidence is pooled over the subject or, with none, over what looks most like one.
        focus = torch.where(present[:, None, None] > 0, subject, found.detach() + 1e-3)
        verdict = (evidence * focus).sum((1, 2)) / focus.sum((1, 2))
        return {
            "outline": pixels + 0.5 * (present * (1 - overlap)).mean(),
            "people": F.binary_cross_entropy_with_logits(people, person),
            "presence": F.binary_cross_entropy_with_logits(verdict, 0.02 + 0.96 * present),
        }
