"""Discriminators. Each gives a map of scores: 1 where a picture looks real, 0 where it does not."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from mixergan.nn.layers import InstanceNorm, initialise
from mixergan.nn.minibatch import RegionalMinibatchDiscrimination

MINIBATCH_KERNELS = 16


class PatchGAN(nn.Sequential):
    """CycleGAN's 70x70 discriminator. `spectral` swaps its instance norms for spectral ones."""

    def __init__(self, *, width: int = 64, spectral: bool = False, minibatch: bool = False) -> None:
        super().__init__()
        for index, (inputs, outputs) in enumerate(pairwise([3, *(width << n for n in range(4))])):
            self.append(nn.Conv2d(inputs, outputs, 4, stride=2 if index < 3 else 1, padding=1))
            if index and not spectral:
                self.append(InstanceNorm())
            self.append(nn.LeakyReLU(0.2))
        if minibatch:
            self.append(RegionalMinibatchDiscrimination(8 * width, MINIBATCH_KERNELS))
        self.append(nn.Conv2d(8 * width + minibatch * MINIBATCH_KERNELS, 1, 4, padding=1))
        initialise(self)
        for layer in self:
            if spectral and isinstance(layer, nn.Conv2d):
                spectral_norm(layer)


def feature_head(inputs: int, width: int, size: int, stride: int) -> nn.Sequential:
    return nn.Sequential(
        spectral_norm(nn.Conv2d(inputs, width, size, stride, padding=size // 2)),
        nn.LeakyReLU(0.2),
        spectral_norm(nn.Conv2d(width, 64, 3, padding=1)),
        nn.LeakyReLU(0.2),
        spectral_norm(nn.Conv2d(64, 1, 1)),
    )


class FeatureDiscriminator(nn.ModuleList):
    """A narrow PatchGAN on the pixels, and a small head on each stage of the frozen backbones."""

    def __init__(self, *, depth: int = 4, dino: bool = False, minibatch: bool = False) -> None:
        super().__init__([PatchGAN(width=16, spectral=True, minibatch=minibatch)])
        heads = [(64, 64, 3, 2), (128, 96, 3, 2), (256, 128, 1, 1), (512, 128, 1, 1)]
        self.extend(feature_head(*sizes) for sizes in heads[:depth] + dino * 3 * [(384, 128, 1, 1)])

    def forward(self, views: list[Tensor]) -> list[Tensor]:
        return [head(view).float() for head, view in zip(self, views, strict=True)]
