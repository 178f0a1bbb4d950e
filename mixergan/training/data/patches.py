"""The detail network's training patches: small squares of large subjects, at their own scale."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import nn

from mixergan.imaging import Pixels, resize
from mixergan.pipeline.boxes import Box
from mixergan.pipeline.detail import MOST_ENLARGED, brightness, without_chequer
from mixergan.pipeline.paint import frame, painter_input
from mixergan.training.backbones import to_pixels, to_tensor
from mixergan.training.data.batches import mirrored
from mixergan.training.data.crops import Subjects, log_uniform
from mixergan.training.data.domain import Domain, Folders
from mixergan.training.data.labels import SUBJECT

SIDE = 112
MARGIN = 12  # around a patch that is shrunk and enlarged, so that its border is like its middle
LARGE = 1.3  # times the painter's size, for the longer side of a subject
FEWEST, MOST = 10, 400  # large subjects in each folder
GRAIN = 7.0  # in 0 to 255: fine contrast below this is fur, and above it is the old pattern


class Large(NamedTuple):
    """A subject's surroundings in a cached picture."""

    pixels: Pixels
    mask: Pixels

    def spot(self, side: int, random: np.random.Generator) -> Box:
        """A square whose centre is on the subject."""
        inside = np.argwhere(self.mask[::8, ::8] > 127)
        row, column = 8 * inside[random.integers(len(inside))] + random.integers(8, size=2)
        return Box(column, row, column, row).resized(side, side, Box.whole(self.mask.shape))


def large_subjects(domain: Domain, size: int) -> list[Large]:
    found = []
    for index, box in Subjects(domain).places:
        if max(box.shape) >= LARGE * size:
            picture, mask = domain.picture(index), domain.labels(index)[..., SUBJECT]
            window = frame(box, Box.whole(mask.shape), (size, size)).slices
            if min(mask[window].shape) >= SIDE + 2 * MARGIN and mask[window][::8, ::8].any():
                found.append(Large(picture[window], mask[window]))
    return sorted(found, key=lambda large: -large.mask.size)[:MOST]


def has_large_subjects(folders: Folders, size: int) -> bool:
    return all(len(large_subjects(d.training_part(), size)) >= FEWEST for d in folders[:2])


def choose(subjects: list[Large], random: np.random.Generator) -> int:
    """The larger, the likelier."""
    odds = np.array([subject.mask.size for subject in subjects], float)
    return random.choice(len(subjects), p=odds / odds.sum())


class Patches:
    """The planes of a patch are the network's three inputs, and then the subject's mask."""

    def __init__(self, folders: Folders, painter: nn.Module, size: int) -> None:
        self.sources, self.targets = (large_subjects(domain, size) for domain in folders[:2])
        self.paints = [self.paint(source, painter, size) for source in self.sources]

    @staticmethod
    @torch.no_grad()
    def paint(source: Large, painter: nn.Module, size: int) -> tuple[Pixels, Pixels]:
        """The brightness of the paint and of the photo, at the painter's size."""
        scale = size / np.sqrt(source.mask.size)
        height, width = (16 * max(1, round(side * scale / 16)) for side in source.mask.shape)
        shown = painter_input(resize(source.pixels, (height, width)), source.mask)
        paint = to_pixels(painter(to_tensor([shown])))[0]
        return without_chequer(brightness(paint)), without_chequer(brightness(shown[..., :3]))

    def painted(self, random: np.random.Generator) -> Pixels:
        """What the network will be given when it serves."""
        index = choose(self.sources, random)
        source = self.sources[index]
        spot = source.spot(SIDE, random).slices
        paint, coarse = (resize(plane, source.mask.shape)[spot] for plane in self.paints[index])
        planes = [paint, brightness(source.pixels[spot]), coarse, source.mask[spot]]
        return mirrored(np.dstack(planes), random)

    def blurred(self, random: np.random.Generator) -> Pixels:
        """A real target as if it had been painted. The answer and the real patch come last."""
        side = SIDE + 2 * MARGIN
        target, source = (pool[choose(pool, random)] for pool in (self.targets, self.sources))
        spot = target.spot(side, random).slices
        real, mask = brightness(target.pixels[spot]).astype(np.float32), target.mask[spot]
        old_coat = brightness(source.pixels[source.spot(side, random).slices]).astype(np.float32)

        # The photo has the old coat, but for some places that the painter is taken to have kept.
        noise = cv2.resize(random.normal(size=(5, 5)).astype(np.float32), (side, side))
        replaced = cv2.GaussianBlur(mask, (0, 0), 0.8) / np.float32(255)
        kept = (8 * (noise - 0.8)).clip(0, 1)
        relit = random.uniform(0.6, 1.1) * (real - real.mean()) + old_coat.mean()
        photo = real + replaced * (old_coat + kept * (relit - old_coat) - real)

        small = (round(side / log_uniform(random, 1.6, 1.2 * MOST_ENLARGED)),) * 2

        def coarse(plane: np.ndarray, blur: float = 0.1, noise: float = 0) -> np.ndarray:
            shrunk = cv2.GaussianBlur(resize(plane, small), (3, 3), blur)
            shrunk += random.normal(0, noise, small)
            return resize(without_chequer(shrunk), (side, side))

        grain = old_coat - coarse(old_coat)
        is_fur = np.exp(-cv2.GaussianBlur(grain**2, (0, 0), 2.5) / (2 * GRAIN**2))
        answer = real + replaced * (1 - kept) * is_fur * grain
        paint = coarse(real, random.uniform(0.1, 0.8), random.uniform(0, 3))
        planes = np.dstack([paint, photo, coarse(photo), mask, answer, real])
        inner = planes[MARGIN:-MARGIN, MARGIN:-MARGIN].round().clip(0, 255).astype(np.uint8)
        return mirrored(inner, random)
