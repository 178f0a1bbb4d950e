"""The terms of the painters' objectives."""

import torch
import torch.nn.functional as F
from torch import Tensor


def squared_error(scores: list[Tensor], goal: float, mask: Tensor) -> Tensor:
    """The least-squares GAN loss over the subject, summed over the discriminator's heads."""
    mask = mask / (mask.mean((2, 3), keepdim=True) + 0.1)  # small subjects count nearly as much
    weights = [F.adaptive_avg_pool2d(mask, (s.shape[2], s.shape[3])) + 0.01 for s in scores]
    errors = [
        (w * (s - goal).square()).sum() / w.sum() for s, w in zip(scores, weights, strict=True)
    ]
    return torch.stack(errors).sum()


def invented_detail(before: Tensor, after: Tensor) -> Tensor:
    """Added gradients relative to the picture's own, so they are dearest in a clear sky.

    They grow cheaper towards the ground, where smooth snow may have to become grass.
    """
    costs = []
    for axis in (2, 3):
        old, new = (
            F.avg_pool2d(x.diff(dim=axis).abs().mean(1, keepdim=True), 3, 1, 1)
            for x in (before, after)
        )
        height = torch.linspace(1, 0, old.shape[2], device=old.device)[:, None]
        costs.append(((0.5 + 3 * height.square()) * (new - old).relu() / (old + 0.02)).mean())
    return costs[0] + costs[1]


def invented_colour(before: Tensor, after: Tensor, *, length: int = 2) -> Tensor:
    """Edges of colour where the picture had no edge: rainbow streaks, or blotches.

    Edges are averaged along `length` pixels. Foliage then cancels out, and hides no long streak.
    """
    costs = []
    for axis, cell in ((2, (2, length)), (3, (length, 2))):
        old, new = (F.avg_pool2d(x, cell).diff(dim=axis) for x in (before, after))
        old_edge, new_edge = ((x - x.mean(1, keepdim=True)).abs().mean(1) for x in (old, new))
        costs.append((new_edge - old_edge - 0.15 * old.mean(1).abs()).relu().mean())
    return costs[0] + costs[1]


def uneven_colours(before: Tensor, after: Tensor) -> Tensor:
    """How differently pixels of about the same colour were painted, wherever in a picture they are.

    A gap between trees, or a reflection, then has to turn as dark as the open sky does.
    """
    # Every seventh pixel is compared with the rest. Colours within about 0.12 count as alike.
    old, new = (x[..., 3::7, 3::7].flatten(2).mT.float() for x in (before, after))
    alike = (-torch.cdist(old, old).square() / (2 * 0.12**2)).softmax(2)
    change = new - 0.15 * old  # a little of the difference between two such pixels should stay
    return (change - alike @ change).abs().mean()


def changed_edges(before: Tensor, after: Tensor) -> Tensor:
    """How much the steps between neighbouring pixels differ: a blur costs, and so does a grid."""
    down, across = ((after - before).diff(dim=axis).abs().mean() for axis in (2, 3))
    return down + across


def steepness(x: Tensor, side: int) -> Tensor:
    """The root mean square gradient in squares of that side, 4 pixels apart."""
    squares = x.diff(dim=2)[..., 1:].square() + x.diff(dim=3)[:, :, 1:].square()
    return (F.avg_pool2d(squares.mean(1, keepdim=True), side, 4) + 1e-5).sqrt()


def spots(before: Tensor, after: Tensor) -> Tensor:
    """How far the new texture stands out, in places, from that around it and from the old.

    A few bold marks can fool a discriminator as well as brush strokes everywhere would.
    """
    old, new = F.max_pool2d(steepness(before, 4), 3, 1, 1), steepness(after, 4)
    around = F.avg_pool2d(new.detach(), 11, 1, 5, count_include_pad=False)
    return (new - torch.maximum(1.5 * around, 1.2 * old)).relu().mean()


def lost_structure(before: Tensor, after: Tensor, cells: tuple[int, ...]) -> Tensor:
    """How little the brightness still follows the old nearby, on cells of those sizes in pixels.

    It is a correlation, so a place may become darker, lighter or fainter at no cost.
    """
    costs = []
    for cell in cells:
        old, new = (F.avg_pool2d(x.mean(1, keepdim=True), cell) for x in (before, after))
        planes = torch.cat([old, new, old * old, new * new, old * new], dim=1)
        old, new, old_squares, new_squares, products = F.avg_pool2d(planes, 6, 2).unbind(1)
        old_variance, new_variance = old_squares - old * old, new_squares - new * new
        spread = ((old_variance + 1e-4) * (new_variance + 1e-4)).sqrt()
        matters = old_variance / (old_variance + 2e-3)  # a flat place has no structure to lose
        costs.append((matters * (1 - (products - old * new) / spread)).mean())
    return torch.stack(costs).mean()


