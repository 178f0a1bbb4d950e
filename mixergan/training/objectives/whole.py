"""The painter of a model that changes the whole picture, such as its season or its style."""

import numpy as np
import torch
from torch import Tensor

from mixergan.training.data.batches import draw
from mixergan.training.data.domain import Folders
from mixergan.training.objectives.adversarial import AdversarialObjective
from mixergan.training.objectives.losses import invented_detail, palette_distance
from mixergan.training.recipe import Recipe


class WholeObjective(AdversarialObjective):
    def __init__(self, recipe: Recipe, folders: Folders) -> None:
        super().__init__(recipe, masked=False)
        self.folders = folders

    def batch(self, random: np.random.Generator) -> dict[str, Tensor]:
        shape, count = self.choose_shape(random), self.recipe.batch_size

        def windows() -> Tensor:
            """Most touch a border, or the painter would put its palette where nothing judges."""
            sides = np.minimum(self.window * np.exp(random.uniform(-0.2, 0.3, count)), min(shape))
            room = np.array(shape[::-1]) - sides[:, None]
            corners = room * random.uniform(-1, 2, (count, 2)).clip(0, 1)
            return torch.from_numpy(np.column_stack([corners, sides])).float()

        return {
            "source": draw(self.folders.source, count, shape, random),
            "target": draw(self.folders.target, count, shape, random),
            "fake_windows": windows(),
            "real_windows": windows(),
        }

    def losses(self, batch: dict[str, Tensor], step: int) -> dict[str, Tensor]:
        source, target = batch["source"], batch["target"]
        fake, everywhere = self.generator(source), torch.ones_like(source[:, :1])
        judged = self.judge(
            self.view(fake, everywhere, batch["fake_windows"]),
            self.view(target, everywhere, batch["real_windows"]),
        )
        return judged | {
            "invention": self.ramp(step) * invented_detail(source, fake),
            "palette": palette_distance(fake, target),
            "range": (fake.abs() - 1).relu().mean(),
        }
