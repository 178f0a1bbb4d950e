"""Makes up the finder's training pictures: subjects near and far, with people, and lookalikes."""

import cv2
import numpy as np

from mixergan.imaging import Pixels, Shape, resize
from mixergan.pipeline.boxes import Box, patches
from mixergan.training.data.augment import piebald, recolour, sharpen
from mixergan.training.data.batches import any_picture, crop, mirrored
from mixergan.training.data.clutter import add_clutter, add_shade
from mixergan.training.data.crops import Subjects, log_uniform
from mixergan.training.data.domain import Domain, Folders
from mixergan.training.data.labels import PERSON, SUBJECT, UNSURE

LABELS = 3  # the index of a scene's first plane of labels, after RGB
# A subject with a rider or a handler is rare in training pictures, common in photos, and hard to
# outline. Such pictures are drawn this many times more, up to that share of all.
BOOST, MOST_ACCOMPANIED = 3, 0.25


class Scenes:
    """Each scene is a picture and its labels, as six planes."""

    def __init__(self, folders: Folders, lookalikes: Domain | None, recoloured: float) -> None:
        self.subjects, self.counterparts = Subjects(folders.source).required(), folders.target
        self.others, self.lookalikes, self.recoloured = folders.others, lookalikes, recoloured
        labelled = [domain for domain in (folders.source, folders.others) if domain]
        people = [Subjects(domain, PERSON) for domain in labelled]
        self.people = [found for found in people if found]
        source = folders.source
        peopled = sorted({source.entries[index] for index, _ in people[0].places})
        self.accompanied = Subjects(Domain(source.name, peopled))

    def draw(self, shape: Shape, random: np.random.Generator) -> Pixels:
        kind = random.random()
        if kind < 0.5:
            scene = self.with_subject(shape, random)
        else:
            scene = self.without_subject(shape, random)
        if kind < 0.12:
            self.add_companions(scene, random)
        if kind > 0.88:  # so that no setting gives a subject away, and for distant ones
            height = shape[0] * log_uniform(random, 0.1, 0.8)
            paste(scene, cut_out(self.subjects, height, random), random.uniform(0.1, 0.9, 2))
        if random.random() < self.recoloured and scene[..., LABELS + SUBJECT].any():
            (recolour if random.random() < 0.5 else piebald)(scene, random)
        if self.others and random.random() < 0.3:
            texture = crop(any_picture(self.others, random), shape, random, least=0.1)
            add_clutter(scene, unlabelled(texture), random)
        if self.people and random.random() < 0.25:
            self.add_person(scene, random)
        if random.random() < 0.2:
            add_shade(scene, random)
        sharpen(scene, random)
        return scene

    def with_subject(self, shape: Shape, random: np.random.Generator) -> Pixels:
        fill = [(0.2, 0.6), (0.7, 0.95), (1.0, 2.2)][random.choice(3, p=[0.3, 0.55, 0.15])]
        share = min(MOST_ACCOMPANIED, BOOST * len(self.accompanied) / len(self.subjects))
        subjects = self.accompanied if random.random() < share else self.subjects
        return subjects.crop(shape, random, fill=fill, most_enlarged=3, good_size=90)

    def without_subject(self, shape: Shape, random: np.random.Generator) -> Pixels:
        kind = random.random()
        domain = self.lookalikes if kind < 0.45 else self.others if kind < 0.88 else None
        domain = domain or self.counterparts
        index = int(random.integers(len(domain)))
        scene = unlabelled(domain.picture(index))
        if domain.has_labels(index):
            scene[..., LABELS + PERSON] = domain.labels(index)[..., PERSON]
        return crop(scene, shape, random, least=0.35)

    def add_companions(self, scene: Pixels, random: np.random.Generator) -> None:
        """In front of the subject. The labels of a real herd often lack its half-hidden members."""
        box = largest_subject(scene)
        for _ in range(random.integers(1, 3)):
            companion = cut_out(self.subjects, box.shape[0] * random.uniform(0.7, 1.2), random)
            paste(scene, companion, place_in(box, random.uniform([0.45, 0], [0.8, 1]), scene))

    def add_person(self, scene: Pixels, random: np.random.Generator) -> None:
        """On or in front of the subject, where riders and handlers are."""
        box = largest_subject(scene)
        height = min(box.shape) * random.uniform(0.5, 1.1)
        person = cut_out(self.people[random.integers(len(self.people))], height, random)
        if person.shape[0] * person.shape[1] < 0.8 * box.area:
            paste(scene, person, place_in(box, random.uniform([0, 0.1], [0.7, 0.9]), scene))


def largest_subject(scene: Pixels) -> Box:
    """All of the scene, if it has none."""
    found = patches(np.ascontiguousarray(scene[..., LABELS + SUBJECT]))[1]
    return max(found, key=lambda patch: patch[1])[0] if found else Box.whole(scene.shape)


def place_in(box: Box, shares: np.ndarray, scene: Pixels) -> np.ndarray:
    """From shares of the box's height and width to shares of the scene's."""
    return (np.array([box.top, box.left]) + shares * box.shape) / scene.shape[:2]


def unlabelled(picture: Pixels) -> Pixels:
    return cv2.merge([picture, np.zeros_like(picture)])


def cut_out(subjects: Subjects, height: float, random: np.random.Generator) -> Pixels:
    """One of them at that height, labelled as itself alone."""
    index, box = subjects.choose(random, good_size=90)
    shape = max(2, round(height)), max(2, round(height * box.shape[1] / box.shape[0]))
    piece = np.zeros((*shape, 6), np.uint8)
    piece[..., :LABELS] = resize(subjects.domain.picture(index)[box.slices], shape)
    mask = subjects.domain.labels(index)[box.slices][..., subjects.plane]
    piece[..., LABELS + subjects.plane] = resize(np.ascontiguousarray(mask), shape)
    return mirrored(piece, random)


def paste(scene: Pixels, piece: Pixels, centre: np.ndarray) -> None:
    """Lays the piece's labelled pixels over the scene. `centre` is in shares of its sides."""
    top, left = (centre * scene.shape[:2] - np.array(piece.shape[:2]) / 2).astype(int).tolist()
    place = Box(left, top, left + piece.shape[1], top + piece.shape[0])
    if not (seen := place & Box.whole(scene.shape)).area:
        return
    piece, under = piece[seen.within(place).slices], scene[seen.slices]
    mask = piece[..., LABELS : LABELS + UNSURE].max(2)
    opacity = cv2.GaussianBlur(mask, (0, 0), 0.6)[..., None] / np.float32(255)
    under[:] = under + opacity * (piece.astype(np.float32) - under)
