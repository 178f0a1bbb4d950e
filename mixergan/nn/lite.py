"""`mixergan-lite`: a small U-Net with an MLP-Mixer bottleneck that predicts an edit."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

GRID = 8  # token mixing needs a fixed token count, so the bottleneck is resampled to GRID x GRID
ORIENTATIONS = 8


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1, gain: float = 1.5) -> nn.Conv2d:
    """There is no normalisation, so the initial values have to preserve the signal's scale."""
    layer = nn.Conv2d(inputs, outputs, size, stride, padding=(size - 1) // 2)
    nn.init.normal_(layer.weight, std=gain / math.sqrt(inputs * size * size))
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer


def mlp(width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, 2 * width), nn.SiLU(), nn.Linear(2 * width, width))


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = conv(width, width)
        self.second = conv(width, width, gain=0.5)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(F.silu(self.first(x)))


class MixerBlock(nn.Module):
    def __init__(self, tokens: int, width: int) -> None:
        super().__init__()
        self.token_norm, self.token_mlp = nn.LayerNorm(width), mlp(tokens)
        self.channel_norm, self.channel_mlp = nn.LayerNorm(width), mlp(width)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.token_mlp(self.token_norm(x).mT).mT
        return x + self.channel_mlp(self.channel_norm(x))


class GlobalContext(nn.Module):
    """Adds to every position what the Mixer blocks make of the whole picture."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.blocks = nn.Sequential(*(MixerBlock(GRID * GRID, width) for _ in range(depth)))

    def forward(self, x: Tensor) -> Tensor:
        tokens = F.interpolate(x, (GRID, GRID), mode="bilinear").flatten(2).mT
        context = (self.blocks(tokens) - tokens).mT.unflatten(2, (GRID, GRID))
        return x + F.interpolate(context, x.shape[2:], mode="bilinear")


class Up(nn.Module):
    """A decoder stage, which can paint with plane waves.

    Convolutions give a flat output for a flat input, so a plain U-Net cannot stripe a white
    horse. Here the coarser stage also sets the local amplitude of fixed sine and cosine waves,
    and so chooses the direction, spacing and phase of a texture wherever it wants one.
    With no `periods` it has no waves.
    """

    waves: Tensor

    def __init__(self, inputs: int, width: int, periods: tuple[float, ...]) -> None:
        super().__init__()
        self.offset = conv(inputs, width, 1, gain=1.0)
        self.amplitude = conv(inputs, width, 1, gain=0.2) if periods else None
        self.merge = conv(width, width)
        waves = [
            (math.cos(angle) * math.tau / period, math.sin(angle) * math.tau / period, phase)
            for index, period in enumerate(periods)
            for step in range(ORIENTATIONS)
            for angle in [(step + index % 2 / 2) * math.pi / ORIENTATIONS]
            for phase in (0, math.pi / 2)
        ]
        self.register_buffer("waves", torch.tensor(waves).view(-1, 3).T, persistent=False)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        plain = skip + F.interpolate(self.offset(x), scale_factor=2.0)
        if self.amplitude is None:
            return F.silu(self.merge(plain))
        rows = torch.arange(skip.shape[2], device=x.device).view(1, 1, -1, 1)
        columns = torch.arange(skip.shape[3], device=x.device).view(1, 1, 1, -1)
        per_column, per_row, phase = self.waves[:, None, :, None, None].unbind()
        across, down = per_column * columns + phase, per_row * rows
        waves = across.sin() * down.cos() + across.cos() * down.sin()  # the sine of their sum
        waves = waves.to(skip.dtype, memory_format=torch.channels_last)
        amplitude = F.interpolate(self.amplitude(x), scale_factor=2.0)
        return F.silu(self.merge(plain + amplitude * waves))


class LiteGenerator(nn.Module):
    """Takes pictures in [-1, 1] whose sides are multiples of 16.

    If `masked`, a fourth channel is 1 on the subject and -1 elsewhere, and only the subject is
    changed. If `gated`, as in bundles and runs of format 1, the network
    finds the subject by itself and returns the rest unchanged. `waves` lets it draw a pattern on a
    plain coat: see `Up`.
    """

    def __init__(
        self, *, depth: int = 4, masked: bool = False, gated: bool = True, waves: bool = True
    ) -> None:
        super().__init__()
        self.masked, self.gated = masked, gated
        self.down2 = nn.Sequential(conv(3 + masked, 32, 4, 2), nn.SiLU())
        self.down4 = nn.Sequential(conv(32, 64, 3, 2), nn.SiLU())
        self.down8 = nn.Sequential(conv(64, 96, 3, 2), nn.SiLU(), Residual(96))
        self.down16 = nn.Sequential(conv(96, 128, 3, 2), nn.SiLU(), Residual(128))
        self.context = GlobalContext(128, depth) if depth else nn.Identity()
        self.middle = nn.Sequential(Residual(128), conv(128, 96, 1, gain=1.0))
        self.up8 = Residual(96)
        self.up4 = Up(96, 64, periods=(2.6, 3.3, 4.3, 6.0) * waves)  # 10 to 24 px in the picture
        self.up2 = Up(64, 32, periods=(3.0, 4.1) * waves)  # 6 and 8 px
        self.head = conv(32, (4 + gated) * 4, gain=0.1)
        with torch.no_grad():  # the four sub-pixels start alike, or training starts chequered
            self.head.weight.copy_(self.head.weight[::4].repeat_interleave(4, 0))

    def forward(self, x: Tensor) -> Tensor:
        half = self.down2(x)
        quarter = self.down4(half)
        eighth = self.down8(quarter)
        y = self.middle(self.context(self.down16(eighth)))
        y = self.up8(eighth + F.interpolate(y, scale_factor=2.0, mode="bilinear"))
        y = self.up2(self.up4(y, quarter), half)
        planes = F.pixel_shuffle(self.head(y), 2).float().flatten(2)  # flat, they split for free
        old = x.flatten(2)[:, :3]
        # The fourth plane fades the old texture out, so that the new need not cancel it.
        change = planes[:, :3] - planes[:, 3:4] * old
        if self.gated:
            change = change * (0.5 * planes[:, 4:] + 0.85).clamp(0, 1)
        if self.masked:
            change = change * (0.5 * x.flatten(2)[:, 3:] + 0.5)
        return (old + change).unflatten(2, x.shape[2:])

    def start_from(self, weights: dict[str, Tensor]) -> None:
        """Takes the weights of a generator that may differ in being `masked` or `gated`."""
        for name, ours in self.state_dict().items():
            common = tuple(
                slice(min(sizes)) for sizes in zip(ours.shape, weights[name].shape, strict=True)
            )
            ours.zero_()[common] = weights[name][common]
