"""Scores the averaged weights on held-out training pictures, and keeps the best."""

from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from mixergan.errors import TrainingError
from mixergan.imaging import Pixels, resize
from mixergan.training.backbones import Dino, to_pixels, to_tensor
from mixergan.training.data.domain import MOST_HELD_OUT, Domain
from mixergan.training.hardware import Hardware
from mixergan.training.recipe import Direction, Recipe
from mixergan.training.run import Run
from mixergan.training.scoring.metrics import kid, pixel_change
from mixergan.training.scoring.sheets import write_sheet

LEAST_CHANGE = 0.5  # mean absolute, in 0 to 255
FEWEST_TO_JUDGE = 16  # with fewer pictures the score is noise, and the later weights are kept


def chunks(pictures: list[Pixels]) -> list[list[Pixels]]:
    return [pictures[start : start + 8] for start in range(0, len(pictures), 8)]


class Validator:
    """Judges by DINOv2, not Inception, so that the published scores play no part in training."""

    def __init__(self, run: Run, recipe: Recipe, a: Domain, b: Domain, hardware: Hardware) -> None:
        self.run, self.recipe, self.hardware = run, recipe, hardware
        self.dino = Dino(224, hardware.device, hardware.dtype)
        shape = (recipe.image_size,) * 2
        self.pictures = {
            letter: [resize(picture, shape) for picture in islice(domain, MOST_HELD_OUT)]
            for letter, domain in (("A", a), ("B", b))
        }
        self.targets = {way: self.features(self.pictures[way[-1]]) for way in recipe.directions}
        for way in recipe.directions:
            run.save_samples(way, self.pictures[way[0]])

    def features(self, pictures: list[Pixels]) -> Tensor:
        tokens = torch.cat([self.dino(chunk)[0][:, 0] for chunk in chunks(pictures)])
        return torch.nn.functional.layer_norm(tokens, tokens.shape[1:])

    @torch.no_grad()
    def __call__(
        self, way: Direction, generator: nn.Module, step: int, seconds: float
    ) -> dict[str, float]:
        before, after = self.pictures[way[0]], []
        for chunk in chunks(before):
            with self.hardware.autocast():
                after += list(
                    to_pixels(generator(to_tensor(chunk).to(self.hardware.device)).float())
                )
        sheet = self.run.folder / "samples" / f"{way}-{step:07}.jpg"
        write_sheet(sheet, list(zip(before, after, strict=True)))

        change = float(pixel_change(np.stack(before), np.stack(after)).mean())
        if step >= self.recipe.warmup_steps and change < LEAST_CHANGE:
            raise TrainingError(
                f"By step {step} the {way} model has learnt to do nothing: it changes pictures by "
                f"{change:.2f} in 255. Check that the two folders differ, or try another --scope "
                "or --seed in a new --out."
            )
        distance = kid(self.features(after), self.targets[way])
        best = self.run.notes("best", way).get("distance", float("inf"))
        if distance <= best or len(before) < FEWEST_TO_JUDGE:
            weights = generator.state_dict()
            self.run.save_weights(
                "best", way, weights, step=step, seconds=seconds, distance=distance
            )
        return {f"validation/distance/{way}": distance, f"validation/change/{way}": change}
