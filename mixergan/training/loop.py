"""The one training loop, for every recipe."""

import hashlib
import logging
import time
from contextlib import ExitStack, closing
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from mixergan.errors import TrainingError
from mixergan.training.data.curation import curate
from mixergan.training.data.domain import Domain
from mixergan.training.data.probe import prepare_masks
from mixergan.training.export.onnx_weights import load_generator
from mixergan.training.hardware import Hardware, claim_hardware
from mixergan.training.monitor import Monitor
from mixergan.training.objectives.base import Objective
from mixergan.training.objectives.cycle import CycleObjective
from mixergan.training.objectives.edit import EditObjective
from mixergan.training.recipe import Recipe
from mixergan.training.run import Description, Run
from mixergan.training.scoring.validation import Validator
from mixergan.training.trainer import Trainer
from mixergan.zoo.bundle import Bundle

log = logging.getLogger(__name__)

VALIDATIONS = 10


def train(
    folders: tuple[Path, Path],
    out: Path,
    recipe: Recipe,
    *,
    base: Bundle | None = None,
    device: str = "auto",
    command: str = "",
    save_every: float = 60,
) -> None:
    """Starts the run in `out`, or resumes it. `save_every` is in seconds."""
    run = Run(out)
    with ExitStack() as stack:
        hardware = stack.enter_context(claim_hardware(device))
        out.mkdir(parents=True, exist_ok=True)
        if hardware.leads:
            try:
                stack.enter_context(FileLock(out / "lock", blocking=False))
            except Timeout:
                raise TrainingError(f"Another process is training in {out}.") from None

        log.info("Training %s on %s", " and ".join(recipe.directions), hardware)

        # Pictures, masks and networks.
        with hardware.leader_first():
            a, b, masks = prepare(run, folders, recipe, hardware, command)
        (a, held_out_a), (b, held_out_b) = a.split(), b.split()
        if recipe.objective == "edit" and recipe.direction == "AtoB":
            a, b = curate(a, b, hardware, masks=masks)
        elif recipe.objective == "edit":
            b, a = curate(b, a, hardware, masks=masks)
        trainer = Trainer(build_objective(recipe, masks, base), hardware)
        if run.started():
            trainer.load_state_dict(run.load_state())
            log.info("Resuming %s after step %d", out, trainer.step)
        if hardware.from_leader(trainer.step) != trainer.step:
            raise TrainingError(
                f"Every machine has to see the same {out}: put it on a shared disk."
            )
        if hardware.leads:
            validate = Validator(run, recipe, held_out_a, held_out_b, hardware)
            monitor = stack.enter_context(closing(Monitor(out, trainer.step, trainer.progress)))

        saved = trainer.seconds
        clock = time.monotonic() - trainer.seconds
        while (before := trainer.progress) < 1:
            losses = trainer.advance(a, b)
            trainer.seconds = time.monotonic() - clock
            if recipe.minutes:  # then the clock sets the schedule, and all must agree on it
                trainer.seconds = hardware.from_leader(trainer.seconds)
            if not hardware.leads:
                continue
            step, seconds, progress = trainer.step, trainer.seconds, trainer.progress
            monitor.advance(step, progress, losses)

            # Validate at every tenth of the run, sparing a very short run all but the last.
            due = step >= 20 and int(progress * VALIDATIONS) > int(before * VALIDATIONS)
            if due or progress >= 1:
                for way in recipe.directions:
                    monitor.record(step, validate(way, trainer.averaged[way], step, seconds))

            # Save. The resume state goes last: it is what marks these steps as done.
            if progress >= 1 or seconds - saved >= save_every:
                for way in recipe.directions:
                    weights = trainer.averaged[way].state_dict()
                    run.save_weights("last", way, weights, step=step, seconds=seconds)
                run.save_state(trainer.state_dict())
                saved = seconds


def prepare(
    run: Run, folders: tuple[Path, Path], recipe: Recipe, hardware: Hardware, command: str
) -> tuple[Domain, Domain, bool]:
    """Both domains, cached, and whether their subject masks are used."""
    old = run.description() if run.started() else None
    if old:
        run.check_recipe(recipe)
    a, b = (
        Domain.prepare(folder, run.domain_cache(letter, recipe.image_size), recipe.image_size)
        for folder, letter in zip(folders, "AB", strict=True)
    )
    names = "/".join(" ".join(entry.stem for entry in domain.entries) for domain in (a, b))
    data = hashlib.sha256(names.encode()).hexdigest()
    if old and old.data != data:
        raise TrainingError(
            f"{run.folder} was started with other pictures. To go on with these, export it and "
            "train --from that model in another --out."
        )
    scope = recipe.scope if old is None else "subject" if old.masks else "whole"
    masks = recipe.objective == "edit" and prepare_masks(a, b, scope, hardware)
    if hardware.leads:
        if not old:
            run.forget_weights()
        fields = {"command": command, "data": data, "masks": masks, "hardware": str(hardware)}
        run.describe(Description.model_validate({"recipe": recipe} | fields))
    return a, b, masks


def build_objective(recipe: Recipe, masks: bool, base: Bundle | None) -> Objective:
    torch.manual_seed(recipe.seed)
    edits = recipe.objective == "edit"
    objective = EditObjective(recipe, masks=masks) if edits else CycleObjective(recipe)
    if base:
        objective.generators[recipe.direction].load_state_dict(load_generator(base).state_dict())
    return objective
