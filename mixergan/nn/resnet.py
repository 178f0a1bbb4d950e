"""`resnet`: CycleGAN's generator, with the key names of its reference implementation."""

from collections.abc import Sequence

from torch import Tensor, nn

from mixergan.nn.layers import InstanceNorm, activated, decoder, encoder, initialise


class SeparableConv(nn.Module):
    """GAN Compression's stand-in for a 3x3 convolution."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        depthwise = nn.Conv2d(inputs, inputs, 3, groups=inputs)
        self.conv = nn.Sequential(depthwise, InstanceNorm(), nn.Conv2d(inputs, outputs, 1))

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x)


class ResidualBlock(nn.Module):
    def __init__(self, width: int, inner: int, separable: bool) -> None:
        super().__init__()

        def conv(inputs: int, outputs: int) -> list[nn.Module]:
            layer = SeparableConv(inputs, outputs) if separable else nn.Conv2d(inputs, outputs, 3)
            return [nn.ReflectionPad2d(1), layer]

        first, second = conv(width, inner), conv(inner, width)
        self.conv_block = nn.Sequential(*activated(*first), *second, InstanceNorm())

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv_block(x)


class ResnetGenerator(nn.Module):
    """Takes pictures in [-1, 1] whose sides are multiples of 4.

    A pruned network gives `stage_widths` (three down, two up) and one `inner_widths` a block.
    """

    def __init__(
        self,
        *,
        width: int = 256,
        depth: int = 9,
        separable: bool = False,
        stage_widths: Sequence[int] = (),
        inner_widths: Sequence[int] = (),
    ) -> None:
        super().__init__()
        a, b, trunk, c, d = stage_widths or (width // 4, width // 2, width, width // 2, width // 4)
        blocks = [ResidualBlock(trunk, n, separable) for n in inner_widths or [trunk] * depth]
        self.model = nn.Sequential(*encoder((a, b, trunk)), *blocks, *decoder((trunk, c, d)))
        initialise(self)

    def forward(self, x: Tensor) -> Tensor:
        return self.model(x)
