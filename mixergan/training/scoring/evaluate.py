"""Scores a model on test pictures, next to what doing nothing would score."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from mixergan.errors import TrainingError
from mixergan.files import walk
from mixergan.imaging import Pixels
from mixergan.settings import load_settings
from mixergan.training.backbones import Dino
from mixergan.training.data.domain import read_or_skip, report_count
from mixergan.training.scoring.damage import Damage, measure_damage
from mixergan.training.scoring.inception import Inception
from mixergan.training.scoring.metrics import fid, kid, pixel_change, structure_change
from mixergan.training.scoring.sheets import PAIRS, thumbnail, write_sheet
from mixergan.zoo.bundle import Bundle
from mixergan.zoo.card import score_table, with_section

BATCH = 4


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, float]
    unchanged: dict[str, float]
    inception: str
    sources: int
    targets: int
    damage: Damage | None = None

    def __str__(self) -> str:
        table = score_table({"This model": self.scores, "Unchanged input": self.unchanged})
        return (
            f"{table}\n\n{self.sources} translated test pictures against {self.targets} real ones. "
            f"Inception weights: `{self.inception}`."
        ) + (f"\n\n{self.damage}" if self.damage else "")

    def record(self, bundle: Bundle) -> None:
        """Puts the scores in the bundle's manifest and card."""
        scores = {name: round(value, 2) for name, value in self.scores.items()}
        card = with_section(bundle.read_card(), "Scores", str(self))
        manifest = bundle.manifest.model_copy(update={"scores": scores})
        Bundle.write(bundle.folder, manifest, bundle.read_networks(), card)


def batches(folder: Path) -> Iterator[list[tuple[Path, Pixels]]]:
    files, count, limits = walk(folder), 0, load_settings().limits
    readable = (
        (path, pixels) for path in files if (pixels := read_or_skip(path, limits)) is not None
    )
    while batch := list(islice(readable, BATCH)):
        count += len(batch)
        yield batch
    report_count(folder, count, len(files))
    if count < 2:
        raise TrainingError(f"{folder} holds one picture, and a score needs at least two.")


def evaluate(
    translate: Callable[[Path], Pixels],
    source: Path,
    target: Path,
    *,
    device: torch.device,
    others: Path | None = None,
    sheet: Path | None = None,
    inception_weights: Path | None = None,
) -> Evaluation:
    inception, dino = Inception(device, inception_weights), Dino(224, device)
    real = torch.cat([inception([pixels for _, pixels in batch]) for batch in batches(target)])

    inputs, outputs, structure, medians = [], [], [], []
    pairs: list[tuple[Pixels, Pixels]] = []
    for batch in batches(source):
        before, after = [pixels for _, pixels in batch], [translate(path) for path, _ in batch]
        inputs.append(inception(before))
        outputs.append(inception(after))
        structure += structure_change(dino, before, after)
        for old, new in zip(before, after, strict=True):
            medians.append(np.median(pixel_change(old, new)))
            if len(pairs) < PAIRS:
                pairs.append((thumbnail(old), thumbnail(new)))
    if sheet:
        write_sheet(sheet, pairs)

    def row(features: list[torch.Tensor], structure: float, median: float) -> dict[str, float]:
        distances = {"kid": kid(torch.cat(features), real), "fid": fid(torch.cat(features), real)}
        return distances | {"structure": structure, "median_change": median}

    damage = None
    if others:
        pictures = chain.from_iterable(batches(others))
        damage = measure_damage(
            translate, pictures, sheet and sheet.with_stem(f"{sheet.stem}-others")
        )
    scores = row(outputs, fmean(structure), fmean(medians))
    return Evaluation(scores, row(inputs, 0, 0), inception.name, len(medians), len(real), damage)
