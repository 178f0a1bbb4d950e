"""Shows a run's progress, and records its curves for TensorBoard and in `stats.jsonl`."""

import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

STEPS_A_POINT = 50


def refresh_seconds() -> float:
    """A log file needs far fewer progress lines than a terminal."""
    return 0.5 if sys.stderr.isatty() else 30


class Monitor:
    def __init__(self, folder: Path, step: int, progress: float) -> None:
        self.curves = SummaryWriter(str(folder / "tensorboard"), purge_step=step + 1)
        self.stats = (folder / "stats.jsonl").open("a", buffering=1)
        self.losses: dict[str, list[float]] = defaultdict(list)
        self.bar = tqdm(
            total=1,
            initial=min(1, progress),
            bar_format="Training {percentage:3.0f}% |{bar}| {elapsed}, {remaining} left{postfix}",
            mininterval=refresh_seconds(),
            maxinterval=60,
            miniters=0,
            smoothing=0,
        )

    def advance(self, step: int, progress: float, losses: dict[str, float]) -> None:
        for name, value in losses.items():
            self.losses[f"loss/{name}"].append(value)
        self.bar.set_postfix_str(f"step {step}", refresh=False)
        self.bar.update(min(1, progress) - self.bar.n)
        if step % STEPS_A_POINT == 0 or progress >= 1:
            self.record(step, {name: fmean(values) for name, values in self.losses.items()})
            self.losses.clear()

    def record(self, step: int, values: dict[str, float]) -> None:
        for name, value in values.items():
            self.curves.add_scalar(name, value, step)
        print(json.dumps({"step": step} | values), file=self.stats)

    def close(self) -> None:
        self.bar.close()
        self.curves.close()
        self.stats.close()
