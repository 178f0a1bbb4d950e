"""The paper's comparison of token mixing with self-attention, counted on real modules."""

from itertools import product

import torch
from torch import Tensor, nn

GRIDS = (16, 32, 64)
CHANNELS = (128, 512)


class SelfAttention(nn.Module):
    """One head, no biases and no output projection, as the paper counts it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(channels, channels, False) for _ in range(3))
        self.scores = nn.Softmax(dim=-1)
        self.mixed = nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        scores = self.scores(self.query(x) @ self.key(x).mT / x.shape[-1] ** 0.5)
        return self.mixed(scores @ self.value(x))


class TokenMixing(nn.Module):
    """One of the two linear layers of a token-mixing MLP, as the paper counts it."""

    def __init__(self, tokens: int) -> None:
        super().__init__()
        self.mixed = nn.Linear(tokens, tokens, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.mixed(x.mT).mT


def measure(module: nn.Module, x: Tensor) -> tuple[int, int, int]:
    """Floats in the activations that the paper counts, floats in all of them, and parameters."""
    sizes: dict[nn.Module, int] = {}
    for layer in module.children():
        layer.register_forward_hook(lambda layer, _, out: sizes.update({layer: out.numel()}))
    module(x)
    counted = [layer for name, layer in module.named_children() if name in ("scores", "mixed")]
    parameters = sum(weight.numel() for weight in module.parameters())
    return sum(sizes[layer] for layer in counted), sum(sizes.values()), parameters


def tables() -> str:
    header = ["| Tokens | Channels | Self-attention | Token mixing |", "| --- | --- | --- | --- |"]
    titles = (
        "Activation floats for one sample, as the paper counts them",
        "Activation floats for one sample, with queries, keys and values too",
        "Trainable parameters",
    )
    texts = [[title, "", *header] for title in titles]
    for grid, channels in product(GRIDS, CHANNELS):
        with torch.device("meta"):  # shapes alone: nothing is allocated
            x = torch.empty(1, grid**2, channels)
            counts = measure(SelfAttention(channels), x), measure(TokenMixing(grid**2), x)
        for lines, attention, mixing in zip(texts, *counts, strict=True):
            cells = f"{grid}x{grid}", channels, f"{attention / 1000:.1f}k", f"{mixing / 1000:.1f}k"
            lines.append("| {} | {} | {} | {} |".format(*cells))
    return "\n\n".join("\n".join(lines) for lines in texts)
