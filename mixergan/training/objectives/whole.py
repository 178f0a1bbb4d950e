"""The painter of a model that changes the whole picture, such as its season."""

import numpy as np
import torch
from torch import Tensor

from mixergan.imaging import Pixels, Shape
from mixergan.training.backbones import stack
from mixergan.training.data.batches import any_picture, crop
from mixergan.training.data.crops import Subjects, log_uniform
from mixergan.training.data.domain import Folders
from mixergan.training.data.labels import PERSON
from mixergan.training.data.scenes import LABELS, cut_out, paste, unlabelled
from mixergan.training.objectives.adversarial import AdversarialObjective
from mixergan.training.objectives.losses import invented_detail, lost_structure, palette_distance
from mixergan.training.recipe import Recipe

WITH_PEOPLE = 0.3  # the share of sources that have a person pasted in


class WholeObjective(AdversarialObjective):
    def __init__(self, recipe: Recipe, folders: Folders) -> None:
        super().__init__(recipe, masked=False)
        self.folders = folders
        self.people = folders.others and Subjects(folders.others, PERSON)

    def source(self, shape: Shape, random: np.random.Generator) -> Pixels:
        """If `--others` has people, a fourth plane marks the one who is to be left alone."""
        picture = crop(any_picture(self.folders.source, random), shape, random)
        if not self.people:
            return picture
        scene = unlabelled(picture)
        if random.random() < WITH_PEOPLE:
            person = cut_out(self.people, shape[0] * log_uniform(random, 0.2, 0.8), random)
            paste(scene, person, random.uniform([0.45, 0.1], [0.85, 0.9]))
        return scene[..., [0, 1, 2, LABELS + PERSON]]

    def target(self, shape: Shape, random: np.random.Generator) -> Pixels:
        return crop(any_picture(self.folders.target, random), shape, random)

    def batch(self, random: np.random.Generator) -> dict[str, Tensor]:
        shape, count = self.choose_shape(random), self.recipe.batch_size

        def windows() -> Tensor:
            """Most touch a border, or the painter would put its palette where nothing judges."""
            sides = np.minimum(self.window * np.exp(random.uniform(-0.2, 0.4, count)), min(shape))
            room = np.array(shape[::-1]) - sides[:, None]
            corners = room * random.uniform(-1, 2, (count, 2)).clip(0, 1)
            return torch.from_numpy(np.column_stack([corners, sides])).float()

        return {
            "source": stack(self.source(shape, random) for _ in range(count)),
            "target": stack(self.target(shape, random) for _ in range(count)),
            "fake_windows": windows(),
            "real_windows": windows(),
        }

    def losses(self, batch: dict[str, Tensor], step: Tensor) -> dict[str, Tensor]:
        source, target = batch["source"][:, :3], batch["target"]
        fake = self.generator(source.contiguous(memory_format=torch.channels_last))
        everywhere = torch.ones_like(source[:, :1])
        person = (batch["source"][:, 3:] + 1) / 2 if self.people else 0 * everywhere
        judged = self.judge(
            self.view(fake, 1 - person, batch["fake_windows"]),
            self.view(target, everywhere, batch["real_windows"]),
        )
        judged |= {name: self.ramp(step) * x for name, x in self.likeness(source, fake).items()}
        if self.people:
            judged["bystanders"] = ((fake - source).abs() * person).sum() / (person.sum() + 1e3)
        return judged | {
            "palette": palette_distance(fake, target),
            "range": (fake.abs() - 1).relu().mean(),
        }

    def likeness(self, source: Tensor, fake: Tensor) -> dict[str, Tensor]:
        """The losses that keep it the same picture."""
        return {
            "structure": lost_structure(source, fake, cells=(1, 3)),
            "invention": invented_detail(source, fake),
        }
