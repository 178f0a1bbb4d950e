"""Edits a decoded photo: find the subjects, paint them, add detail, and blend them in."""

from typing import NamedTuple

import cv2
import numpy as np

from mixergan.imaging import Photo, Pixels
from mixergan.pipeline import detail, style
from mixergan.pipeline.apart import Member, cut_apart
from mixergan.pipeline.blend import lay_over, snap
from mixergan.pipeline.boxes import MOST_GROUPS, Box
from mixergan.pipeline.carry import Pyramid
from mixergan.pipeline.faces import Faces, find_faces
from mixergan.pipeline.find import find_subjects, mask_of
from mixergan.pipeline.fit import Fit, stretch
from mixergan.pipeline.network import Network
from mixergan.pipeline.paint import clear_of_borders, even_colour, groups, painter_input
from mixergan.pipeline.region import Region
from mixergan.pipeline.restore import put_back_eye, put_back_muzzle
from mixergan.pipeline.stopwatch import Stopwatch
from mixergan.runtime import Inference
from mixergan.settings import Settings
from mixergan.zoo.bundle import Bundle

OPAQUE = np.full((1, 1), 255, np.uint8)


class Subject(NamedTuple):
    """One subject or group. Its masks span its window, each at a size of its own."""

    window: Box
    mask: Pixels | None = None  # for the painter
    opacity: Pixels | None = None  # of the paint. With none, all of the window is painted
    faces: Faces = Faces()  # placed in the window

    @property
    def area(self) -> float:
        return self.window.area * (1 if self.opacity is None else cv2.mean(self.opacity)[0] / 255)


class Pipeline:
    """A model with no finder takes the whole picture for its subject."""

    def __init__(self, bundle: Bundle, settings: Settings) -> None:
        stages = bundle.manifest.networks
        self.networks = {stage: Network(bundle, stage, settings) for stage in stages}
        self.painter, self.is_style = self.networks["painter"], bundle.manifest.style
        self.is_patterned = bundle.manifest.hides_a_pattern

    def find(self, photo: Photo, region: Region, watch: Stopwatch) -> list[Subject]:
        """Looks only inside the region's box. A mask that the caller gave is followed exactly."""
        box, given = region
        if given is not None and not given.any():
            return []
        if "finder" not in self.networks:
            return [Subject(box, opacity=given)]
        with watch.timing("find"):
            if given is None:
                subjects = self._search(photo.part(box.slices).flattened())
            else:
                parts = groups(given, Box.whole(box.shape), self.painter.shapes[0])
                subjects = [Subject(window, part, part) for window, part in parts]
            return [one._replace(window=one.window.placed(box.shape, box)) for one in subjects]

    def _search(self, pixels: Pixels) -> list[Subject]:
        finder, bounds = self.networks["finder"], Box.whole(pixels.shape)
        if not (views := find_subjects(finder, pixels)):
            return []
        faces = find_faces(finder, pixels, views)
        subjects: list[Subject] = []
        for window, mask in groups(mask_of(views, bounds), bounds, self.painter.shapes[0]):
            group = Member(window, mask, snap(mask, pixels[window.slices]))
            has_room = len(subjects) < MOST_GROUPS  # the largest groups come first
            for member in cut_apart(group, views, self.painter.shapes[0]) if has_room else [group]:
                subjects.append(Subject(*member, faces.within(member.window)))
        return subjects

    def paint(self, photo: Photo, subject: Subject, strength: float, watch: Stopwatch) -> int:
        """Edits the photo in place. Returns the size of the batch that the painter ran it in."""
        part = photo.part(subject.window.slices)
        if self.is_style:
            with watch.timing("infer"):
                full, batch_size = style.repaint(self.painter, part.flattened())
        else:
            pixels = part.flattened()
            pyramid, (painted, batch_size) = self._paint_small(pixels, subject.mask, watch)
            if subject.opacity is None:  # then no copy of the photo is needed
                with watch.timing("carry"):
                    pyramid.carry_up(painted, strength, onto=part.pixels)
                return batch_size
            if network := self.networks.get("detail"):
                with watch.timing("detail"):
                    full = detail.enlarge(network, painted, pyramid.small, pixels, subject.opacity)
            else:
                with watch.timing("carry"):
                    pyramid.carry_up(painted, 1, onto=(full := part.pixels.copy()))
        with watch.timing("blend"):
            for muzzle in subject.faces.muzzles:
                put_back_muzzle(muzzle, part.pixels, is_patterned=self.is_patterned, onto=full)
            for eye in subject.faces.eyes:
                put_back_eye(eye, part.pixels, onto=full)
            opacity = OPAQUE if subject.opacity is None else subject.opacity
            lay_over(full, opacity, strength, onto=part.pixels)
        return batch_size

    def _paint_small(
        self, pixels: Pixels, mask: Pixels | None, watch: Stopwatch
    ) -> tuple[Pyramid, Inference]:
        """The picture, shrunk to the painter's size, and what the painter makes of it."""
        with watch.timing("fit"):
            shape = pixels.shape[0], pixels.shape[1]
            fit = Fit.nearest(shape, self.painter.shapes)
            if mask is not None:
                fit = clear_of_borders(fit, mask, shape)
            # Sharpening makes a subject look further away, so its stripes would come out too fine.
            pyramid = Pyramid(pixels, fit.content, sharpen=mask is None)
            shown = pyramid.small if mask is None else painter_input(pyramid.small, mask)
        with watch.timing("infer"):
            painted, batch_size = self.painter.run(fit.pad(shown))
            painted = fit.crop(painted)
            if "detail" in self.networks:  # such a model draws its pattern in brightness alone
                painted = even_colour(painted, np.ascontiguousarray(shown[..., 3]))
        return pyramid, Inference(painted, batch_size)


def draw_mask(subjects: list[Subject], photo: Photo) -> Pixels:
    """The subjects' opacity at the photo's size."""
    mask = np.zeros(photo.shape, np.uint8)
    for window, _, opacity, _ in subjects:
        part = mask[window.slices]
        np.maximum(part, 255 if opacity is None else stretch(opacity, window.shape), out=part)
    return mask
