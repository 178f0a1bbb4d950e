"""Random changes to a batch, for the `fast` objective."""

import torch
import torch.nn.functional as F
from torch import Tensor


def paste_subjects(x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Gives one picture in four a neighbour's subject too, so that no setting gives it away."""
    guest = mask.roll(1, 0) * (torch.rand(len(x), 1, 1, 1) < 1 / 4).to(x.device)
    return torch.lerp(x, x.roll(1, 0), guest), torch.maximum(mask, guest)


def tile(x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Makes the first picture four of half the size. Masks miss subjects that really are small."""
    both = torch.cat([x, mask], dim=1)
    quarters = F.avg_pool2d(both[torch.arange(4) % len(x)], 2)
    tiled = quarters.unflatten(0, (2, 2)).permute(2, 0, 3, 1, 4).reshape(both[:1].shape)
    x, mask = torch.cat([tiled, both[1:]]).split(3, dim=1)
    return x, mask


def step_back(x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Shrinks half of the pictures, and sharpens some. Crops alone only enlarge and soften."""
    chance, across, down, crisp = torch.rand(4, len(x))
    zoom = torch.stack([1.05 + 0.3 * across + 0.3 * down, 1.1 + 0.7 * down], dim=1)
    transform = F.pad(zoom.diag_embed(), (0, 1)).to(x.device)
    both = torch.cat([x, mask], dim=1)
    with torch.autocast(x.device.type, enabled=False):
        grid = F.affine_grid(transform, list(both.shape), align_corners=False)
        far = F.grid_sample(both, grid, padding_mode="reflection", align_corners=False)
    x, mask = far.where((chance < 0.5).view(-1, 1, 1, 1).to(x.device), both).split(3, dim=1)
    detail = x - F.avg_pool2d(x, 3, 1, 1, count_include_pad=False)
    x = x + detail * (2 * crisp - 0.8).clamp(min=0).view(-1, 1, 1, 1).to(x.device)
    return x.contiguous(memory_format=torch.channels_last), mask.contiguous()


def jitter_colour(x: Tensor) -> Tensor:
    """Varies exposure, contrast, saturation and tint, so that no colour gives a subject away."""
    noise = torch.rand(len(x), 6, 1, 1).to(x.device) * 2 - 1
    grey = x.mean(1, keepdim=True)
    x = grey + (x - grey) * (1 + 0.5 * noise[:, :1]) + 0.05 * noise[:, 3:]
    return (x * (1 + 0.2 * noise[:, 1:2]) + 0.15 * noise[:, 2:3]).clamp(-1, 1)


def bleach(x: Tensor, mask: Tensor) -> Tensor:
    """Turns one subject in six pale, keeping its shading: pale subjects are rare and hard."""
    grey = x.mean(1, keepdim=True)
    level = (grey * mask).sum((2, 3), keepdim=True) / (mask.sum((2, 3), keepdim=True) + 1)
    chance, shade = torch.rand(2, len(x), 1, 1, 1).to(x.device)
    pale = (0.3 + 0.5 * shade + 0.7 * (grey - level) + 0.2 * (x - grey)).clamp(-1, 1)
    return torch.lerp(x, pale, mask * (chance < 1 / 6))


def widen(mask: Tensor) -> Tensor:
    """The mask with a soft margin of about 8 px."""
    small = F.max_pool2d(F.avg_pool2d(mask, 4), 5, stride=1, padding=2)
    return F.interpolate(small, scale_factor=4.0, mode="bilinear")


def subject_window(
    picture: Tensor, mask: Tensor, size: int, *, spread: float
) -> tuple[Tensor, Tensor]:
    """A randomly zoomed window on part of the subject, with the scenery greyed, and its mask.

    A `spread` above 1 pushes it towards the borders.
    """
    count, _, height, width = picture.shape
    odds = F.adaptive_avg_pool2d(mask, 16).flatten(1).cpu() + 1e-6
    cell = torch.multinomial(odds, 2, replacement=True)
    centre = (
        torch.stack([cell % 16, cell // 16], 1).float().mean(2) + torch.rand(count, 2)
    ) / 8 - 1
    zoom = torch.empty(count, 1).uniform_(-0.2, 0.3).exp()
    extent = (zoom * size / torch.tensor([width, height])).clamp(max=1)
    centre = (spread * centre).clamp(extent - 1, 1 - extent)
    transform = torch.cat([extent.diag_embed(), centre[..., None]], 2)
    with torch.autocast(picture.device.type, enabled=False):
        grid = F.affine_grid(transform.to(picture.device), [count, 1, size, size], False)
        view, weight = (
            F.grid_sample(x, grid, padding_mode="border", align_corners=False)
            for x in (picture * widen(mask), mask)
        )
    return view.contiguous(memory_format=torch.channels_last), weight
