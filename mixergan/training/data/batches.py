"""Random crops of cached pictures. A batch depends only on the random generator it is given."""

import math

import cv2
import numpy as np

from mixergan.imaging import Pixels, Shape, resize
from mixergan.training.data.domain import Domain


def crop(
    picture: Pixels, shape: Shape, random: np.random.Generator, least: float = 0.6, most: float = 1
) -> Pixels:
    """A share, `least` to `most`, of the largest window of about that shape. Half are mirrored."""
    height, width = picture.shape[:2]
    ratio = shape[1] / shape[0] * math.exp(random.uniform(-0.35, 0.35))
    rows = min(height, width / ratio) * (most - (most - least) * random.random() ** 2)
    rows, columns = max(1, int(rows)), max(1, int(rows * ratio))
    top, left = random.integers(height - rows + 1), random.integers(width - columns + 1)
    window = picture[top : top + rows, left : left + columns]
    # OpenCV shrinks at most four planes at once.
    parts = [resize(window[..., n : n + 3], shape) for n in range(0, window.shape[2], 3)]
    return mirrored(cv2.merge(parts), random)


def mirrored(planes: Pixels, random: np.random.Generator) -> Pixels:
    return cv2.flip(planes, 1) if random.random() < 0.5 else planes


def any_picture(domain: Domain, random: np.random.Generator) -> Pixels:
    return domain.picture(int(random.integers(len(domain))))
