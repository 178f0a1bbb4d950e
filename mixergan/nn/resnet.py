"""`resnet`: CycleGAN's generator, with the key names of its reference implementation."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mixergan.nn.layers import initialise
from mixergan.nn.norms import Norm, norm_layer


class SeparableConv(nn.Module):
    """GAN Compression's stand-in for a 3x3 convolution."""

    def __init__(self, inputs: int, outputs: int, norm: Norm) -> None:
        super().__init__()
        depthwise, pointwise = (
            nn.Conv2d(inputs, inputs, 3, groups=inputs),
            nn.Conv2d(inputs, outputs, 1),
        )
        self.conv = nn.Sequential(depthwise, norm_layer(norm, inputs), pointwise)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x)


class BlurredHalving(nn.Module):
    """CUT's stand-in for a stride: it blurs first, so that fine texture does not alias."""

    kernel: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        taps = torch.tensor([0.25, 0.5, 0.25])
        self.register_buffer("kernel", taps.outer(taps).repeat(width, 1, 1, 1), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        padded = F.pad(x, (1, 1, 1, 1), mode="reflect")
        return F.conv2d(padded, self.kernel, stride=2, groups=len(self.kernel))


class ResidualBlock(nn.Module):
    def __init__(self, width: int, inner: int, separable: bool, norm: Norm) -> None:
        super().__init__()

        def conv(a: int, b: int) -> list[nn.Module]:
            layer = SeparableConv(a, b, norm) if separable else nn.Conv2d(a, b, 3)
            return [nn.ReflectionPad2d(1), layer, norm_layer(norm, b)]

        first, second = conv(width, inner), conv(inner, width)
        self.conv_block = nn.Sequential(*first, nn.ReLU(inplace=True), *second)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv_block(x)


class ResnetGenerator(nn.Module):
    """Takes pictures in [-1, 1] whose sides are multiples of 4.

    A pruned network gives `stage_widths` (three down, two up) and one `inner_widths` a block.
    CUT's has `smooth_down` and `smooth_up`: it resamples by fixed filters, and not by strides.
    """

    def __init__(
        self,
        *,
        width: int = 256,
        depth: int = 9,
        separable: bool = False,
        stage_widths: Sequence[int] = (),
        inner_widths: Sequence[int] = (),
        norm: Norm = "instance",
        smooth_down: bool = False,
        smooth_up: bool = False,
    ) -> None:
        super().__init__()

        def activated(conv: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
            return [conv, norm_layer(norm, conv.out_channels), nn.ReLU(inplace=True)]

        def down(inputs: int, outputs: int) -> list[nn.Module]:
            layers = activated(nn.Conv2d(inputs, outputs, 3, 1 if smooth_down else 2, padding=1))
            return [*layers, BlurredHalving(outputs)] if smooth_down else layers

        def up(inputs: int, outputs: int) -> list[nn.Module]:
            if not smooth_up:
                return activated(nn.ConvTranspose2d(inputs, outputs, 3, 2, 1, output_padding=1))
            doubling = nn.Upsample(scale_factor=2, mode="bilinear")
            return [doubling, *activated(nn.Conv2d(inputs, outputs, 3, padding=1))]

        a, b, trunk, c, d = stage_widths or (width // 4, width // 2, width, width // 2, width // 4)
        blocks = [ResidualBlock(trunk, n, separable, norm) for n in inner_widths or [trunk] * depth]
        stem = [nn.ReflectionPad2d(3), *activated(nn.Conv2d(3, a, 7))]
        body = [*down(a, b), *down(b, trunk), *blocks, *up(trunk, c), *up(c, d)]
        self.model = nn.Sequential(
            *stem, *body, nn.ReflectionPad2d(3), nn.Conv2d(d, 3, 7), nn.Tanh()
        )
        initialise(self)

    def forward(self, x: Tensor) -> Tensor:
        return self.model(x)
