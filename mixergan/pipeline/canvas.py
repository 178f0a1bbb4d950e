"""The grain that a painting style's painter is shown on top of the photo.

Convolutions can only repeat themselves on a clear sky. Grain lets them vary their brush strokes.
"""

import cv2
import numpy as np

from mixergan.imaging import Pixels

CELL = 3  # the painter's pixels
DEVIATION = 5  # in 0 to 255


def with_grain(pixels: Pixels, random: np.random.Generator) -> Pixels:
    height, width = pixels.shape[:2]
    cells = DEVIATION * random.standard_normal((height // CELL + 1, width // CELL + 1), np.float32)
    grain = cv2.resize(cells, (width, height), interpolation=cv2.INTER_CUBIC).round()
    return cv2.add(pixels, cv2.merge([grain.astype(np.int16)] * 3), dtype=cv2.CV_8U)
