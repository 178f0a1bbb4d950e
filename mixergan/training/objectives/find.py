"""Teaches the finder the subject's outline, face and seams, and to tell it from everything else."""

from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from mixergan.imaging import Pixels, Shape
from mixergan.nn.finder import TRUNK, Finder
from mixergan.pipeline.find import LOGIT_RANGE
from mixergan.training.backbones import pretrained, stack
from mixergan.training.data.augment import light, recolour, sharpen
from mixergan.training.data.crops import Subjects
from mixergan.training.data.domain import Domain, Folders
from mixergan.training.data.herds import Herds
from mixergan.training.data.scenes import Scenes
from mixergan.training.objectives.base import Objective
from mixergan.training.objectives.muon import muon_and_adam
from mixergan.training.objectives.trunk import TrunkTuning
from mixergan.training.recipe import Recipe, finder_shapes

RATE = 2e-3
OUTLINE_LOSSES = ("outline", "people", "presence")


class FindObjective(Objective):
    clip = 5.0

    def __init__(
        self,
        recipe: Recipe,
        options: dict[str, bool],
        folders: Folders,
        lookalikes: Domain | None,
        faces: Domain | None,
        seams: Domain | None,
    ) -> None:
        """`options` are the finder's. `faces` and `seams` are the sources, with those labels."""
        finder = Finder(pretrained(TRUNK), **options)
        super().__init__(recipe, {recipe.direction: finder})
        self.animals = Subjects(faces).required() if faces else None
        self.herds = Herds(seams) if seams else None
        self.scenes: Scenes | None = None
        if options and not any(recipe.loss_weights[name] for name in OUTLINE_LOSSES):
            for name, part in finder.named_children():
                part.requires_grad_(name in options)
        else:
            self.scenes = Scenes(folders, lookalikes, recipe.recolour)
        finder.trunk.requires_grad_(False)
        is_tuned = self.scenes and recipe.loss_weights["drift"]
        self.tuning = TrunkTuning(finder) if is_tuned else None

    def optimisers(self) -> list[Optimizer]:
        finder = cast(Finder, self.generator)
        decoders = nn.ModuleDict({k: part for k, part in finder.named_children() if k != "trunk"})
        optimisers = muon_and_adam(decoders, RATE, outer=("head", "evidence"))
        return optimisers + ([self.tuning.optimiser(finder)] if self.tuning else [])

    def batch(self, random: np.random.Generator) -> dict[str, Tensor]:
        shapes = finder_shapes(self.recipe.image_size)
        shape, count = shapes[random.integers(len(shapes))], 2 * self.recipe.batch_size
        batch = {}
        if self.scenes:
            batch["scenes"] = stack(self.scenes.draw(shape, random) for _ in range(count))
        if self.animals:
            crops = (self.animal(self.animals, shape, random) for _ in range(count))
            batch["animals"] = stack(crops)
        if self.herds:
            batch["herds"] = stack(self.herds.draw(shape, random) for _ in range(count))
        return batch | {
            "light": light(count, random),
            "saturation": torch.from_numpy(random.uniform(0.6, 1.3, (count, 1, 1, 1))).float(),
        }

    def animal(self, animals: Subjects, shape: Shape, random: np.random.Generator) -> Pixels:
        crop = animals.crop(shape, random, fill=(0.65, 2), most_enlarged=3, good_size=250)
        if random.random() < self.recipe.recolour:
            recolour(crop, random)
        sharpen(crop, random)
        return crop

    def losses(self, batch: dict[str, Tensor], step: Tensor) -> dict[str, Tensor]:
        losses: dict[str, Tensor] = {}
        if self.scenes:
            losses |= self.outline_losses(*relit(batch, "scenes"))
        if self.animals:
            losses |= self.face_losses(*relit(batch, "animals"))
        if self.herds:
            losses["seams"] = self.seam_loss(*relit(batch, "herds"))
        return losses

    def seam_loss(self, photos: Tensor, labels: Tensor) -> Tensor:
        finder = cast(Finder, self.generator)
        assert finder.seams
        logits = finder.seams(finder.features(photos))[:, 0]
        subject, seam, _ = labels.unbind(1)
        # One gap in a seam joins two subjects, so a missed pixel costs more than a false one.
        pixels = F.binary_cross_entropy_with_logits(logits, seam, subject * (1 + 2 * seam))
        found = logits.sigmoid() * subject
        return 6 * pixels + 1 - 2 * (found * seam).sum() / (found.sum() + seam.sum() + 1)

    def face_losses(self, photos: Tensor, labels: Tensor) -> dict[str, Tensor]:
        finder = cast(Finder, self.generator)
        assert finder.eyes
        planes = finder.eyes(finder.features(photos)).unbind(1)
        animal, eyes, unsure, muzzles = labels.unbind(1)
        known = F.max_pool2d(animal, 5, 1, 2) * (1 - unsure)
        parts = zip(("eyes", "muzzles"), planes, (eyes, muzzles), strict=False)
        return {name: part_loss(logits, part, known) for name, logits, part in parts}

    def outline_losses(self, photos: Tensor, labels: Tensor) -> dict[str, Tensor]:
        finder = cast(Finder, self.generator)
        features = finder.features(photos)
        drift = {"drift": self.tuning.drift(features)} if self.tuning else {}
        outline, people, evidence = (LOGIT_RANGE * finder.decode(features)[:, :3]).unbind(1)
        subject, person, unsure = labels.unbind(1)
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
        return drift | {
            "outline": pixels + 0.5 * (present * (1 - overlap)).mean(),
            "people": F.binary_cross_entropy_with_logits(people, person),
            "presence": F.binary_cross_entropy_with_logits(verdict, 0.02 + 0.96 * present),
        }


def part_loss(logits: Tensor, part: Tensor, known: Tensor) -> Tensor:
    """Each picture counts alike, however much of it the part covers."""
    size = part.sum((1, 2)) + 15
    pixels = F.binary_cross_entropy_with_logits(logits, part, known, reduction="none")
    found, part = logits.sigmoid() * known, part * known
    missed = (found + part - 2 * found * part).sum((1, 2)) / (size + found.sum((1, 2)))
    return (0.3 * pixels.sum((1, 2)) / size + missed).mean()


def relit(batch: dict[str, Tensor], name: str) -> tuple[Tensor, Tensor]:
    """Those pictures in the batch's light, and their labels from 0 to 1 at half their size."""
    photos, labels = batch[name].tensor_split([3], dim=1)
    photos = (photos + 1) * batch["light"] - 1
    photos = torch.lerp(photos.mean(1, keepdim=True), photos, batch["saturation"]).clamp(-1, 1)
    return photos.contiguous(memory_format=torch.channels_last), (F.avg_pool2d(labels, 2) + 1) / 2
