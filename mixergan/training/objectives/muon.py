"""The Muon optimiser (Jordan et al., 2024).

`torch.optim.Muon` takes no convolutions. `timm.optim.Muon` does, but always computes in bfloat16,
which is several times slower than float32 on processors that have to emulate it.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Adam, Optimizer


def orthogonalise(matrices: Tensor) -> Tensor:
    """Pushes every singular value towards 1 with the quintic Newton-Schulz iteration."""
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Muon(Optimizer):
    def __init__(self, weights: Iterable[Tensor], *, lr: float, momentum: float) -> None:
        super().__init__(weights, {"lr": lr, "momentum": momentum})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"]:
                by_shape[weight.shape].append(weight)
            for weights in by_shape.values():
                self._update(weights, group["lr"], group["momentum"])

    def _update(self, weights: list[Any], rate: Tensor | float, momentum: float) -> None:
        """Weights of one shape go together, in a fraction of the kernels."""
        for weight in weights:
            if not self.state[weight]:
                self.state[weight]["mean"] = torch.zeros_like(weight)
        means, gradients = [self.state[w]["mean"] for w in weights], [w.grad for w in weights]
        torch._foreach_lerp_(means, gradients, 1 - momentum)
        matrices = torch.stack(torch._foreach_lerp(gradients, means, momentum)).flatten(2)
        tall = matrices.shape[1] > matrices.shape[2]
        updates = orthogonalise(matrices.mT).mT if tall else orthogonalise(matrices)
        # Scaled to the size of a typical Adam update, so that the two share a rate.
        updates = updates.float() * (rate * 0.2 * math.sqrt(max(matrices.shape[1:])))
        for weight, update in zip(weights, updates, strict=True):
            weight.sub_(update.reshape(weight.shape))


def muon_and_adam(network: nn.Module, rate: float, *, outer: tuple[str, ...]) -> list[Optimizer]:
    """Muon for the hidden layers' weights. Adam for the rest, and the layers named in `outer`."""
    named = {name: p for name, p in network.named_parameters() if p.requires_grad}
    hidden = {k for k, p in named.items() if p.ndim > 1 and not any(part in k for part in outer)}
    return [
        Muon([p for k, p in named.items() if k in hidden], lr=rate, momentum=0.8),
        Adam([p for k, p in named.items() if k not in hidden], rate / 3, (0.5, 0.99), fused=True),
    ]
