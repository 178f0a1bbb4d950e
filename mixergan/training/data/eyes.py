"""Labels the eyes of a folder's animals, for the finder to learn from."""

import math
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
import torch

from mixergan.imaging import Pixels, resize
from mixergan.nn.layers import standardise
from mixergan.pipeline.boxes import Box
from mixergan.training.backbones import DINO, pretrained, to_tensor
from mixergan.training.data.crops import Subjects
from mixergan.training.data.domain import Domain
from mixergan.training.data.labels import SUBJECT, UNSURE
from mixergan.training.data.outliner import Floats
from mixergan.training.monitor import progress

EYE = 1  # the plane that holds people in a domain's other labels

PROBE = Path(__file__).with_suffix(".txt")
LEAST_SIDE = 100  # of a square with an animal's area, in pixels. A smaller one's eyes do not show
MOST_CANDIDATES = 4  # in one animal or group
FAR, NEAR = 22, 12  # DINOv2's patches a side, in a look at an animal and in one at a candidate
NEAR_SPAN = 6  # the second look spans this many patches of the first
# The probe's scores: 1 is an eye's, and 0 a coat's.
CANDIDATE, SURE = 0.42, 0.68
SURVEYED, LEAST_SHARE = 24, 0.3  # a subject has eyes if this share of so many pictures shows one
EDGE = 0.7  # an eye ends where the score has fallen to this share of its peak


class EyeProbe:
    """A linear probe on DINOv2's patch tokens."""

    def __init__(self, device: torch.device) -> None:
        self.dino, self.device = pretrained(DINO, dynamic_img_size=True).to(device), device
        self.weights = np.loadtxt(PROBE, np.float32)

    def scores(self, picture: Pixels, side: int) -> Floats:
        """For each pixel, from a grid of about `side` x `side` patches."""
        height, width = picture.shape[:2]
        rows, columns = (math.ceil(side * n / math.sqrt(height * width)) for n in (height, width))
        shown = to_tensor([resize(picture, (14 * rows, 14 * columns))]).to(self.device)
        tokens = self.dino.forward_features(standardise(shown))[0, 1:].cpu().numpy()
        grid = (tokens @ self.weights[:-1] + self.weights[-1]).reshape(rows, columns)
        return cv2.resize(grid, (width, height), interpolation=cv2.INTER_CUBIC)

    def mark(self, picture: Pixels, animal: Box, *, labels: Pixels) -> None:
        """Most eyes are smaller than a patch, so each candidate gets a second, closer look."""
        bounds = Box.whole(picture.shape)
        window = animal.with_margin(0.05, 0, bounds)
        patch = math.ceil(math.sqrt(window.area) / FAR)
        far = np.zeros(bounds.shape, np.float32)
        far[window.slices] = self.scores(picture[window.slices], FAR)
        far *= cv2.dilate(labels[..., SUBJECT], None, iterations=patch // 3) > 0

        for _ in range(MOST_CANDIDATES):
            _, first, _, (x, y) = cv2.minMaxLoc(far)
            if first < CANDIDATE:
                break
            spot = Box(x, y, x + 1, y + 1)
            around = spot.resized(3 * patch, 3 * patch, bounds)
            closer = spot.resized(NEAR_SPAN * patch, NEAR_SPAN * patch, bounds)
            near = self.scores(picture[closer.slices], NEAR)[around.within(closer).slices]
            far[around.slices] = 0
            if (first + near.max()) / 2 > SURE and near.max() > CANDIDATE:
                labels[around.slices][near > EDGE * near.max(), EYE] = 255
            else:
                labels[around.slices][..., UNSURE] = 255


def label_eyes(domain: Domain, device: torch.device) -> Domain:
    """The same pictures with other labels: the animals that were searched, and their eyes."""
    subjects, eyes = Subjects(domain), Domain(domain.name, domain.entries, labelling="eyes")
    missing = [
        (index, box)
        for (index, box), side in zip(subjects.places, subjects.sizes, strict=True)
        if side >= LEAST_SIDE and not eyes.has_labels(index)
    ]
    if not missing:
        return eyes
    by_picture = [(index, list(places)) for index, places in groupby(missing, lambda p: p[0])]
    probe = EyeProbe(device)
    for index, places in progress(by_picture, f"Finding eyes in {domain.name}"):
        picture = domain.picture(index)
        labels = np.zeros_like(picture)
        for _, box in places:
            labels[box.slices][..., SUBJECT] = domain.labels(index)[box.slices][..., SUBJECT]
            probe.mark(picture, box, labels=labels)
        eyes.save_labels(index, labels)
    return eyes


def has_eyes(domain: Domain, device: torch.device) -> bool:
    """Whether the folder's subject is an animal, to judge by its largest pictures."""
    eyes = label_eyes(domain.training_part().largest(SURVEYED), device)
    showing = sum(eyes.has_labels(n) and eyes.labels(n)[..., EYE].any() for n in range(len(eyes)))
    return bool(showing >= LEAST_SHARE * len(eyes))
