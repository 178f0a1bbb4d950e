"""Random crops around labelled subjects, framed as the pipeline frames them when it serves."""

import math

import cv2
import numpy as np

from mixergan.errors import TrainingError
from mixergan.imaging import Pixels, Shape, resize
from mixergan.pipeline.boxes import Box, patches
from mixergan.pipeline.paint import frame, painter_input
from mixergan.training.data.batches import mirrored
from mixergan.training.data.domain import Domain
from mixergan.training.data.labels import SUBJECT

LEAST_AREA = 150  # in pixels, of a subject worth learning from


class Subjects:
    """Where one plane of a domain's labels is set. Each place is a subject or a touching group."""

    def __init__(self, domain: Domain, plane: int = SUBJECT) -> None:
        self.domain, self.plane = domain, plane
        known = {
            entry: patches(np.ascontiguousarray(domain.labels(index)[..., plane]))[1]
            for entry, index in {entry: n for n, entry in enumerate(domain.entries)}.items()
            if domain.has_labels(index)
        }
        found = [
            (index, box, area, area / sum(other for _, other in known[entry]))
            for index, entry in enumerate(domain.entries)
            for box, area in known.get(entry, [])
            if area >= LEAST_AREA
        ]
        self.places = [(index, box) for index, box, _, _ in found]
        self.sizes = np.sqrt([area for _, _, area, _ in found])
        self.shares = np.array([share for *_, share in found])  # of its picture's subjects

    def __len__(self) -> int:
        return len(self.places)

    def required(self) -> "Subjects":
        if not self:
            raise TrainingError(
                f"No subject was found in {self.domain.name}. If the whole picture is what should "
                "change, train with --scope whole."
            )
        return self

    def choose(self, random: np.random.Generator, good_size: float) -> tuple[int, Box]:
        """A picture and a place in it. Subjects smaller than `good_size` are chosen less often."""
        odds = self.shares * np.minimum(self.sizes / good_size, 1) ** 1.5
        return self.places[random.choice(len(self), p=odds / odds.sum())]

    def crop(
        self,
        shape: Shape,
        random: np.random.Generator,
        *,
        fill: tuple[float, float],
        most_enlarged: float,
        good_size: float,
    ) -> Pixels:
        """A picture and its labels as six planes. The subject spans a share `fill` of the crop."""
        index, box = self.choose(random, good_size)
        picture, labels = self.domain.picture(index), self.domain.labels(index)
        ratio = shape[1] / shape[0] * math.exp(random.uniform(-0.25, 0.25))
        height = max(box.shape[0], box.shape[1] / ratio) / log_uniform(random, *fill)
        height = max(height, shape[0] / most_enlarged)
        height = min(height, picture.shape[0] * 1.15, picture.shape[1] / ratio * 1.15)
        # Off centre, by as much as keeps the subject in view or the view on the subject.
        slack = np.abs(np.array([height * ratio, height]) - box.shape[::-1])
        across, down = (slack * random.uniform(-0.5, 0.5, 2)).astype(int).tolist()
        moved = Box(box.left + across, box.top + down, box.right + across, box.bottom + down)
        window = moved.resized(height, height * ratio, Box.whole(picture.shape)).slices
        return mirrored(with_labels(picture[window], labels[window], shape), random)


def painter_inputs(domain: Domain, count: int, size: int, *, masked: bool) -> list[Pixels]:
    """Squares of the first pictures, as the painter is served them, for measuring it on."""
    domain, shape = domain.first(count), (size, size)
    if not masked:
        return [resize(picture, shape) for picture in domain]
    inputs = []
    for index, box in dict(sorted(Subjects(domain).places, key=lambda p: p[1].area)).items():
        picture, mask = domain.picture(index), domain.labels(index)[..., SUBJECT]
        window = frame(box, Box.whole(mask.shape), shape).slices
        inputs.append(painter_input(resize(picture[window], shape), mask[window]))
    return inputs[::-1]


def colours(inputs: list[Pixels]) -> list[Pixels]:
    """Without their masks."""
    return [np.ascontiguousarray(planes[..., :3]) for planes in inputs]


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def with_labels(picture: Pixels, labels: Pixels, shape: Shape) -> Pixels:
    return cv2.merge([resize(picture, shape), cv2.resize(labels, shape[::-1])])
