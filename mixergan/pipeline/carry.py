"""Carries an edit made at the model's size up to the photo's.

Enlarging the edit alone would leave a halo around the subject and a ghost of the old texture on
it. So in every small neighbourhood the edit is fitted as a linear function of the photo's colour,
and that function is applied to the detail that the model never saw. Across an outline it moves
the edit's edge onto the photo's; on a texture that the model removed it cancels that texture's
fine detail too; and where the edit is zero it leaves the photo exactly as it was.

The full fit is applied at a middle size of under 16 times the model's area. The last step, the
only one whose cost grows with the photo, applies one gain and one offset to each pixel.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from mixergan.imaging.bands import for_each_band
from mixergan.imaging.photo import Pixels, Shape, resize

Plane = NDArray[np.float32]  # [height, width]

WINDOW = (5, 5)  # the neighbourhood of the fit, in the model's pixels
NOISE = 10.0**2  # variance in the photo below which the edit does not follow it
SHARPEN = np.array([-0.06, 1.12, -0.06])  # averaging areas is softer than the training pictures


def to_planes(pixels: Pixels) -> list[Plane]:
    return [plane.astype(np.float32) for plane in cv2.split(pixels)]


def local_mean(plane: Plane) -> Plane:
    return cv2.GaussianBlur(plane, WINDOW, 0)


def enlarge(plane: Plane, shape: Shape, method: int = cv2.INTER_LINEAR) -> Plane:
    return cv2.resize(plane, shape[::-1], interpolation=method)


def dot(first: Sequence[Plane], second: Sequence[Plane]) -> Plane:
    total = first[0] * second[0]
    for pair in zip(first[1:], second[1:], strict=True):
        cv2.accumulateProduct(*pair, total)
    return total


class LocalFit:
    """Fits planes as linear functions of a picture's colour, in the neighbourhood of each pixel."""

    def __init__(self, colour: list[Plane]) -> None:
        self.colour, self.means = colour, [local_mean(plane) for plane in colour]
        rr, rg, rb = self.covariances(colour[0])
        gg, gb = self.covariances(colour[1], start=1)
        (bb,) = self.covariances(colour[2], start=2)
        for variance in (rr, gg, bb):
            variance += NOISE
        self.variance = rr + gg + bb

        # The inverse by cofactors: `np.linalg` is ten times slower on this many small matrices.
        red = gg * bb - gb * gb, rb * gb - rg * bb, rg * gb - rb * gg
        green = red[1], rr * bb - rb * rb, rg * rb - rr * gb
        self.cofactors = red, green, (red[2], green[2], rr * gg - rg * rg)
        self.determinant = dot((rr, rg, rb), red)

    def covariances(self, plane: Plane, start: int = 0) -> list[Plane]:
        """With each channel from `start` on."""
        mean = local_mean(plane)
        channels = zip(self.colour[start:], self.means[start:], strict=True)
        return [local_mean(plane * channel) - mean * its_mean for channel, its_mean in channels]

    def slopes(self, covariances: list[Plane]) -> list[Plane]:
        """How a plane with those covariances varies with each channel."""
        return [dot(row, covariances) / self.determinant for row in self.cofactors]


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
        edit = [
            (after - before) * np.float32(strength)
            for after, before in zip(to_planes(translated), small, strict=True)
        ]
        fit = LocalFit(small)
        covariances = [fit.covariances(plane) for plane in edit]
        removed = -sum(covariances[channel][channel] for channel in range(3)) / fit.variance
        gain = cv2.convertScaleAbs(enlarge(1 - removed.clip(0, 1), shape), alpha=255)
        lost = 1 - gain * np.float32(1 / 255)

        detail = [
            m - enlarge(s, shape, cv2.INTER_CUBIC) for m, s in zip(middle, small, strict=True)
        ]

        def offset(channel: int) -> NDArray[np.int16]:
            change = enlarge(edit[channel], shape, cv2.INTER_CUBIC)
            for slope, plane in zip(fit.slopes(covariances[channel]), detail, strict=True):
                cv2.accumulateProduct(enlarge(slope, shape), plane, change)
            return cv2.add(lost * middle[channel], change, dtype=cv2.CV_16S)

        return gain, cv2.merge([offset(channel) for channel in range(3)])

    def _apply(self, gain: Pixels, offset: NDArray[np.int16], photo: Pixels) -> None:
        """Band by band and in place, skipping the columns where nothing changes."""
        fy, fx = map(int, self.factors)
        height, width = -(-photo.shape[0] // fy), -(-photo.shape[1] // fx)
        # A border to interpolate against, which also covers what halving odd sizes dropped.
        border = 1, height + 1 - len(gain), 1, width + 1 - gain.shape[1], cv2.BORDER_REPLICATE
        gain, offset = cv2.copyMakeBorder(gain, *border), cv2.copyMakeBorder(offset, *border)

        def apply(rows: slice) -> None:
            context = slice(rows.start, rows.stop + 2)
            is_shifted = np.bitwise_or.reduce(offset[context]).any(1)
            columns = np.flatnonzero(is_shifted | (gain[context].min(0) < 255))
            if not len(columns):
                return
            left, right = max(0, columns[0] - 2), min(width, columns[-1] + 1)
            target = photo[rows.start * fy : rows.stop * fy, left * fx : right * fx]
            inner = slice(fy, fy + target.shape[0]), slice(fx, fx + target.shape[1])
            scale, shift = (
                cv2.resize(plane[context, left : right + 2], None, fx=fx, fy=fy)[inner]
                for plane in (gain, offset)
            )
            kept = cv2.multiply(target, cv2.merge([scale] * 3), scale=1 / 255)
            cv2.addWeighted(kept, 1, shift, 1, 0, dst=target, dtype=cv2.CV_8U)  # `add` is slower

        for_each_band(height, width * fx * fy, apply)
