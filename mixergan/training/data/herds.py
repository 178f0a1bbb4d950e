"""Makes up pictures of subjects that overlap, for the finder to learn their seams from."""

import numpy as np

from mixergan.imaging import Pixels, Shape
from mixergan.training.data.augment import sharpen
from mixergan.training.data.crops import Subjects
from mixergan.training.data.domain import Domain
from mixergan.training.data.labels import PERSON, SUBJECT, seams_between
from mixergan.training.data.scenes import LABELS, cut_out, largest_subject, paste, place_in

SEAM_PLANE = LABELS + PERSON  # `label_seams` puts them in the place of people
MOST_SEAM = 0.2  # as a share of the subjects' area. With more, two outlines are of one subject
REAL, ALONE = 0.3, 0.15  # the shares of pictures with a real group, and with a lone subject


class Herds:
    """Draws scenes: a picture and its labels, as six planes. Most have pasted subjects."""

    def __init__(self, domain: Domain) -> None:
        grouped, alone = [], []
        for index, entry in enumerate(domain.entries):
            subject, seam, _ = np.count_nonzero(domain.labels(index), axis=(0, 1))
            if not seam:
                alone.append(entry)
            elif seam < MOST_SEAM * subject:
                grouped.append(entry)
        self.grouped, self.alone = (
            Subjects(Domain(domain.name, entries, domain.labelling)) for entries in (grouped, alone)
        )
        (self.alone or self.grouped).required()

    def draw(self, shape: Shape, random: np.random.Generator) -> Pixels:
        kind = random.random() if self.alone else 0
        subjects = self.grouped if kind < REAL and self.grouped else self.alone
        is_pasted = kind > REAL + ALONE
        fill = (0.45, 0.85) if is_pasted else (0.7, 1.3)
        scene = subjects.crop(shape, random, fill=fill, most_enlarged=3, good_size=90)
        for _ in range(is_pasted * random.integers(1, 3)):
            self.add_neighbour(scene, random)
        sharpen(scene, random)
        return scene

    def add_neighbour(self, scene: Pixels, random: np.random.Generator) -> None:
        """In front, to one side, and in the same light: a change of colour would give it away."""
        box, behind = largest_subject(scene), scene[..., LABELS + SUBJECT] > 127
        neighbour = cut_out(self.alone, box.shape[0] * random.uniform(0.8, 1.15), random)
        coat, own = (
            scene[behind, :LABELS],
            neighbour[neighbour[..., LABELS + SUBJECT] > 127, :LABELS],
        )
        if not (coat.size and own.size):
            return
        matched = (neighbour[..., :LABELS] - own.mean(0)) * coat.std() / (own.std() + 1)
        neighbour[..., :LABELS] = (matched + coat.mean(0) * random.uniform(0.9, 1.1)).clip(0, 255)

        sideways = random.choice([-1, 1]) * random.uniform(0.2, 0.6) * max(box.shape) / box.shape[1]
        centre = place_in(box, 0.5 + np.array([random.normal(0.04, 0.1), sideways]), scene)
        paste(scene, neighbour, centre)
        paste(layer := np.zeros_like(scene), neighbour, centre)
        in_front = layer[..., LABELS + SUBJECT] > 127
        scene[..., SEAM_PLANE] |= seams_between([in_front, behind & ~in_front])
