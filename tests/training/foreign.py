"""Other projects' generators, as reference forward passes that share nothing with our networks."""

import torch
import torch.nn.functional as F
from torch import nn


class Filter(nn.Module):
    """CUT's resampling, by a binomial filter that its checkpoints hold."""

    def __init__(self, width, doubles):
        super().__init__()
        taps = torch.tensor([1.0, 3, 3, 1] if doubles else [1.0, 2, 1])
        self.register_buffer("filt", (taps[:, None] * taps / 16).repeat(width, 1, 1, 1))
        self.doubles = doubles

    def forward(self, x):
        x = F.pad(x, [1] * 4, "replicate" if self.doubles else "reflect")
        if self.doubles:
            return F.conv_transpose2d(x, self.filt, stride=2, padding=3, groups=x.shape[1])
        return F.conv2d(x, self.filt, stride=2, groups=x.shape[1])


class Nested(nn.Module):
    """Layers under a name. `join` merges their output with their input."""

    def __init__(self, name, layers, join=lambda x, y: y):
        super().__init__()
        self.add_module(name, nn.Sequential(*layers))
        self.join = join

    def forward(self, x):
        return self.join(x, next(self.children())(x))


def as_if_trained(network):
    """A new batch norm does nothing, so leaving it out would go unnoticed."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            for values in (layer.weight, layer.running_var):
                values.data.uniform_(0.3, 1.5)
            for values in (layer.bias, layer.running_mean):
                values.data.normal_(std=0.2)
    return network.eval()


def resnet(
    blocks=2, dropout=False, norm=nn.InstanceNorm2d, channels=3, down=False, up=False, width=4
):
    """With `down` and `up` it is CUT's."""
    bias, trunk = norm is nn.InstanceNorm2d, 4 * width

    def stage(kind, *sizes):
        return [layer := kind(*sizes, bias=bias), norm(layer.out_channels), nn.ReLU()]

    layers = [nn.ReflectionPad2d(3), *stage(nn.Conv2d, channels, width, 7)]
    for n in (width, 2 * width):
        layers += stage(nn.Conv2d, n, 2 * n, 3, 1 if down else 2, 1) + [Filter(2 * n, False)] * down
    for _ in range(blocks):
        first, second = ([nn.ReflectionPad2d(1), *stage(nn.Conv2d, trunk, trunk, 3)] for _ in "12")
        inside = [*first, *[nn.Dropout()] * dropout, *second[:-1]]
        layers.append(Nested("conv_block", inside, torch.add))
    for n in (2 * width, width):
        smooth = [Filter(2 * n, True), *stage(nn.Conv2d, 2 * n, n, 3, 1, 1)]
        layers += smooth if up else stage(nn.ConvTranspose2d, 2 * n, n, 3, 2, 1, 1)
    layers += [nn.ReflectionPad2d(3), nn.Conv2d(width, 3, 7), nn.Tanh()]
    return as_if_trained(Nested("model", layers))


def unet(widths=(4, 8, 16, 16, 16), norm=nn.BatchNorm2d, dropout=False):
    """Its activations work in place, as pix2pix's do, and so reach the skip connections."""
    sizes = {"kernel_size": 4, "stride": 2, "padding": 1, "bias": norm is nn.InstanceNorm2d}
    below = []
    for outer, inner in zip(widths[-2::-1], widths[::-1], strict=False):
        layers = [nn.LeakyReLU(0.2, True), nn.Conv2d(outer, inner, **sizes)]
        layers += [norm(inner), *below] if below else []
        layers += [nn.ReLU(True), nn.ConvTranspose2d(inner << len(below), outer, **sizes)]
        layers += [norm(outer), *[nn.Dropout()] * dropout]
        below = [Nested("model", layers, lambda x, y: torch.cat([x, y], 1))]
    head = [nn.ReLU(True), nn.ConvTranspose2d(2 * widths[0], 3, 4, 2, 1), nn.Tanh()]
    network = nn.Sequential()
    network.add_module("model", Nested("model", [nn.Conv2d(3, widths[0], **sizes), *below, *head]))
    return as_if_trained(network)
