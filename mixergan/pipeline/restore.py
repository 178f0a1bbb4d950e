"""Gives a painted animal its own eyes and muzzle back."""

import math

import cv2
import numpy as np

from mixergan.imaging import Pixels
from mixergan.pipeline.blend import lay_over
from mixergan.pipeline.boxes import Box
from mixergan.pipeline.faces import Part
from mixergan.pipeline.fit import stretch

# The ranges of logits over which the photo fades in. AROUND, which reaches further from the eye, is
# for pixels that are darker than the paint, and WITHIN for the rest.
AROUND, WITHIN = (-5, -0.5), (-1, 3)
SHADE = 0.45  # how much darker the socket is than the coat. Without one the eye looks stuck on
OWN_COLOUR = 0.4  # the share of the eye's colour that is the photo's, and not the new coat's

MUZZLE_EDGE = (-2.5, 1)  # the range of logits over which a muzzle fades in
SAMPLES = 64  # pixels a side, on which its brightness and the coat's are measured
# A muzzle's mean brightness, of 255, is DARKEST plus SHADOW times that of the coat's darker hairs.
DARKEST, SHADOW = 25, 0.4
MOST_GAIN = 1.3  # a dark muzzle is brightened by no more


def put_back_eye(eye: Part, photo: Pixels, *, onto: Pixels) -> None:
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


def put_back_muzzle(muzzle: Part, photo: Pixels, *, is_patterned: bool, onto: Pixels) -> None:
    """Lays the photo's muzzle over the paint, nearly grey and as dark as the new coat's shadows.

    With `is_patterned`, the photo's animal has stripes, and those are not copied.
    """
    place = muzzle.window & Box.whole(onto.shape)
    opacity = np.interp(muzzle.logits, MUZZLE_EDGE, (0, 255)).astype(np.uint8)
    opacity = stretch(opacity, muzzle.window.shape)[place.within(muzzle.window).slices]
    grey, paint = cv2.cvtColor(photo[place.slices], cv2.COLOR_RGB2GRAY), onto[place.slices]

    step = max(place.shape) // SAMPLES + 1
    shares, skin, coat = (pixels[::step, ::step] for pixels in (opacity, grey, paint))
    if shares.max() < 255:  # only its fringe reaches into this subject's window
        return
    colours = muzzle_colours(skin[shares == 255], coat[shares == 255])
    if is_patterned:
        opacity = cv2.multiply(
            opacity, stretch(bare_skin(skin, shares), place.shape), scale=1 / 255
        )
    lay_over(cv2.applyColorMap(grey, colours), opacity, 1, onto=paint)


def bare_skin(grey: Pixels, opacity: Pixels) -> Pixels:
    """A soft mask of what is not near a pale stripe, given the opacity of a dark muzzle."""
    is_pale = grey > 1.6 * np.median(grey[opacity == 255]) + 20
    reach = max(1, 0.07 * math.sqrt(np.count_nonzero(opacity > 127)))
    nearby = cv2.GaussianBlur(is_pale.astype(np.float32), (0, 0), reach)
    return np.interp(nearby, (0.03, 0.3), (255, 0)).astype(np.uint8)


def muzzle_colours(skin: Pixels, coat: Pixels) -> Pixels:
    """A colour for each of the 256 greys, from samples of the muzzle and of the paint on it."""
    level = skin.mean() + 1
    wanted = DARKEST + SHADOW * np.percentile(coat.mean(1), 30)
    gain = min(wanted / level, MOST_GAIN)
    # A pale muzzle loses less contrast than brightness, or it would come out flat.
    greys = gain * level + gain**0.7 * (np.arange(256) - level)
    tint = np.sqrt((coat.mean(0) + 5) / (coat.mean() + 5))
    return np.outer(greys, tint).clip(0, 255).astype(np.uint8)[:, None]
