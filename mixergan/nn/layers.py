"""Pieces that several of the networks share."""

from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class InstanceNorm(nn.Module):
    """`nn.InstanceNorm2d`, but on a CPU through the one norm that is fast in channels-last."""

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cuda or torch.compiler.is_exporting():
            return F.instance_norm(x)
        samples = [F.batch_norm(sample, None, None, training=True) for sample in x.split(1)]
        return torch.cat(samples) if len(samples) > 1 else samples[0]


def activated(*layers: nn.Module) -> list[nn.Module]:
    return [*layers, InstanceNorm(), nn.ReLU(inplace=True)]


def halve(inputs: int, outputs: int) -> list[nn.Module]:
    return activated(nn.Conv2d(inputs, outputs, 3, stride=2, padding=1))


def double(inputs: int, outputs: int) -> list[nn.Module]:
    return activated(nn.ConvTranspose2d(inputs, outputs, 3, stride=2, padding=1, output_padding=1))


def encoder(widths: tuple[int, int, int]) -> list[nn.Module]:
    """From RGB to a quarter of the size."""
    stem = activated(nn.ReflectionPad2d(3), nn.Conv2d(3, widths[0], 7))
    return [*stem, *halve(*widths[:2]), *halve(*widths[1:])]


def decoder(widths: tuple[int, int, int]) -> list[nn.Module]:
    """From a quarter of the size back to RGB."""
    head = [nn.ReflectionPad2d(3), nn.Conv2d(widths[2], 3, 7), nn.Tanh()]
    return [*double(*widths[:2]), *double(*widths[1:]), *head]


def initialise(network: nn.Module) -> None:
    """CycleGAN's initial values."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            nn.init.normal_(layer.weight, std=0.02)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def constants(x: Tensor, *values: float) -> Tensor:
    """Like `x.new_tensor(values)`, with no copy from the host, which a CUDA graph cannot record."""
    return torch.cat([x.new_full((1,), value) for value in values])


def standardise(x: Tensor) -> Tensor:
    """From [-1, 1] to the ImageNet statistics that pretrained networks expect."""
    mean = constants(x, 0.485, 0.456, 0.406)[:, None, None]
    deviation = constants(x, 0.229, 0.224, 0.225)[:, None, None]
    return (x - (2 * mean - 1)) / (2 * deviation)


def fold_batch_norms(network: Any) -> Any:
    """Merges each batch norm into the convolution before it, which saves a pass over its output."""
    for parent in list(network.modules()):
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, conv_name, nn.utils.fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, getattr(norm, "act", nn.Identity()))  # timm's hold one
    return network
