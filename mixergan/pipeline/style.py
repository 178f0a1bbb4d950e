"""Paints a photo in a painter's style. The brush strokes replace its fine detail.

Strokes have a fixed size in the network's pixels, so a large photo is painted at a larger size.
"""

import cv2
import numpy as np

from mixergan.imaging import Pixels, resize
from mixergan.pipeline.fit import Fit, shrink
from mixergan.pipeline.network import Network
from mixergan.runtime import Inference

LARGER = 2  # times the trained size, for a large photo
CELL = 3  # of the noise, in the network's pixels
DEVIATION = 5  # of the noise, in 0 to 255


def with_noise(pixels: Pixels, seed: int | np.random.Generator = 0) -> Pixels:
    """Convolutions can only repeat themselves on a clear sky. Noise lets them vary the strokes.

    Serving uses the default seed, so that a photo always gives the same painting.
    """
    random, (height, width) = np.random.default_rng(seed), pixels.shape[:2]
    cells = DEVIATION * random.standard_normal((height // CELL + 1, width // CELL + 1), np.float32)
    noise = cv2.resize(cells, (width, height), interpolation=cv2.INTER_CUBIC).round()
    return cv2.add(pixels, cv2.merge([noise.astype(np.int16)] * 3), dtype=cv2.CV_8U)


def repaint(painter: Network, photo: Pixels) -> Inference:
    """The painting, at the photo's size."""
    shape = photo.shape[0], photo.shape[1]
    fit = Fit.nearest(shape, painter.shapes)
    shown = with_noise(shrink(photo, fit.content))
    painted, batch_size = painter.run(fit.pad(shown))
    return Inference(resize(fit.crop(painted), shape), batch_size)
