"""Everything that one optimisation step reads and changes."""

import copy
import math
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from mixergan.errors import TrainingError
from mixergan.training.data.prefetch import Prefetcher
from mixergan.training.hardware import Hardware
from mixergan.training.objectives.base import Objective
from mixergan.training.replay import Replayed, Tensors

Batch = tuple[int, Tensors]  # a seed for torch, and the pictures

GPU_FEEDERS = 3  # threads that make batches for a GPU. More would wait for Python's lock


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

        on_gpu = hardware.device.type == "cuda"
        self._batches = Prefetcher(self._make, GPU_FEEDERS if on_gpu else 1)
        # Scaling the loss and sharing gradients both need the host in the middle of a step.
        recordable = on_gpu and not self.scaler.is_enabled() and hardware.processes == 1
        replayed = self.recipe.cuda_graphs and recordable
        self._learn_from = Replayed(self._learn) if replayed else self._learn

    @property
    def progress(self) -> float:
        return self.recipe.progress(self.step, self.seconds)

    def advance(self) -> dict[str, float]:
        seed, batch = self._batches[self.step]
        torch.manual_seed(seed)
        schedule = {
            "step": self.step,
            "rate": float(self.recipe.learning_rate_factor(self.progress)),
            # The average spans fewer steps while the run is young.
            "share": max(1 - self.recipe.averaging, 9 / (10 + self.step)),
        }
        losses = self._learn_from(batch | {k: torch.tensor(v) for k, v in schedule.items()})
        self.step += 1

        self.hardware.wait_for_device()
        values = dict(zip(losses, torch.stack(list(losses.values())).tolist(), strict=True))
        if broken := [name for name, value in values.items() if not math.isfinite(value)]:
            raise TrainingError(
                f"At step {self.step} losses became NaN or infinite: {', '.join(broken)}. "
                "Saved checkpoints are intact. Try a lower --learning-rate in a new --out."
            )
        return values

    def _learn(self, inputs: Tensors) -> Tensors:
        """The device's part of a step. The inputs are a batch and the schedule."""
        batch = {k: x.to(self.hardware.device, non_blocking=True) for k, x in inputs.items()}
        _, rate, share = (batch.pop(name) for name in ("step", "rate", "share"))

        # One forward and one backward pass, for generators and discriminators together.
        with self.hardware.autocast():
            losses = self.forward(batch, inputs["step"])
        self.objective.zero_grad()
        self.scaler.scale(torch.stack(list(losses.values())).sum()).backward()

        # Update.
        for optimiser in self.optimisers:
            self.scaler.unscale_(optimiser)
        if self.objective.clip:
            nn.utils.clip_grad_norm_(self.objective.generators.parameters(), self.objective.clip)
        for optimiser in self.optimisers:
            settings = {"lr": optimiser.defaults["lr"] * rate, "capturable": rate.is_cuda}
            optimiser.param_groups[0].update(settings)
            with self.hardware.autocast():  # for Muon's matrix products
                self.scaler.step(optimiser)
        self.scaler.update()

        # Average.
        live = self.objective.generators.parameters()
        for mean, weight in zip(self.averaged.parameters(), live, strict=True):
            if weight.requires_grad:
                mean.lerp_(weight.detach(), share)
        return {name: loss.detach() for name, loss in losses.items()}

    def close(self) -> None:
        self._batches.close()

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
