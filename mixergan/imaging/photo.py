"""A decoded picture."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.uint8]
Shape = tuple[int, int]  # height, width


def resize(pixels: Pixels, shape: Shape) -> Pixels:
    """Averages areas along an axis that shrinks, and is bicubic along one that grows."""
    shrunk = min(shape[0], pixels.shape[0]), min(shape[1], pixels.shape[1])
    for step, method in ((shrunk, cv2.INTER_AREA), (shape, cv2.INTER_CUBIC)):
        if step != pixels.shape[:2]:
            pixels = cv2.resize(pixels, step[::-1], interpolation=method)
    return pixels


@dataclass
class Photo:
    """Upright sRGB pixels, with their opacity if any of them is transparent."""

    pixels: Pixels
    alpha: Pixels | None = None
    format: str | None = None  # Pillow's name for what it was read from
    subsampled: bool = False  # whether its colour was stored at a lower resolution
    lossless: bool = False

    @property
    def shape(self) -> Shape:
        return self.pixels.shape[0], self.pixels.shape[1]

    def flattened(self) -> Pixels:
        """As it looks on white: colours hidden under transparency stay hidden."""
        if self.alpha is None:
            return self.pixels
        ink = cv2.multiply(~self.pixels, cv2.merge([self.alpha] * 3), scale=1 / 255)
        return cv2.bitwise_not(ink, dst=ink)

    def shrink(self, shape: Shape) -> None:
        if self.alpha is None:
            self.pixels = resize(self.pixels, shape)
        elif shape != self.alpha.shape:  # Pillow weights colours by their opacity
            image = self.to_image().resize(shape[::-1], Image.Resampling.HAMMING)
            self.pixels, self.alpha = (
                np.array(image.convert("RGB")),
                np.array(image.getchannel("A")),
            )

    def to_image(self) -> Image.Image:
        image = Image.fromarray(self.pixels)
        if self.alpha is not None:
            image.putalpha(Image.fromarray(self.alpha))
        return image
