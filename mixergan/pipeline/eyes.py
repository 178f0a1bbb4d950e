"""Gives a painted animal its own eyes back. The painter is too small to tell where they are."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from mixergan.imaging import Pixels
from mixergan.pipeline.boxes import Box, patches
from mixergan.pipeline.find import Logits, View, look
from mixergan.pipeline.network import Network

CANDIDATE, SURE = -3, 0.5  # the logits that earn a closer look, and that make an eye
ZOOM = 2.5  # of the closer look
LARGE = 16  # an eye that covers this many pixels of the finder's output needs no closer look
MOST_LOOKS = 3

# The ranges of logits over which the photo fades in. AROUND, which reaches further from the eye, is
# for pixels that are darker than the paint, and WITHIN for the rest.
AROUND, WITHIN = (-5, -0.5), (-1, 3)
SHADE = 0.45  # how much darker the socket is than the coat. Without one the eye looks stuck on
OWN_COLOUR = 0.4  # the share of the eye's colour that is the photo's, and not the new coat's


class Eye(NamedTuple):
    window: Box
    logits: Logits  # span the window, at a size of their own

    @property
    def is_large(self) -> bool:
        return int(np.count_nonzero(self.logits > SURE)) >= LARGE


def eyes_in(view: View, bar: float) -> list[Eye]:
    """Those on a subject that reach the bar, the surest first."""
    if view.eyes is None:
        return []
    is_subject = cv2.dilate(cv2.compare(view.outline, 0, cv2.CMP_GT), None)
    eyes = []
    for box, _ in patches(cv2.compare(view.eyes, bar, cv2.CMP_GT) & is_subject)[1]:
        height, width = (2 * side + 6 for side in box.shape)  # with its socket
        box = box.resized(height, width, Box.whole(view.eyes.shape))
        eyes.append(Eye(box.placed(view.eyes.shape, view.window), view.eyes[box.slices]))
    return sorted(eyes, key=lambda eye: -eye.logits.max())


def find_eyes(finder: Network, pixels: Pixels, views: list[View]) -> list[Eye]:
    """In a view of a whole animal an eye is a dot, so it gets a closer look."""
    closer: list[View] = []

    def is_seen(eye: Eye) -> bool:
        return not eye.is_large and any(v.window & eye.window == eye.window for v in closer)

    for view in views:
        side = math.sqrt(view.window.area) / ZOOM
        if 2 * side < finder.shapes[0][0]:  # the photo has too few pixels to show more
            continue
        for eye in eyes_in(view, CANDIDATE):
            if not (eye.is_large or is_seen(eye) or len(closer) == MOST_LOOKS):
                window = eye.window.resized(side, side, Box.whole(pixels.shape))
                closer.append(look(finder, pixels, window))
    far = [eye for view in views for eye in eyes_in(view, SURE) if not is_seen(eye)]
    return far + [eye for view in closer for eye in eyes_in(view, SURE)]


def put_back(eye: Eye, photo: Pixels, *, onto: Pixels) -> None:
    """Lays the photo's eye over the paint, with the hair around it in the new coat's colour."""
    place, shape = eye.window & Box.whole(onto.shape), eye.window.shape
    seen = place.within(eye.window).slices
    logits = cv2.resize(eye.logits, shape[::-1], interpolation=cv2.INTER_CUBIC)[seen][..., None]
    socket = np.outer(*map(np.hanning, shape))[seen][..., None]  # 1 in the middle, 0 at the border
    around, within = (np.interp(logits, span, (0, 1)) for span in (AROUND, WITHIN))

    old, paint = (x[place.slices] / np.float32(255) for x in (photo, onto))
    grey, coat = old.mean(2, keepdims=True), paint.mean((0, 1)) + 0.02
    tinted = grey * (coat / coat.mean()) ** (1 - grey)  # glints and lashes stay white
    old = tinted + OWN_COLOUR * within * (old - tinted)

    # If the photo could also lighten the paint around the eye, the old coat would show as a ring.
    share = np.where(grey < paint.mean(2, keepdims=True), around, within)
    result = (paint + share * np.minimum(3 * socket, 1) * (old - paint)) * (1 - SHADE * socket)
    onto[place.slices] = (255 * result).round().clip(0, 255)
