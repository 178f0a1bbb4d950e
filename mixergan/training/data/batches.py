"""Random crops of cached pictures. A batch depends only on the random generator it is given."""

import math

import cv2
import numpy as np
from torch import Tensor

from mixergan.imaging import Pixels
from mixergan.training.backbones import to_tensor
from mixergan.training.data.domain import Domain


def crop(picture: Pixels, shape: tuple[int, int], random: np.random.Generator) -> Pixels:
    """60 to 100% of the largest window of about that shape, mirrored half of the time."""
    height, width = picture.shape[:2]
    ratio = shape[1] / shape[0] * math.exp(random.uniform(-0.35, 0.35))
    rows = min(height, width / ratio) * (1 - 0.4 * random.random() ** 2)
    rows, columns = max(1, int(rows)), max(1, int(rows * ratio))
    top, left = random.integers(height - rows + 1), random.integers(width - columns + 1)
    window = picture[top : top + rows, left : left + columns]
    window = cv2.resize(window, shape[::-1], interpolation=cv2.INTER_CUBIC)
    return cv2.flip(window, 1) if random.random() < 0.5 else window


def draw(
    domain: Domain, count: int, shape: tuple[int, int], random: np.random.Generator, *, masks: bool
) -> Tensor:
    """[count, 3, height, width] in [-1, 1], with the subject mask as a fourth channel if asked."""
    crops = []
    for index in random.integers(len(domain), size=count):
        picture = domain.picture(index)
        if masks:
            picture = np.dstack([picture, domain.mask(index)])
        crops.append(crop(picture, shape, random))
    return to_tensor(crops)
