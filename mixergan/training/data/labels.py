"""Turns the boxes of a picture's subjects and people into its planes of labels."""

import hashlib
from collections.abc import Iterable
from functools import partial

import cv2
import numpy as np

from mixergan.imaging import Pixels, Shape
from mixergan.pipeline.boxes import Box, patches
from mixergan.training.data.outliner import FULL_SIZE, SIZE, Floats, Outliner

SUBJECT, PERSON, UNSURE, SEAM = range(4)  # the planes, each 0 or 255. A domain keeps three
MOST_OUTLINED = 16  # in one picture, largest first
PINHOLE = 0.002  # of the window: SAM leaves gaps this small in plain fur
DOUBT = -2.5  # SAM only just leaves out a pixel whose logit is between this and 0
SEAM_MAP = 256, 256  # the size at which the finder sees a group, and so at which seams are drawn
MOST_DOUBTED = 0.1  # as a share of the outlined area. With more, SAM looks again at its full size


def floats(numbers: tuple[int, ...]) -> Floats:
    return np.array(numbers, np.float32)


def to_box(shares: Floats, shape: Shape) -> Box:
    corners = shares.reshape(2, 2) * floats(shape[::-1])
    return Box(*map(int, np.floor(corners[0])), *map(int, np.ceil(corners[1])))


def window_around(boxes: Floats, shape: Shape) -> Box:
    """SAM's outlines are coarse, so it looks no further than the subjects' surroundings."""
    low, high = boxes[:, :2].min(0), boxes[:, 2:].max(0)
    margin = 0.12 * (high - low).max() + 0.02
    return to_box(np.concatenate([low - margin, high + margin]).clip(0, 1), shape)


def to_mask(logits: Floats, shape: Shape) -> Pixels:
    """The union of some outlines."""
    smooth = cv2.GaussianBlur(logits.max(0), (0, 0), 0.5)
    numbers, gaps = patches(255 * (smooth <= 0).astype(np.uint8))
    is_pinhole = np.array([False, *(area < PINHOLE * smooth.size for _, area in gaps)])
    # A gap that SAM is sure of is real, such as the one between two legs.
    smooth[is_pinhole[numbers] & (smooth > -2)] = 1
    return 255 * (cv2.resize(smooth, shape[::-1], interpolation=cv2.INTER_CUBIC) > 0).view(np.uint8)


def seams_between(masks: Iterable[np.ndarray]) -> Pixels:
    """A band about 4 pixels wide, wherever two of them touch."""
    near = sum(cv2.dilate(mask.view(np.uint8), np.ones((5, 5))) for mask in masks)
    return cv2.compare(near, 1, cv2.CMP_GT)


def to_seams(logits: Floats, shape: Shape) -> Pixels:
    """Between some outlines. A pixel that several claim goes to the surest."""
    smooth = np.stack([cv2.resize(cv2.GaussianBlur(x, (0, 0), 0.8), SEAM_MAP) for x in logits])
    owners = np.where(smooth.max(0) > 0, smooth.argmax(0), -1)
    return cv2.resize(seams_between(owners == n for n in range(len(logits))), shape[::-1])


def is_doubtful(logits: Floats) -> bool:
    """Such an outline often lacks a head or a leg, or takes in a wall."""
    union = cv2.GaussianBlur(logits.max(0), (0, 0), 1)
    # Opening takes away the thin band of doubt that runs along every outline.
    doubted = cv2.morphologyEx(cv2.inRange(union, DOUBT, 0), cv2.MORPH_OPEN, np.ones((4, 4)))
    return bool(np.count_nonzero(doubted) > MOST_DOUBTED * np.count_nonzero(union > 0))


def draw_labels(
    outliner: Outliner, name: str, picture: Pixels, subjects: Floats, people: Floats, unsure: Floats
) -> Pixels:
    """People are cut out of subjects. What may be a subject, but has no outline, is unsure."""
    shape = picture.shape[0], picture.shape[1]
    labels = np.zeros((*shape, 4), np.uint8)
    for box in unsure:
        labels[..., UNSURE][to_box(box, shape).slices] = 255
    boxes = np.concatenate([subjects, people])
    if not len(boxes):
        return labels

    window = window_around(subjects if len(subjects) else people, shape)
    corners = boxes.reshape(-1, 2, 2) * floats(shape[::-1]) - floats(window[:2])
    local = (corners / floats(window.shape[::-1])).clip(0, 1).reshape(-1, 4)
    areas = (local[:, 2:] - local[:, :2]).prod(1)
    is_subject = np.arange(len(boxes)) < len(subjects)
    by_size = [n for n in np.argsort(-areas, kind="stable") if is_subject[n] or areas[n] > 1e-3]
    chosen = np.array(by_size[:MOST_OUTLINED], int)
    for index in by_size[MOST_OUTLINED:]:
        labels[..., UNSURE][to_box(boxes[index], shape).slices] = 255
    if not len(chosen):
        return labels

    prompt = hashlib.sha256(boxes[chosen].tobytes() + repr(window).encode()).hexdigest()[:12]
    outline = partial(outliner.outline, f"{name}-{prompt}", picture, window, local[chosen])
    logits = outline(SIZE)
    if is_subject[chosen].any() and is_doubtful(logits[is_subject[chosen]]):
        logits = outline(FULL_SIZE)
    for plane, members in ((SUBJECT, is_subject[chosen]), (PERSON, ~is_subject[chosen])):
        if members.any():
            labels[..., plane][window.slices] = to_mask(logits[members], window.shape)
    if is_subject[chosen].sum() > 1:
        labels[..., SEAM][window.slices] = to_seams(logits[is_subject[chosen]], window.shape)
    labels[..., SUBJECT] &= ~labels[..., PERSON]
    labels[..., UNSURE] &= ~(labels[..., SUBJECT] | labels[..., PERSON])
    return labels