def lost_shading(before: Tensor, after: Tensor, mask: Tensor) -> Tensor:
    """How little the subject's light and shade, at a scale above its texture, follow the old."""
    weight = F.avg_pool2d(mask, 8)

    def shading(x: Tensor) -> Tensor:
        light = F.avg_pool2d(x.mean(1, keepdim=True) * mask, 8)
        near, wide = (
            F.avg_pool2d(light, size, 1, size // 2)
            / (F.avg_pool2d(weight, size, 1, size // 2) + 1e-3)
            for size in (3, 9)
        )
        return ((near - wide) * weight).flatten(1)

    return 1 - F.cosine_similarity(shading(before), shading(after), eps=0.3).mean()


def lost_marks(before: Tensor, after: Tensor, mask: Tensor) -> Tensor:
    """How much has faded of the small things that stand out on a subject: eyes, nostrils, straps.

    They are measured against the subject's usual contrast, so a zebra's stripes are not among them.
    """
    # Near the outline the contrast is with the scenery. Half the size costs a quarter as much.
    inside = (F.avg_pool2d(F.avg_pool2d(mask, 2), 5, 1, 2) > 0.9).float()
    greys = (F.avg_pool2d(x.mean(1, keepdim=True), 2) for x in (before, after))
    old, new = (x - F.avg_pool2d(x, 5, 1, 2, count_include_pad=False) for x in greys)
    area = inside.sum((1, 2, 3), keepdim=True) + 1
    usual = (old.abs() * inside).sum((1, 2, 3), keepdim=True) / area
    standing_out = inside * (old.abs() / (usual + 0.01) - 2.5).clamp(0, 2)
    faded = (1 - new * old.sign() / (old.abs() + 0.02)).clamp(0, 2)
    return 5 * (standing_out * faded / area).sum() / len(mask)


def kept_pattern(before: Tensor, after: Tensor, mask: Tensor) -> Tensor:
    """The amplitude at which the old coat's bold pattern still shows, fine or broad.

    Faint stripes pass for hair with a discriminator, which never sees that they were there before.
    """
    costs = []
    for cell in (1, 2, 4):
        greys = (F.avg_pool2d(x.mean(1, keepdim=True), cell) for x in (before, after))
        old, new = (x - F.avg_pool2d(x, 5, 1, 2, count_include_pad=False) for x in greys)
        # Near the outline the contrast is with the scenery.
        inside = (F.avg_pool2d(F.avg_pool2d(mask, cell), 5, 1, 2) > 0.95).float()
        planes = torch.cat([old * old, old * new, inside], dim=1) * inside
        variance, covariance, area = F.avg_pool2d(planes, 12, 6).unbind(1)
        is_bold = variance / (variance + 0.01)
        amplitude = covariance.abs() / (variance + 1e-3).sqrt()
        costs.append((is_bold * amplitude).sum() / (area.sum() + 1))
    return torch.stack(costs).sum()


def ragged_rim(before: Tensor, after: Tensor, mask: Tensor) -> Tensor:
    """Edges near the outline where the photo had none: a fringe, or paint that overshoots.

    An edge that was there may grow steeper at no cost, as it must when the subject gets lighter.
    """
    nearby = F.avg_pool2d(F.avg_pool2d(mask, 2), 7, 1, 3, count_include_pad=False)
    rim = F.interpolate((8 * nearby * (1 - nearby)).clamp(max=1), scale_factor=2.0)
    costs = []
    for axis in (2, 3):
        old, new = (x.diff(dim=axis).abs().mean(1, keepdim=True) for x in (before, after))
        invented = (new - old).relu() * (-old / 0.1).exp()
        costs.append((invented * rim.narrow(axis, 1, old.shape[axis])).sum())
    return (costs[0] + costs[1]) / (rim.sum() + 1)


def blotches(before: Tensor, after: Tensor, mask: Tensor) -> Tensor:
    """Edges on the subject that are steeper than any that the photo had there: mottles, scratches.

    The finest texture does not count, so a peel may still be dimpled.
    """
    costs = []
    for cell in (2, 8):
        inside = (F.avg_pool2d(mask, cell) > 0.95).float()
        for axis in (2, 3):
            old, new = (F.avg_pool2d(x, cell).diff(dim=axis).abs() for x in (before, after))
            invented = (new - old.amax(1, keepdim=True)).relu().mean(1, keepdim=True)
            where = inside.narrow(axis, 1, old.shape[axis]) * inside.narrow(
                axis, 0, old.shape[axis]
            )
            costs.append((invented * where).sum() / (where.sum() + 1))
    return torch.stack(costs).sum()


def lost_features(restored: Tensor, real: Tensor, mask: Tensor) -> Tensor:
    """The difference in light and shade. A coat's overall tone cannot be known, and is left out."""
    ours, theirs = ((x.mean(1, keepdim=True).clamp(min=-1.1) + 1.3).log() for x in (restored, real))
    error, area = ours - theirs, mask.sum((2, 3), keepdim=True) + 1
    error = (error - (error * mask).sum((2, 3), keepdim=True) / area) * mask
    # Edges count apart, or an eye would be too small to matter.
    edges = sum(error.diff(dim=axis).abs().sum() for axis in (2, 3))
    return (0.5 * error.abs().sum() + edges) / area.sum()


def palette_distance(fake: Tensor, real: Tensor) -> Tensor:
    """The sliced Wasserstein distance between two batches' colours, above and below apart.

    A pretrained network is built to ignore exposure and tint, so a discriminator that looks
    through one lets grey ground pass for snow. The borders do not count, or the painter would
    supply the missing colours in a band there.
    """
    directions = F.normalize(torch.randn(16, 3, device=fake.device), dim=1)

    def quantiles(x: Tensor) -> Tensor:
        inner = F.adaptive_avg_pool2d(x, 40)[..., 4:-4, 4:-4]
        along = (directions[:, None, :, None, None] * inner).sum(2)  # a matrix product would round
        return along.unflatten(2, (2, 16)).transpose(1, 2).flatten(2).sort().values

    return (quantiles(fake) - quantiles(real)).abs().mean()
