"""Carries an edit made at the model's size up to the photo's.

Enlarging the edit alone would leave a halo around the subject and a ghost of the old texture on
it. So in every small neighbourhood the edit is fitted as a linear function of the photo's colour,
and that function is applied to the detail that the model never saw. Across an outline it moves
the edit's edge onto the photo's; on a texture that the model removed it cancels that texture's
fine detail too; and where the edit is zero it leaves the photo exactly as it was.

The full fit is applied at a middle size of under 16 times the model's area. The last step, the
only one whose cost grows with the photo, applies one gain and one offset to each pixel.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from mixergan.imaging.bands import for_each_band
from mixergan.imaging.photo import Pixels, Shape, resize

Planes = NDArray[np.float32]  # [..., height, width]

WINDOW = (5, 5)  # the neighbourhood of the fit, in the model's pixels
NOISE = 10.0**2  # variance in the photo below which the edit does not follow it
SHARPEN = np.array([-0.06, 1.12, -0.06])  # averaging areas is softer than the training pictures


def to_planes(pixels: Pixels) -> Planes:
    return np.array(cv2.split(pixels), np.float32)


def local_mean(planes: Planes) -> Planes:
    flat = planes.reshape(-1, *planes.shape[-2:])
    return np.reshape([cv2.GaussianBlur(plane, WINDOW, 0) for plane in flat], planes.shape)


def enlarge(plane: Planes, shape: Shape, method: int = cv2.INTER_LINEAR) -> Planes:
    return cv2.resize(plane, shape[::-1], interpolation=method)


def local_slopes(colour: Planes, edit: Planes) -> tuple[Planes, Planes]:
    """How each plane varies with colour, [planes, 3, h, w], and how much texture they remove."""
    mean = local_mean(colour)
    variance = local_mean(colour[:, None] * colour) - mean[:, None] * mean
    covariance = local_mean(edit[:, None] * colour) - local_mean(edit)[:, None] * mean
    variance[range(3), range(3)] += NOISE
    fade = np.clip(-covariance.trace() / variance.trace(), 0, 1)

    # The inverse by cofactors: `np.linalg` is ten times slower on this many small matrices.
    after, last = [1, 2, 0], [2, 0, 1]
    below, bottom = variance[after], variance[last]
    cofactors = below[:, after] * bottom[:, last] - below[:, last] * bottom[:, after]
    inverse = cofactors / (variance[0] * cofactors[0]).sum(0)
    return np.einsum("ij...,jk...->ik...", covariance, inverse), fade


class Pyramid:
    """A photo at a middle size, which is its own divided by whole `factors`, and at the model's."""

    def __init__(self, pixels: Pixels, small: Shape, *, sharpen: bool = True) -> None:
        self.factors = np.ones(2, int)
        while (halve := np.array(pixels.shape[:2]) >= 4 * np.array(small)).any():
            fy, fx = np.where(halve, 0.5, 1.0)
            pixels = cv2.resize(pixels, None, fx=fx, fy=fy, interpolation=cv2.INTER_AREA)
            self.factors[halve] *= 2
        self.middle = pixels
        self.small = resize(pixels, small)
        if sharpen and pixels.size > 2 * self.small.size:
            self.small = cv2.sepFilter2D(self.small, -1, SHARPEN, SHARPEN)

    def carry_up(self, translated: Pixels, strength: float, *, onto: Pixels) -> None:
        if onto is self.small and strength == 1:
            onto[:] = translated
        elif onto.size <= translated.size and self.factors.max() == 1:  # there is no finer detail
            shape = onto.shape[0], onto.shape[1]
            after, before = resize(translated, shape), resize(self.small, shape)
            edit = cv2.subtract(after, before, dtype=cv2.CV_16S)
            cv2.addWeighted(onto, 1, edit, strength, 0, dst=onto, dtype=cv2.CV_8U)
        else:
            self._apply(*self._refine(translated, strength), onto)

    def _refine(self, translated: Pixels, strength: float) -> tuple[Pixels, NDArray[np.int16]]:
        """At the middle size, the gain (0 to 255) and offset that make the edited photo."""
        shape = self.middle.shape[0], self.middle.shape[1]
        small, middle = to_planes(self.small), to_planes(self.middle)
        edit = (to_planes(translated) - small) * np.float32(strength)
        slopes, fade = local_slopes(small, edit)
        gain = cv2.convertScaleAbs(enlarge(1 - fade, shape), alpha=255)
        lost = 1 - gain * np.float32(1 / 255)

        detail = [
            m - enlarge(s, shape, cv2.INTER_CUBIC) for m, s in zip(middle, small, strict=True)
        ]
        offsets = []
        for channel in range(3):
            change = enlarge(edit[channel], shape, cv2.INTER_CUBIC)
            for slope, plane in zip(slopes[channel], detail, strict=True):
                cv2.accumulateProduct(enlarge(slope, shape), plane, change)
            cv2.accumulateProduct(lost, middle[channel], change)
            offsets.append(np.rint(change).astype(np.int16))
        return cv2.merge([gain] * 3), cv2.merge(offsets)

    def _apply(self, gain: Pixels, offset: NDArray[np.int16], photo: Pixels) -> None:
        """Band by band and in place, skipping the columns where nothing changes."""
        fy, fx = map(int, self.factors)
        height, width = -(-photo.shape[0] // fy), -(-photo.shape[1] // fx)
        # A border to interpolate against, which also covers what halving odd sizes dropped.
        border = 1, height + 1 - len(gain), 1, width + 1 - gain.shape[1], cv2.BORDER_REPLICATE
        gain, offset = cv2.copyMakeBorder(gain, *border), cv2.copyMakeBorder(offset, *border)
        touched = ~(
            cv2.inRange(offset, (0,) * 3, (0,) * 3) & cv2.inRange(gain, (255,) * 3, (255,) * 3)
        )

        def apply(rows: slice) -> None:
            context = slice(rows.start, rows.stop + 2)
            columns = np.flatnonzero(touched[context].any(0))
            if not len(columns):
                return
            left, right = max(0, columns[0] - 2), min(width, columns[-1] + 1)
            target = photo[rows.start * fy : rows.stop * fy, left * fx : right * fx]
            inner = slice(fy, fy + target.shape[0]), slice(fx, fx + target.shape[1])
            scale, shift = (
                cv2.resize(plane[context, left : right + 2], None, fx=fx, fy=fy)[inner]
                for plane in (gain, offset)
            )
            cv2.add(cv2.multiply(target, scale, scale=1 / 255), shift, dst=target, dtype=cv2.CV_8U)

        for_each_band(height, width * fx * fy // 4 + 1, apply)
