"""Puts fences, shadows and other things beside and in front of a subject, as real photos have them.

Training pictures mostly show a subject in the open. A finder that has seen only those takes what
touches the subject for a part of it, and misses a part that is cut off from the rest.
"""

import math

import cv2
import numpy as np

from mixergan.imaging import Pixels, Shape


def add_clutter(scene: Pixels, texture: Pixels, random: np.random.Generator) -> None:
    """A scene's planes are RGB, the subject's mask and other labels.

    The clutter is cut out of `texture`, a scene of the same size with nothing labelled.
    """
    subject = scene[..., 3]
    places = np.argwhere(subject > 127)
    size = math.sqrt(len(places)) or len(scene) / 3
    centre = random.choice(places) if len(places) else random.uniform(0, subject.shape)
    is_fence = random.random() < 0.5
    shape = scene.shape[0], scene.shape[1]
    drawn = (fence if is_fence else lump)(shape, centre[::-1], size, random)
    opacity = cv2.GaussianBlur(drawn, (0, 0), 0.6)[..., None] / np.float32(255)
    if not is_fence and random.random() < 0.6:  # then it is behind the subject
        opacity *= ~subject[..., None] / np.float32(255)
    scene[:] = scene + opacity * (texture - scene.astype(np.float32))


def add_shade(scene: Pixels, random: np.random.Generator) -> None:
    """Darkens about half of the scene in patches: broad shadows, or the dapples under a tree."""
    cells = int(random.integers(3, 24))
    noise = random.normal(size=(cells, cells)).astype(np.float32)
    noise = cv2.resize(noise, scene.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    shade = (random.uniform(2, 8) * noise).clip(0, 1)[..., None]
    scene[..., :3] = scene[..., :3] * (1 - random.uniform(0.4, 0.8) * shade)


def fence(shape: Shape, centre: np.ndarray, size: float, random: np.random.Generator) -> Pixels:
    """A few parallel rails or posts, the first through `centre`."""
    mask = np.zeros(shape, np.uint8)
    angle = random.normal(0, 0.2) + (math.pi / 2 if random.random() < 0.35 else 0)
    along = np.array([math.cos(angle), math.sin(angle)])
    count = int(random.integers(1, 4))
    thickness = max(2, round(size * random.uniform(0.04, 0.3) / count))
    gap = along[::-1] * (-1, 1) * (thickness + size * random.uniform(0.2, 0.5))
    for rail in range(count):
        ends = (centre + rail * gap + way * sum(shape) * along for way in (-1, 1))
        start, end = (point.astype(int).tolist() for point in ends)
        cv2.line(mask, start, end, 255, thickness, cv2.LINE_AA)
    return mask


def lump(shape: Shape, centre: np.ndarray, size: float, random: np.random.Generator) -> Pixels:
    """An uneven shape near `centre`, like a bag or a bush."""
    angles = np.sort(random.uniform(0, 2 * math.pi, random.integers(6, 24)))
    radii = size * random.uniform(0.15, 0.5, 2) * random.uniform(0.8, 1.2, (len(angles), 1))
    corners = radii * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    corners += centre + random.normal(0, 0.3 * size, 2)
    return cv2.fillPoly(np.zeros(shape, np.uint8), [corners.astype(np.int32)], 255, cv2.LINE_AA)
