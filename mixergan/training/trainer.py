"""Everything that one optimisation step reads and changes."""

import copy
import math
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from mixergan.errors import TrainingError
from mixergan.training.hardware import Hardware
from mixergan.training.objectives.base import Objective

Batch = tuple[int, dict[str, Tensor]]  # a seed for torch, and the pictures


class Trainer:
    def __init__(self, objective: Objective, hardware: Hardware) -> None:
        self.recipe, self.hardware = objective.recipe, hardware
        self.objective = objective.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.forward: nn.Module = objective
        if hardware.processes > 1:
            self.forward = DistributedDataParallel(objective, broadcast_buffers=False)
        self.averaged = copy.deepcopy(objective.generators).requires_grad_(False)
        self.optimisers = objective.optimisers()
        self.scaler = torch.GradScaler(
            hardware.device.type, enabled=hardware.dtype == torch.float16
        )
        self.step, self.seconds = 0, 0.0
        self._maker = ThreadPoolExecutor(1)
        self._next: Future[Batch] | None = None

    @property
    def progress(self) -> float:
        return self.recipe.progress(self.step, self.seconds)

    def advance(self) -> dict[str, float]:
        # The next batch is made while this one is learnt from.
        seed, batch = (self._next or self._maker.submit(self._make, self.step)).result()
        self._next = self._maker.submit(self._make, self.step + 1)
        torch.manual_seed(seed)
        batch = {name: x.to(self.hardware.device, non_blocking=True) for name, x in batch.items()}

        # One forward and one backward pass, for generators and discriminators together.
        with self.hardware.autocast():
            losses = self.forward(batch, self.step)
        terms = torch.stack(list(losses.values()))
        self.objective.zero_grad()
        self.scaler.scale(terms.sum()).backward()

        # Update.
        for optimiser in self.optimisers:
            self.scaler.unscale_(optimiser)
        if self.objective.clip:
            nn.utils.clip_grad_norm_(self.objective.generators.parameters(), self.objective.clip)
        for optimiser in self.optimisers:
            rate = optimiser.defaults["lr"] * self.recipe.learning_rate_factor(self.progress)
            optimiser.param_groups[0]["lr"] = rate
            with self.hardware.autocast():  # for Muon's matrix products
                self.scaler.step(optimiser)
        self.scaler.update()
        self.step += 1

        # Average, over a shorter span while the run is young.
        share = max(1 - self.recipe.averaging, 9 / (9 + self.step))
        live = self.objective.generators.parameters()
        for mean, weight in zip(self.averaged.parameters(), live, strict=True):
            mean.lerp_(weight.detach(), share)

        # Reading the losses waits for the device, so it comes last.
        values = dict(zip(losses, terms.tolist(), strict=True))
        if broken := [name for name, value in values.items() if not math.isfinite(value)]:
            raise TrainingError(
                f"At step {self.step} losses became NaN or infinite: {', '.join(broken)}. "
                "Saved checkpoints are intact. Try a lower --learning-rate in a new --out."
            )
        return values

    def close(self) -> None:
        self._maker.shutdown()

    def _make(self, step: int) -> Batch:
        """All randomness follows from the step's number, so resuming has none to restore."""
        random = np.random.default_rng([self.recipe.seed, step, self.hardware.rank])
        return int(random.integers(2**63)), self.objective.batch(random)

    def _parts(self) -> dict[str, Any]:
        parts = {"objective": self.objective, "averaged": self.averaged, "scaler": self.scaler}
        return parts | {f"optimiser{n}": optimiser for n, optimiser in enumerate(self.optimisers)}

    def state_dict(self) -> dict[str, Any]:
        state = {name: part.state_dict() for name, part in self._parts().items()}
        return state | {"step": self.step, "seconds": self.seconds}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            if state[name]:  # a scaler that was not in use has no state
                part.load_state_dict(state[name])
        self.step, self.seconds = state["step"], state["seconds"]
