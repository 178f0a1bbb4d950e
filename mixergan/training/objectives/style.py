"""The painter of a model that turns a photo into a painting."""

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from mixergan.imaging import Pixels, Shape
from mixergan.pipeline.style import with_noise
from mixergan.training.data.batches import any_picture, crop
from mixergan.training.objectives.losses import (
    invented_colour,
    invented_detail,
    lost_structure,
    spots,
)
from mixergan.training.objectives.whole import WholeObjective


class StyleObjective(WholeObjective):
    matches_palette = False  # matching it would put patches of the artist's colours on the sky

    def source(self, shape: Shape, random: np.random.Generator) -> Pixels:
        """A large photo is painted at a large size, so it is learnt from in close-up."""
        picture = any_picture(self.folders.source, random)
        unscaled = min(shape) / min(picture.shape[:2])  # the share of it that fills the shape
        least, most = min(0.75, unscaled), min(1, 2 * unscaled)
        return with_noise(crop(picture, shape, random, least, most), random)

    def target(self, shape: Shape, random: np.random.Generator) -> Pixels:
        """Enlarged only a little, or the brush strokes would be blurred."""
        return crop(any_picture(self.folders.target, random), shape, random, least=0.85)

    def likeness(self, source: Tensor, fake: Tensor) -> dict[str, Tensor]:
        """Brush strokes replace the finest detail. Anything larger on a clear sky is a blotch."""
        coarse = [F.avg_pool2d(x, 6) for x in (source, fake)]
        return {
            "invention": 0.3 * invented_detail(*coarse),
            "streaks": 0.3 * invented_colour(*coarse),
            "spots": spots(source, fake),
            "structure": lost_structure(source, fake, cells=(2, 6)),
            "colour": F.avg_pool2d(fake - source, 8).abs().mean(),
        }
