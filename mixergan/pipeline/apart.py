"""Cuts a group of overlapping subjects apart. Painted together, they would merge into one body."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from mixergan.imaging import Pixels, Shape, resize
from mixergan.pipeline.boxes import Box, patches
from mixergan.pipeline.find import LOGIT_RANGE, Logits, View
from mixergan.pipeline.fit import at_most, stretch
from mixergan.pipeline.paint import frame

PIXELS = 256**2  # in the map on which a group is cut
CLEAR = -2  # below this logit a pixel is on no seam. With less, lone subjects are often cut in two
LEAST_SHARE = 0.06  # of the group's area, that a subject needs to have clear of seams
UNBROKEN = 0.85  # the share of the border between two subjects that has to be seam
MOST_MEMBERS = 6  # each costs a run of the painter
# Makes a blurred edge crisp again, a pixel further out.
OVERLAPPING = np.interp(np.arange(256), (50, 82), (0, 255)).astype(np.uint8)


class Member(NamedTuple):
    """One subject of a group, or a group that is not cut. Its masks span its window."""

    window: Box
    mask: Pixels
    opacity: Pixels


def seams_in(window: Box, views: list[View]) -> Logits:
    """The logits that the views have for that part of the photo."""
    shape = at_most(window.shape, PIXELS)
    logits = np.full(shape, -LOGIT_RANGE, np.float32)
    for view in views:
        if (common := view.window & window).area:
            seams = view.extras["seams"]
            seen = seams[common.on_map(view.window, seams.shape).slices]
            part = logits[common.on_map(window, shape).slices]
            np.maximum(part, cv2.resize(seen, part.shape[::-1]), out=part)
    return logits


def number_members(mask: Pixels, seams: Logits) -> Pixels | None:
    """For each pixel of `seams`, its subject's number. None if no seam parts two of them."""
    inside = resize(mask, (seams.shape[0], seams.shape[1])) > 127
    # A core is a connected part of the group that has no seam in it.
    numbers, cores = patches(255 * (inside & (seams < CLEAR)).astype(np.uint8))
    areas = np.array([area for _, area in cores])
    large = [n + 1 for n in np.argsort(-areas) if areas[n] > LEAST_SHARE * inside.sum()]
    if len(large) < 2:
        return None
    owners = np.zeros(seams.shape, np.uint8)
    for owner, number in enumerate(large[:MOST_MEMBERS], 1):
        owners[numbers == number] = owner

    # The cores grow like rising water, so they meet where a seam is surest.
    for level in range(CLEAR, LOGIT_RANGE + 1):
        grow(owners, into=inside & (seams <= level))
    is_cut = False
    for first, second in combinations(range(1, owners.max() + 1), 2):
        near_first = cv2.dilate(cv2.compare(owners, first, cv2.CMP_EQ), None) > 0
        if not (border := seams[near_first & (owners == second)]).size:
            continue
        if np.mean(border > 0) < UNBROKEN:
            owners[owners == first] = second
        else:
            is_cut = True
    # Parts that do not touch may be one subject behind a post, which has to get one coat.
    if not is_cut:
        return None
    grow(owners, into=np.ones_like(inside))
    return owners


def grow(owners: Pixels, *, into: np.ndarray) -> None:
    """Gives each free pixel that can be reached to the owner that reaches it first."""
    while (reached := cv2.dilate(owners, None) * (into & (owners == 0))).any():
        owners += reached


def members(owners: Pixels, group: Member, working: Shape) -> Iterator[Member]:
    """Their opacities overlap a little, so that no line of the old coat is left between them."""
    shape = group.opacity.shape[0], group.opacity.shape[1]
    mask = stretch(group.mask, shape)
    for number in np.unique(owners).tolist():
        soft = cv2.GaussianBlur(cv2.compare(owners, number, cv2.CMP_EQ), (0, 0), 1.5)
        share = cv2.LUT(stretch(soft, shape), OVERLAPPING)
        left, top, width, height = cv2.boundingRect(own := cv2.min(mask, share))
        if not width:  # a sliver, which its neighbours' overlap covers
            continue
        body = Box(left, top, left + width, top + height).placed(shape, group.window)
        part = frame(body, group.window, working).on_map(group.window, shape)
        opacity = cv2.min(group.opacity[part.slices], share[part.slices])
        yield Member(part.placed(shape, group.window), own[part.slices], opacity)


def cut_apart(group: Member, views: list[View], working: Shape) -> list[Member]:
    """The group stays whole if the finder sees no seams in it, or does not look for them."""
    if "seams" not in views[0].extras:
        return [group]
    owners = number_members(group.mask, seams_in(group.window, views))
    return [group] if owners is None else list(members(owners, group, working))
