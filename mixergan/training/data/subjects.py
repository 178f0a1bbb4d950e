"""Works out what each folder's subject is, and labels it in every picture."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from mixergan.errors import TrainingError
from mixergan.imaging import Pixels
from mixergan.training.data import probe
from mixergan.training.data.domain import Domain, Folders
from mixergan.training.data.labels import SEAM, SUBJECT, UNSURE, draw_labels
from mixergan.training.data.outliner import Detections, Floats, Outliner
from mixergan.training.monitor import progress
from mixergan.training.recipe import Scope

log = logging.getLogger(__name__)

PERSON = 1  # COCO's category
LOOKALIKES = (range(16, 26), range(52, 62))  # its animals, and its food
SURE = 0.7  # DETR's score for a box that is to be outlined
SURVEYED = 32  # pictures that a folder's subject is chosen from
LEAST_SHARE = 0.6  # of those pictures, that have to show it
MOST_OTHERS = 600  # pictures that are searched for people to paste into others

NO_BOXES = np.zeros((0, 4), np.float32)

# From a picture and DETR's findings in it, the boxes of its subjects and of what may be one.
Locate = Callable[[Pixels, Detections], tuple[Floats, Floats]]


def commonest_kind(outliner: Outliner, domain: Domain) -> int | None:
    """The COCO category of the folder's subject, if it has one."""
    surveyed = range(min(len(domain), SURVEYED))
    areas: Counter[int] = Counter()
    pictures: Counter[int] = Counter()
    for index in progress(surveyed, f"Looking at {domain.name}"):
        scores, kinds, boxes = outliner.detect(domain.digest(index), domain.picture(index))
        sure = scores > SURE
        pictures.update(set(kinds[sure].tolist()))
        for kind, box in zip(kinds[sure].tolist(), boxes[sure], strict=True):
            areas[kind] += (box[2:] - box[:2]).prod()
    common = [kind for kind, count in pictures.items() if count >= LEAST_SHARE * len(surveyed)]
    return max(common, key=areas.__getitem__, default=None)


def by_kind(kind: int) -> Locate:
    similar = next((family for family in LOOKALIKES if kind in family), [kind])

    def locate(_: Pixels, found: Detections) -> tuple[Floats, Floats]:
        sure = (found.kinds == kind) & (found.scores > SURE)
        doubtful = (found.kinds == kind) | (np.isin(found.kinds, similar) & (found.scores < 0.95))
        return found.boxes[sure], found.boxes[doubtful & ~sure]

    return locate


def by_probe(detector: probe.Probe) -> Locate:
    return lambda picture, _: (detector.boxes(picture), NO_BOXES)


def label(
    outliner: Outliner,
    domain: Domain,
    indices: Iterable[int],
    locate: Locate,
    *,
    people: bool,
    planes: Sequence[int] = range(3),
) -> None:
    missing = [index for index in indices if not domain.has_labels(index)]
    for index in progress(missing, f"Outlining {domain.name}"):
        name, picture = domain.digest(index), domain.picture(index)
        found = outliner.detect(name, picture)
        subjects, unsure = locate(picture, found)
        persons = found.boxes[(found.kinds == PERSON) & (found.scores > SURE) & people]
        labels = draw_labels(outliner, name, picture, subjects, persons, unsure)
        domain.save_labels(index, labels.take(planes, axis=2))


def label_subjects(folders: Folders, scope: Scope, outliner: Outliner, most: int) -> Folders | None:
    """The largest pictures of each folder, labelled. None if the whole picture is to change."""
    if scope in ("whole", "style"):
        return None
    domains = [domain.largest(most) for domain in folders[:2]]
    if scope == "auto" or not all(d.has_labels(n) for d in domains for n in range(len(d))):
        kinds = [commonest_kind(outliner, domain) for domain in domains]
        # DETR knows 80 kinds of thing. For any other, DINOv2 finds what sets the folders apart.
        known = None not in kinds and (scope == "subject" or kinds[0] != kinds[1])
        probes = () if known else probe.fit_probes(domains[0], domains[1], outliner.hardware)
        if scope == "auto":
            scope = "subject" if known or probe.differ_by_subject(*probes) else "whole"
            log.info("From the pictures, chose --scope %s", scope)
        if scope == "whole":
            return None
        for side, (domain, kind) in enumerate(zip(domains, kinds, strict=True)):
            locate = by_probe(probes[side]) if kind is None else by_kind(kind)
            label(outliner, domain, range(len(domain)), locate, people=kind != PERSON)
    return Folders(domains[0], domains[1], folders.others)


def label_people(others: Domain, outliner: Outliner, most: int) -> None:
    searched = range(min(len(others), MOST_OTHERS, most))
    label(outliner, others, searched, lambda *_: (NO_BOXES, NO_BOXES), people=True)


def label_seams(domain: Domain, outliner: Outliner) -> Domain:
    """The same pictures with other labels: the seams between subjects, in the place of people."""
    seams = Domain(domain.name, domain.entries, labelling="seams")
    if not all(map(seams.has_labels, range(len(seams)))):
        if (kind := commonest_kind(outliner, domain)) is None:
            raise TrainingError(
                f"The subject of {domain.name} is not one of COCO's 80 kinds of thing, so one "
                "cannot be told from the next. Leave out the seams loss."
            )
        planes = SUBJECT, SEAM, UNSURE
        label(
            outliner, seams, range(len(seams)), by_kind(kind), people=kind != PERSON, planes=planes
        )
    return seams
