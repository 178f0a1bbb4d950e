"""Scores the averaged weights on the first training pictures, and keeps the best."""

import numpy as np
import torch
from torch import Tensor, nn

from mixergan.errors import TrainingError
from mixergan.imaging import Pixels
from mixergan.training.backbones import Dino, to_pixels, to_tensor
from mixergan.training.data.crops import colours, painter_inputs
from mixergan.training.data.domain import VALIDATED, Folders
from mixergan.training.hardware import Hardware
from mixergan.training.recipe import Direction
from mixergan.training.run import Checkpoints, Description
from mixergan.training.scoring.metrics import kid, pixel_change
from mixergan.training.scoring.sheets import write_sheet

LEAST_CHANGE = 0.5  # mean absolute, in 0 to 255
FEWEST_TO_JUDGE = 16  # with fewer pictures the score is noise, and the later weights are kept


def chunks(pictures: list[Pixels]) -> list[list[Pixels]]:
    return [pictures[start : start + 8] for start in range(0, len(pictures), 8)]


class Validator:
    """Judges by DINOv2, not Inception, so that the published scores play no part in training."""

    def __init__(
        self, saved: Checkpoints, description: Description, folders: Folders, hardware: Hardware
    ) -> None:
        self.saved, self.recipe, self.hardware = saved, description.recipe, hardware
        self.dino = Dino(224, hardware.device, hardware.dtype)
        size, masked = self.recipe.image_size, description.masks
        self.inputs = {
            letter: painter_inputs(domain, VALIDATED, size, masked=masked)
            for letter, domain in folders.by_letter(self.recipe.direction).items()
        }
        self.targets = {
            way: self.features(colours(self.inputs[way[-1]])) for way in self.recipe.directions
        }
        for way in self.recipe.directions:
            saved.save_samples(way, self.inputs[way[0]])

    def features(self, pictures: list[Pixels]) -> Tensor:
        tokens = torch.cat([self.dino(chunk)[0][:, 0] for chunk in chunks(pictures)])
        return torch.nn.functional.layer_norm(tokens, tokens.shape[1:])

    @torch.no_grad()
    def __call__(
        self, way: Direction, generator: nn.Module, step: int, seconds: float
    ) -> dict[str, float]:
        before, after = colours(self.inputs[way[0]]), []
        for chunk in chunks(self.inputs[way[0]]):
            with self.hardware.autocast():
                after += list(
                    to_pixels(generator(to_tensor(chunk).to(self.hardware.device)).float())
                )
        sheet = self.saved.folder / "samples" / f"{way}-{step:07}.jpg"
        write_sheet(sheet, list(zip(before, after, strict=True)))

        change = float(pixel_change(np.stack(before), np.stack(after)).mean())
        if step >= self.recipe.warmup_steps and change < LEAST_CHANGE:
            raise TrainingError(
                f"By step {step} the {way} model has learnt to do nothing: it changes pictures by "
                f"{change:.2f} in 255. Check that the two folders differ, or try another --scope "
                "or --seed in a new --out."
            )
        distance = kid(self.features(after), self.targets[way])
        best = self.saved.notes("best", way).get("distance", float("inf"))
        if distance <= best or len(before) < FEWEST_TO_JUDGE:
            weights = generator.state_dict()
            self.saved.save_weights(
                "best", way, weights, step=step, seconds=seconds, distance=distance
            )
        return {f"distance/{way}": distance, f"change/{way}": change}
