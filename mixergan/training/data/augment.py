"""Random changes to training crops. A crop's planes are RGB, and then its mask."""

import cv2
import numpy as np
import torch
from torch import Tensor

from mixergan.imaging import Pixels


def recolour(crop: Pixels, random: np.random.Generator) -> None:
    """Turns the subject pale or dark, keeping its shading. Such coats are rare, and the hardest."""
    mask = cv2.GaussianBlur(crop[..., 3], (0, 0), 0.8)[..., None] / np.float32(255)
    colour = crop[..., :3] / np.float32(255)
    grey = colour.mean(2, keepdims=True)
    level = (grey * mask).sum() / (mask.sum() + 1)
    if random.random() < 0.6:
        tone = random.uniform(0.55, 0.9) + random.uniform(0.4, 0.9) * (grey - level)
    else:
        tone = grey * random.uniform(0.08, 0.25) / max(level, 0.2)
    tint = np.exp(random.normal(0, 0.025, 3) + random.normal(0.02, 0.04) * np.array([1, 0, -1]))
    new = tone * tint.astype(np.float32) + random.uniform(0, 0.2) * (colour - grey)
    crop[..., :3] = (255 * (colour + np.minimum(1.5 * mask, 1) * (new - colour))).clip(0, 255)


def piebald(crop: Pixels, random: np.random.Generator) -> None:
    """Gives the subject large patches, or small spots, of another coat."""
    subject, other = crop[..., 3], crop.copy()
    recolour(other, random)
    is_spotted = random.random() < 0.4
    span = np.sqrt(np.count_nonzero(subject))
    cell = max(2, span * random.uniform(0.7, 1.4) * (0.03 if is_spotted else 0.25))
    noise = np.zeros(subject.shape)
    for size, weight in ((cell, 1), (max(2, cell / 4), 0.25)):  # the finer frays the edges
        coarse = random.normal(0, weight, [int(side / size) + 2 for side in subject.shape])
        noise += cv2.resize(coarse, subject.shape[::-1], interpolation=cv2.INTER_CUBIC)
    kept = (8 * (noise - (0.6 if is_spotted else 0))).clip(0, 1)[..., None]
    crop[..., :3] = other[..., :3] + kept * (crop[..., :3] - other[..., :3].astype(float))


def tinted(picture: Pixels, random: np.random.Generator) -> Pixels:
    """In the light of another hour: from a warm evening's to the deep blue of dusk."""
    coolness, darkness = random.uniform(-0.15, 0.45), random.uniform(0, 0.35)
    factors = np.exp(coolness * np.array([-1.1, -0.8, 0.3]) - darkness + random.normal(0, 0.04, 3))
    return cv2.transform(picture, np.diag(factors))


def sharpen(crop: Pixels, random: np.random.Generator) -> None:
    """Half of the time. Crops of small pictures are soft, and those of real photos are crisp."""
    if (amount := random.uniform(-1, 1)) > 0:
        colour = np.ascontiguousarray(crop[..., :3])
        crop[..., :3] = cv2.addWeighted(colour, 1 + amount, cv2.blur(colour, (3, 3)), -amount, 0)


def light(count: int, random: np.random.Generator) -> Tensor:
    """Factors for each channel that change exposure and white balance, as [count, 3, 1, 1]."""
    exposure = random.normal(-0.08, 0.16, (count, 1)).clip(-0.6, 0.12)
    warmth = random.normal(0.01, 0.06, (count, 1)) * np.array([1, 0, -1])
    factors = np.exp(exposure + warmth + random.normal(0, 0.015, (count, 3)))
    return torch.from_numpy(factors).float()[..., None, None]


def windows(masks: list[Pixels], size: int, random: np.random.Generator) -> Tensor:
    """For each mask, the left, top and side of a square on its white part.

    Most have the side `size`, and show texture as it is. The rest are wider, and show its layout.
    """
    chosen = []
    for mask in masks:
        side = (
            size if random.random() < 0.6 else random.integers(size, max(size, min(mask.shape)) + 1)
        )
        odds = mask[::8, ::8] + 1e-3
        cells = random.choice(odds.size, 2, p=(odds / odds.sum()).ravel())
        centre = 8 * np.mean(np.unravel_index(cells, odds.shape), axis=1) + random.uniform(0, 8, 2)
        top, left = (centre - side / 2).clip(0, np.maximum(np.array(mask.shape) - side, 0)).round()
        chosen.append([left, top, side])
    return torch.tensor(chosen).float()
