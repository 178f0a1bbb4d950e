"""The one training loop, for every recipe and every stage."""

import logging
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from mixergan.errors import TrainingError
from mixergan.training.hardware import Hardware, claim_hardware
from mixergan.training.monitor import Monitor
from mixergan.training.preparation import prepare
from mixergan.training.recipe import Recipe
from mixergan.training.run import Checkpoints, Run
from mixergan.training.scoring.validation import Validator
from mixergan.training.stages import build_objective
from mixergan.training.trainer import Trainer
from mixergan.zoo.bundle import Bundle
from mixergan.zoo.manifest import STAGES, Stage

log = logging.getLogger(__name__)

VALIDATIONS = 10


def train(
    folders: tuple[Path, Path],
    out: Path,
    recipe: Recipe,
    *,
    others: Path | None = None,
    base: Bundle | None = None,
    reverse: Bundle | None = None,
    stages: Collection[Stage] = STAGES,
    device: str = "auto",
    command: str = "",
    save_every: float = 60,
) -> None:
    """Starts the run in `out`, or resumes it. `save_every` is in seconds."""
    run = Run(out)
    with claim_hardware(device) as hardware:
        log.info("Training %s on %s", " and ".join(recipe.directions), hardware)
        out.mkdir(parents=True, exist_ok=True)
        with hardware.leader_first(), FileLock(out / "preparation.lock"):
            description, pictures = prepare(run, folders, others, recipe, base, hardware, command)

        for stage in (stage for stage in description.stages if stage in stages):
            saved = run.checkpoints(stage)
            with alone_in(saved.folder, hardware):
                objective = build_objective(
                    stage, run, description, pictures, hardware, base, reverse
                )
                validator = None
                if stage == "painter" and hardware.leads:
                    validator = Validator(saved, description, pictures, hardware)
                with closing(Trainer(objective, hardware)) as trainer:
                    train_stage(stage, trainer, saved, validator, save_every)


@contextmanager
def alone_in(folder: Path, hardware: Hardware) -> Iterator[None]:
    folder.mkdir(exist_ok=True)
    with ExitStack() as stack:
        if hardware.leads:
            try:
                stack.enter_context(FileLock(folder / "lock", blocking=False))
            except Timeout:
                raise TrainingError(f"Another process is training in {folder}.") from None
        yield


def train_stage(
    stage: Stage, trainer: Trainer, saved: Checkpoints, validator: Validator | None, every: float
) -> None:
    recipe, hardware = trainer.recipe, trainer.hardware
    if saved.started():
        trainer.load_state_dict(saved.load_state())
        log.info("Resuming the %s after step %d", stage, trainer.step)
    if hardware.from_leader(trainer.step) != trainer.step:
        raise TrainingError(f"Every machine has to see the same {saved.folder}: share its disk.")

    def save() -> None:
        """The resume state goes last: it is what marks these steps as done."""
        for way in recipe.directions:
            weights = trainer.averaged[way].state_dict()
            saved.save_weights("last", way, weights, step=trainer.step, seconds=trainer.seconds)
        saved.save_state(trainer.state_dict())

    with ExitStack() as stack:
        if hardware.leads:
            monitor = Monitor(saved.folder, stage, trainer.step, trainer.progress)
            stack.enter_context(closing(monitor))
            stack.push(lambda failed, *_: None if failed else save())

        last_saved, clock = trainer.seconds, time.monotonic() - trainer.seconds
        while (before := trainer.progress) < 1:
            losses = trainer.advance()
            trainer.seconds = time.monotonic() - clock
            if recipe.minutes:  # then the clock sets the schedule, and all must agree on it
                trainer.seconds = hardware.from_leader(trainer.seconds)
            if not hardware.leads:
                continue
            step, seconds, progress = trainer.step, trainer.seconds, trainer.progress
            monitor.advance(step, progress, losses, recipe.batch_size * hardware.processes)

            # Validate at every tenth of the run, sparing a very short run all but the last.
            due = step >= 20 and int(progress * VALIDATIONS) > int(before * VALIDATIONS)
            if validator and (due or progress >= 1):
                for way in recipe.directions:
                    monitor.report(step, validator(way, trainer.averaged[way], step, seconds))

            if progress < 1 and seconds - last_saved >= every:
                save()
                last_saved = seconds
    hardware.wait_for_all()  # the next stage may read what this one saved
