"""`mixergan`: the generator of the MixerGAN paper, layer for layer."""

from torch import Tensor, nn

from mixergan.nn.layers import decoder, encoder


def mlp(width: int) -> nn.Sequential:
    first, second = (nn.Linear(width, width, bias=False) for _ in range(2))
    nn.init.zeros_(second.weight)  # so that a new block passes its input on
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
        if patch_size < 1 or image_size < 1 or image_size % (4 * patch_size):
            raise ValueError(
                f"image_size has to be a multiple of 4 times patch_size, and {image_size} is not "
                f"one of {4 * patch_size}."
            )
        self.image_size, self.grid = image_size, image_size // 4 // patch_size
        self.encoder = nn.Sequential(*encoder((width // 4, width // 2, width)))
        self.to_tokens = nn.Conv2d(width, width, patch_size, stride=patch_size)
        self.blocks = nn.Sequential(*(MixerBlock(width, self.grid**2) for _ in range(depth)))
        self.from_tokens = nn.ConvTranspose2d(width, width, patch_size, stride=patch_size)
        self.decoder = nn.Sequential(*decoder((width, width // 2, width // 4)))
        # The second projection starts as the first's inverse, as nearly as its rank allows.
        self.from_tokens.weight.data.copy_(nn.init.orthogonal_(self.to_tokens.weight))

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[1:] != (3, side := self.image_size, side):
            raise ValueError(
                f"This generator takes [batch, 3, {side}, {side}], and was given {list(x.shape)}. "
                "Its token-mixing layers have a weight for each pair of patches, so the size is "
                "fixed: resize the pictures, or build it with another image_size."
            )
        tokens = self.blocks(self.to_tokens(self.encoder(x)).flatten(2))
        return self.decoder(self.from_tokens(tokens.unflatten(2, (self.grid, self.grid))))
