"""The `cyclegan` recipe against a plain float32 loop, at 256 px and batch 1."""

import tempfile
from pathlib import Path

import torch

from benchmarks import plain_cyclegan
from benchmarks.timing import header, milliseconds, row
from mixergan.training.data.domain import Domain, Folders
from mixergan.training.hardware import claim_hardware
from mixergan.training.objectives.cycle import CycleObjective
from mixergan.training.recipe import make_recipe
from mixergan.training.trainer import Trainer
from tests.support import HORSE


def main() -> None:
    with claim_hardware("cpu") as hardware, tempfile.TemporaryDirectory() as cache:
        domain = Domain.prepare(HORSE.parent, Path(cache), 256)
        trainer = Trainer(
            CycleObjective(make_recipe("cyclegan"), Folders(domain, domain)), hardware
        )
        plain, pictures = plain_cyclegan.Loop(), torch.rand(2, 1, 3, 256, 256) * 2 - 1
        steps = trainer.advance, lambda: plain.step(pictures)
        ours, theirs = milliseconds(*steps, rounds=3)
    header(f"Ours, {hardware} (ms a step)", "Plain loop (ms a step)", "Ratio")
    row(ours, theirs, theirs / ours)
