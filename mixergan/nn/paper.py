"""`mixergan`: the generator of the MixerGAN paper, layer for layer."""

from torch import Tensor, nn

from mixergan.nn.layers import decoder, encoder


def mlp(width: int) -> nn.Sequential:
    first, second = (nn.Linear(width, width, bias=False) for _ in range(2))
    return nn.Sequential(first, nn.GELU(), second)


class MixerBlock(nn.Module):
    """On [batch, channels, tokens]. Unlike MLP-Mixer's, its norms span channels and tokens."""

    def __init__(self, width: int, tokens: int) -> None:
        super().__init__()
        self.token_norm, self.token_mlp = nn.LayerNorm([width, tokens]), mlp(tokens)
        self.channel_norm, self.channel_mlp = nn.LayerNorm([width, tokens]), mlp(width)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.token_mlp(self.token_norm(x))
        return x + self.channel_mlp(self.channel_norm(x).mT).mT


class PaperGenerator(nn.Module):
    """Takes square pictures of `image_size` in [-1, 1]."""

    def __init__(
        self, *, image_size: int = 256, width: int = 256, depth: int = 9, patch_size: int = 8
    ) -> None:
        super().__init__()
        self.grid = image_size // 4 // patch_size
        self.encoder = nn.Sequential(*encoder((width // 4, width // 2, width)))
        self.to_tokens = nn.Conv2d(width, width, patch_size, stride=patch_size)
        self.blocks = nn.Sequential(*(MixerBlock(width, self.grid**2) for _ in range(depth)))
        self.from_tokens = nn.ConvTranspose2d(width, width, patch_size, stride=patch_size)
        self.decoder = nn.Sequential(*decoder((width, width // 2, width // 4)))

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.blocks(self.to_tokens(self.encoder(x)).flatten(2))
        return self.decoder(self.from_tokens(tokens.unflatten(2, (self.grid, self.grid))))
