"""Labels the eyes and muzzles of a folder's animals, for the finder to learn from."""

import math
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
import torch

from mixergan.imaging import Pixels, resize
from mixergan.nn.layers import standardise
from mixergan.pipeline.boxes import Box, patches
from mixergan.training.backbones import DINO, pretrained, to_tensor
from mixergan.training.data.crops import Subjects
from mixergan.training.data.domain import Domain
from mixergan.training.data.labels import SUBJECT, UNSURE
from mixergan.training.data.outliner import Floats
from mixergan.training.monitor import progress

EYE, MUZZLE = 1, 3  # planes of these labels. SUBJECT and UNSURE are the other two

PROBE = Path(__file__).with_suffix(".txt")
LEAST_SIDE = 100  # of a square with an animal's area, in pixels. A smaller one's eyes do not show
MOST_CANDIDATES = 4  # of each part, in one animal or group
FAR, NEAR = 22, 12  # DINOv2's patches a side, in a look at an animal and in one at a candidate
NEAR_SPAN = 6  # the second look spans at least this many patches of the first
SURVEYED, LEAST_SHARE = 24, 0.3  # a subject has eyes if this share of so many pictures shows one

# The probe's scores for eyes: 1 is an eye's, and 0 a coat's.
EYE_CANDIDATE, EYE_SURE = 0.42, 0.68
EYE_EDGE = 0.7  # an eye ends where the score has fallen to this share of its peak
MUZZLE_CANDIDATE, MUZZLE_EDGE, MUZZLE_SURE = -1.5, -0.5, 1.0  # logits


class FaceProbe:
    """A linear probe on DINOv2's patch tokens."""

    def __init__(self, device: torch.device) -> None:
        self.dino, self.device = pretrained(DINO, dynamic_img_size=True).to(device), device
        self.weights = np.loadtxt(PROBE, np.float32)

    def scores(self, picture: Pixels, side: int) -> tuple[Floats, Floats]:
        """Each pixel's for eyes and for muzzles, from a grid of about `side` x `side` patches."""
        height, width = picture.shape[:2]
        rows, columns = (math.ceil(side * n / math.sqrt(height * width)) for n in (height, width))
        shown = to_tensor([resize(picture, (14 * rows, 14 * columns))]).to(self.device)
        tokens = self.dino.forward_features(standardise(shown))[0, 1:].cpu().numpy()
        grid = (tokens @ self.weights[:-1] + self.weights[-1]).reshape(rows, columns, 2)
        return cv2.split(cv2.resize(grid, (width, height), interpolation=cv2.INTER_CUBIC))

    def mark(self, picture: Pixels, animal: Box, *, labels: Pixels) -> None:
        """Most eyes and muzzles are about a patch wide, so each candidate gets a closer look."""
        window = animal.with_margin(0.05, 0, Box.whole(picture.shape))
        patch = math.ceil(math.sqrt(window.area) / FAR)
        far = np.full((2, *picture.shape[:2]), -np.inf, np.float32)
        far[:, *window.slices] = self.scores(picture[window.slices], FAR)
        far[:, cv2.dilate(labels[..., SUBJECT], None, iterations=patch // 3) == 0] = -np.inf
        self.mark_eyes(picture, far[0], patch, labels=labels)
        self.mark_muzzles(picture, far[1], patch, labels=labels)

    def mark_eyes(self, picture: Pixels, far: Floats, patch: int, *, labels: Pixels) -> None:
        bounds = Box.whole(picture.shape)
        for _ in range(MOST_CANDIDATES):
            _, first, _, (x, y) = cv2.minMaxLoc(far)
            if first < EYE_CANDIDATE:
                break
            spot = Box(x, y, x + 1, y + 1)
            around = spot.resized(3 * patch, 3 * patch, bounds)
            closer = spot.resized(NEAR_SPAN * patch, NEAR_SPAN * patch, bounds)
            near = self.scores(picture[closer.slices], NEAR)[0][around.within(closer).slices]
            far[around.slices] = 0
            if (first + near.max()) / 2 > EYE_SURE and near.max() > EYE_CANDIDATE:
                labels[around.slices][near > EYE_EDGE * near.max(), EYE] = 255
            else:
                labels[around.slices][..., UNSURE] = 255

    def mark_muzzles(self, picture: Pixels, far: Floats, patch: int, *, labels: Pixels) -> None:
        bounds = Box.whole(picture.shape)
        found = patches(cv2.compare(far, MUZZLE_CANDIDATE, cv2.CMP_GT))[1]
        for box, _ in sorted(found, key=lambda place: -place[1])[:MOST_CANDIDATES]:
            side = max(NEAR_SPAN * patch, 3 * max(box.shape))
            closer = box.resized(side, side, bounds)
            around = box.resized(side / 2, side / 2, bounds) & closer
            near = self.scores(picture[closer.slices], NEAR)[1][around.within(closer).slices]
            plane = MUZZLE if near.max() > MUZZLE_SURE else UNSURE
            labels[around.slices][near > MUZZLE_EDGE, plane] = 255


def label_faces(domain: Domain, device: torch.device) -> Domain:
    """The same pictures with other labels: the animals that were searched, and their parts."""
    subjects, faces = Subjects(domain), Domain(domain.name, domain.entries, labelling="faces")
    missing = [
        (index, box)
        for (index, box), side in zip(subjects.places, subjects.sizes, strict=True)
        if side >= LEAST_SIDE and not faces.has_labels(index)
    ]
    if not missing:
        return faces
    by_picture = [(index, list(places)) for index, places in groupby(missing, lambda p: p[0])]
    probe = FaceProbe(device)
    for index, places in progress(by_picture, f"Finding faces in {domain.name}"):
        picture = domain.picture(index)
        labels = np.zeros((*picture.shape[:2], 4), np.uint8)
        for _, box in places:
            labels[box.slices][..., SUBJECT] = domain.labels(index)[box.slices][..., SUBJECT]
            probe.mark(picture, box, labels=labels)
        faces.save_labels(index, labels)
    return faces


def has_eyes(domain: Domain, device: torch.device) -> bool:
    """Whether the folder's subject is an animal, to judge by its largest pictures."""
    faces = label_faces(domain.training_part().largest(SURVEYED), device)
    showing = sum(
        faces.has_labels(n) and faces.labels(n)[..., EYE].any() for n in range(len(faces))
    )
    return bool(showing >= LEAST_SHARE * len(faces))
