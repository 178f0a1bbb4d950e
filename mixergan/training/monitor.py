"""Shows a run's progress, and records its curves for TensorBoard and in `stats.jsonl`."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import TypeVar

from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

Item = TypeVar("Item")

STEPS_A_POINT = 50


def refresh_seconds() -> float:
    """A log file needs far fewer progress lines than a terminal."""
    return 0.5 if sys.stderr.isatty() else 30


def progress(items: Sequence[Item], title: str) -> Iterable[Item]:
    return tqdm(items, title, mininterval=refresh_seconds(), disable=not items)


def listed(values: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.3g}" for name, value in values.items())


class Monitor:
    def __init__(self, folder: Path, stage: str, step: int, progress: float) -> None:
        self.curves = SummaryWriter(str(folder / "tensorboard"), purge_step=step + 1)
        self.stats = (folder / "stats.jsonl").open("a", buffering=1)
        self.losses: dict[str, list[float]] = defaultdict(list)
        self.pictures = 0
        self.bar = tqdm(
            desc=stage.capitalize(),
            total=1,
            initial=min(1, progress),
            bar_format="{desc} {percentage:3.0f}%, {elapsed}, {remaining} left{postfix}",
            mininterval=refresh_seconds(),
            maxinterval=60,
            miniters=0,
            smoothing=0,
        )

    def advance(self, step: int, progress: float, losses: dict[str, float], pictures: int) -> None:
        for name, value in losses.items():
            self.losses[name].append(value)
        self.pictures += pictures
        means = {name: fmean(values) for name, values in self.losses.items()}
        rate = self.pictures / max(self.bar.format_dict["elapsed"], 1e-3)
        self.bar.set_postfix_str(f"step {step}, {rate:.1f} pictures/s, {listed(means)}", False)
        self.bar.update(min(1, progress) - self.bar.n)
        if step % STEPS_A_POINT == 0 or progress >= 1:
            self.record(step, {f"loss/{name}": mean for name, mean in means.items()})
            self.losses.clear()

    def report(self, step: int, scores: dict[str, float]) -> None:
        self.bar.write(f"Validation at step {step}: {listed(scores)}", sys.stderr)
        self.record(step, {f"validation/{name}": score for name, score in scores.items()})

    def record(self, step: int, values: dict[str, float]) -> None:
        for name, value in values.items():
            self.curves.add_scalar(name, value, step)
        print(json.dumps({"step": step} | values), file=self.stats)

    def close(self) -> None:
        self.bar.close()
        self.curves.close()
        self.stats.close()
