"""The Muon optimiser (Jordan et al., 2024).

`torch.optim.Muon` takes no convolutions. `timm.optim.Muon` does, but always computes in bfloat16,
which is several times slower than float32 on processors that have to emulate it.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim import Adam, Optimizer


def orthogonalise(matrix: Tensor) -> Tensor:
    """Pushes every singular value towards 1 with the quintic Newton-Schulz iteration."""
    x = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
    return x


class Muon(Optimizer):
    def __init__(self, weights: Iterable[Tensor], *, lr: float, momentum: float) -> None:
        super().__init__(weights, {"lr": lr, "momentum": momentum})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                state = self.state[weight]
                if not state:
                    state["mean"] = torch.zeros_like(weight)
                state["mean"].lerp_(weight.grad, 1 - group["momentum"])
                matrix = weight.grad.lerp(state["mean"], group["momentum"]).flatten(1)
                tall = matrix.shape[0] > matrix.shape[1]
                update = orthogonalise(matrix.T).T if tall else orthogonalise(matrix)
                # Scaled to the size of a typical Adam update, so that the two share a rate.
                rate = group["lr"] * 0.2 * math.sqrt(max(matrix.shape))
                weight.add_(update.reshape(weight.shape), alpha=-rate)


def muon_and_adam(network: nn.Module, rate: float, *, outer: tuple[str, ...]) -> list[Optimizer]:
    """Muon for the hidden layers' weights. Adam for the rest, and the layers named in `outer`."""
    named = {name: p for name, p in network.named_parameters() if p.requires_grad}
    hidden = {k for k, p in named.items() if p.ndim > 1 and not any(part in k for part in outer)}
    return [
        Muon([p for k, p in named.items() if k in hidden], lr=rate, momentum=0.8),
        Adam([p for k, p in named.items() if k not in hidden], rate / 3, (0.5, 0.99), fused=True),
    ]
