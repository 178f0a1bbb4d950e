"""The baseline: CycleGAN from stock torch layers, in eager float32."""

import torch
from torch import Tensor, nn


class Block(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def normed(layer: nn.Conv2d | nn.ConvTranspose2d, slope: float = 0) -> list[nn.Module]:
    activation = nn.LeakyReLU(slope, inplace=True) if slope else nn.ReLU(inplace=True)
    return [layer, nn.InstanceNorm2d(layer.out_channels), activation]


def generator() -> nn.Module:
    def conv(inputs: int, outputs: int, size: int) -> nn.Conv2d:
        return nn.Conv2d(inputs, outputs, size, padding=size // 2, padding_mode="reflect")

    layers = normed(conv(3, 64, 7))
    for width in (64, 128):
        layers += normed(nn.Conv2d(width, 2 * width, 3, 2, 1))
    for _ in range(9):
        layers.append(Block(*normed(conv(256, 256, 3)), *normed(conv(256, 256, 3))[:2]))
    for width in (128, 64):
        layers += normed(nn.ConvTranspose2d(2 * width, width, 3, 2, 1, 1))
    return nn.Sequential(*layers, conv(64, 3, 7), nn.Tanh())


def discriminator() -> nn.Module:
    layers: list[nn.Module] = [nn.Conv2d(3, 64, 4, 2, 1), nn.LeakyReLU(0.2, inplace=True)]
    for width, stride in ((64, 2), (128, 2), (256, 1)):
        layers += normed(nn.Conv2d(width, 2 * width, 4, stride, 1), 0.2)
    return nn.Sequential(*layers, nn.Conv2d(512, 1, 4, 1, 1))


class Loop:
    """The same losses as the `cyclegan` recipe, in the usual two phases."""

    def __init__(self) -> None:
        self.generators = nn.ModuleList([generator(), generator()])
        self.judges = nn.ModuleList([discriminator(), discriminator()])
        self.optimisers = [
            torch.optim.Adam(part.parameters(), 2e-4, (0.5, 0.999))
            for part in (self.generators, self.judges)
        ]

    def step(self, pictures: Tensor) -> None:
        l1, fakes, losses = nn.functional.l1_loss, [], []
        self.judges.requires_grad_(False)
        for way in (0, 1):
            there, back = self.generators[way], self.generators[1 - way]
            source, target = pictures[way], pictures[1 - way]
            fakes.append(fake := there(source))
            losses.append((self.judges[way](fake) - 1).square().mean())
            losses.append(10 * l1(back(fake), source) + 5 * l1(there(target), target))
        self.update(0, losses)

        self.judges.requires_grad_(True)
        scores = [(j(pictures[1 - n]), j(fakes[n].detach())) for n, j in enumerate(self.judges)]
        self.update(1, [((real - 1).square() + fake.square()).mean() / 2 for real, fake in scores])

    def update(self, which: int, losses: list[Tensor]) -> None:
        self.optimisers[which].zero_grad()
        torch.stack(losses).sum().backward()
        self.optimisers[which].step()
