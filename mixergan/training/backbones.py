"""The pretrained networks that training and scoring look through, fetched from the Hub once."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import timm
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from mixergan.errors import TrainingError
from mixergan.imaging import Pixels
from mixergan.nn.layers import fold_batch_norms, standardise

DINO = "timm/vit_small_patch14_dinov2.lvd142m"  # facebook/dinov2-small under timm's key names
RESNET = "timm/resnet18.a1_in1k"
INCEPTION = "timm/inception_v3.tv_in1k"


@contextmanager
def fetching(repository: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TrainingError(f"Cannot fetch {repository} from huggingface.co: {error}") from error


def pretrained(repository: str, **options: Any) -> Any:
    with fetching(repository):
        model = timm.create_model(repository.removeprefix("timm/"), pretrained=True, **options)
    return model.eval().requires_grad_(False)


def stack(pictures: Iterable[Pixels]) -> Tensor:
    """A batch of bytes, [count, planes, height, width]."""
    return torch.from_numpy(np.stack(list(pictures))).permute(0, 3, 1, 2)


def from_bytes(batch: Tensor) -> Tensor:
    return batch / 127.5 - 1


def to_tensor(pictures: Iterable[Pixels], size: int | None = None) -> Tensor:
    """A batch in [-1, 1], optionally squashed to a square with Pillow's bicubic filter."""
    if size:
        bicubic = Image.Resampling.BICUBIC
        pictures = [np.asarray(Image.fromarray(p).resize((size, size), bicubic)) for p in pictures]
    return from_bytes(stack(pictures))


def to_pixels(batch: Tensor) -> Pixels:
    return ((batch + 1) * 127.5).round().clamp(0, 255).byte().permute(0, 2, 3, 1).cpu().numpy()


class Dino:
    """DINOv2-small at one input size."""

    def __init__(self, size: int, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        self.size, self.grid, self.device, self.dtype = size, size // 14, device, dtype
        # timm antialiases the position embedding when it resizes it; DINOv2's authors do not.
        embedding = pretrained(DINO).pos_embed
        patches = embedding[:, 1:].unflatten(1, (37, 37)).permute(0, 3, 1, 2)
        patches = F.interpolate(patches, (self.grid, self.grid), mode="bicubic").flatten(2).mT
        self.model = pretrained(DINO, img_size=size)
        self.model.pos_embed.copy_(torch.cat([embedding[:, :1], patches], dim=1))
        self.model.to(device, dtype)

    @torch.no_grad()
    def __call__(self, pictures: Sequence[Pixels]) -> tuple[Tensor, Tensor, Tensor]:
        """The final tokens, and the last block's queries and keys; the class token comes first."""
        x = standardise(to_tensor(pictures, self.size).to(self.device)).to(self.dtype)
        last = self.model.blocks[-1]
        x = self.model.blocks[:-1](self.model._pos_embed(self.model.patch_embed(x)))
        queries, keys, _ = last.attn.qkv(last.norm1(x)).float().chunk(3, dim=-1)
        return self.model.norm(last(x)).float(), queries, keys


class ResnetStages(nn.Module):
    """The first stages of a frozen ResNet-18, each position scaled to unit mean square."""

    def __init__(self, depth: int = 4) -> None:
        super().__init__()
        net = fold_batch_norms(pretrained(RESNET))
        first = nn.Sequential(net.conv1, net.maxpool, net.act1, net.layer1)
        self.stages = nn.ModuleList([first, net.layer2, net.layer3, net.layer4][:depth])
        self.requires_grad_(False)

    def forward(self, x: Tensor) -> list[Tensor]:
        features = []
        x = standardise(x)
        for stage in self.stages:
            x = stage(x)
            features.append(unit_scale(x))
        return features


class DinoStages(nn.Module):
    """Likewise, the patch tokens after the third, sixth and ninth block of a frozen DINOv2."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = 14 * math.ceil(size / 14)
        self.net = pretrained(DINO, img_size=self.size)
        self.blocks = self.net.prune_intermediate_layers([2, 5, 8])

    def forward(self, x: Tensor) -> list[Tensor]:
        x = standardise(F.interpolate(x, self.size, mode="bilinear"))
        features = self.net.forward_intermediates(x, self.blocks, intermediates_only=True)
        return [unit_scale(tokens) for tokens in features]


def unit_scale(x: Tensor) -> Tensor:
    return F.rms_norm(x.movedim(1, -1), x.shape[1:2], eps=1e-4).movedim(-1, 1)
