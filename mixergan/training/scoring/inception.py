"""The Inception features behind KID and FID. Training never uses them."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
import torch.nn.functional as F
from torch import Tensor

from mixergan.errors import TrainingError
from mixergan.imaging import Pixels
from mixergan.training.backbones import INCEPTION, pretrained, to_tensor
from mixergan.training.export.checkpoints import read_checkpoint

SIZE = 299


def use_pool(block: Any, pool: Callable[[Tensor], Tensor]) -> None:
    """Feeds the block's pooling branch from `pool`, in place of its own."""
    inputs: list[Tensor] = []
    block.register_forward_pre_hook(lambda _, args: inputs.append(args[0]))
    block.branch_pool.register_forward_pre_hook(lambda *_: pool(inputs.pop()))


def standard_inception(weights: Path) -> Any:
    """The 2015 TensorFlow network, as converted by pytorch-fid. It pools in its own way."""
    model: Any = timm.create_model("inception_v3", num_classes=0)
    state = read_checkpoint(weights)
    if state.pop("fc.weight", torch.empty(0)).shape != (1008, 2048):
        raise TrainingError(f"{weights} is not pytorch-fid's pt_inception-2015-12-05 file.")
    state.pop("fc.bias", None)
    model.load_state_dict(state)
    average = partial(F.avg_pool2d, kernel_size=3, stride=1, padding=1, count_include_pad=False)
    for name in ("5b", "5c", "5d", "6b", "6c", "6d", "6e", "7b"):
        use_pool(getattr(model, f"Mixed_{name}"), average)
    use_pool(model.Mixed_7c, partial(F.max_pool2d, kernel_size=3, stride=1, padding=1))
    return model.eval()


class Inception:
    def __init__(self, device: torch.device, weights: Path | None = None) -> None:
        self.device, self.standard = device, weights is not None
        self.name = weights.name if weights else INCEPTION
        model = standard_inception(weights) if weights else pretrained(INCEPTION, num_classes=0)
        self.model = model.to(device, memory_format=torch.channels_last)

    @torch.no_grad()
    def __call__(self, pictures: Sequence[Pixels]) -> Tensor:
        if self.standard:  # published figures resize this way too
            x = torch.cat([F.interpolate(to_tensor([p]), SIZE, mode="bilinear") for p in pictures])
        else:
            x = to_tensor(pictures, SIZE)
        return self.model(x.to(self.device)).cpu()
