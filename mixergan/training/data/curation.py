"""Chooses how often the `fast` recipe sees each training picture."""

import math
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from mixergan.training.backbones import Dino, to_tensor
from mixergan.training.data.domain import Domain
from mixergan.training.hardware import Hardware

DINO_SIZE = 140
MOST_COMPARED = 2000  # source pictures
FEWEST = 200  # with fewer pictures than this the discriminator would learn them by heart
KEPT = 0.3
NEIGHBOURS = 3


def lookalikes(others: Domain, source: Domain, hardware: Hardware) -> Domain:
    """The fifth of `others` that is most like the source: where the finder will go wrong."""
    dino = Dino(DINO_SIZE, hardware.device, hardware.dtype)
    typical = describe(dino, source.first(FEWEST))[0].mean(0)
    tokens = describe(dino, others)[0]
    scores = F.cosine_similarity(tokens - tokens.mean(0), typical - tokens.mean(0))
    return Domain(others.name, pick(others, scores.topk(math.ceil(len(others) / 5)).indices))


def curate(
    source: Domain, target: Domain, hardware: Hardware, *, masks: bool
) -> tuple[Domain, Domain]:
    if len(target) <= FEWEST:
        return source, target
    dino = Dino(DINO_SIZE, hardware.device, hardware.dtype)
    compared = source.first(MOST_COMPARED)
    (ours, our_colours), (theirs, their_colours) = describe(dino, target), describe(dino, compared)
    if masks:
        return source, Domain(target.name, target.entries + pick(target, nearest(ours, theirs)))

    # Folders such as "winter" are loose: many of their pictures could have been taken in summer.
    # A generator asked to match them all changes little, so it is shown the more telling ones.
    scores = likeness(ours, theirs) + 0.7 * likeness(our_colours, their_colours)
    best = scores[: len(target)].topk(max(FEWEST, round(KEPT * len(target)))).indices
    hardest = scores[len(target) :].topk(round(KEPT * len(compared)), largest=False).indices
    return (
        Domain(source.name, source.entries + 2 * pick(compared, hardest)),
        Domain(target.name, pick(target, best)),
    )


def pick(domain: Domain, indices: Tensor) -> list[Path]:
    return [domain.entries[index] for index in sorted(indices.tolist())]


def describe(dino: Dino, domain: Domain) -> tuple[Tensor, Tensor]:
    """Each picture's mean DINOv2 token, and how much of its lower half has each of 64 colours."""
    tokens, colours = [], []
    for part in torch.arange(len(domain)).split(16):
        pictures = [domain.picture(index) for index in part.tolist()]
        tokens.append(dino(pictures)[0].mean(1).cpu())
        red, green, blue = to_tensor(pictures, 32)[:, :, 12:].flatten(2).unbind(1)
        axes = (red + green + blue) / 3, 8 * (green - red), 4 * (red + green) / 2 - 4 * blue
        light, tint, warmth = ((2 * axis + 2).long().clamp(0, 3) for axis in axes)
        colours.append(F.one_hot(16 * light + 4 * tint + warmth, 64).float().mean(1).sqrt())
    return torch.cat(tokens), torch.cat(colours)


def nearest(ours: Tensor, theirs: Tensor) -> Tensor:
    """For each of theirs, the few of ours that are most like it once the domain is set aside.

    One folder may be full of close-ups and the other of distant herds. The discriminator would
    then object to the framing, which no edit can change.
    """
    ours, theirs = (F.normalize(tokens - tokens.mean(0), dim=1) for tokens in (ours, theirs))
    return (theirs @ ours.T).topk(NEIGHBOURS).indices.flatten()


def likeness(ours: Tensor, theirs: Tensor) -> Tensor:
    """How much each of ours, and then each of theirs, is like ours, in standard deviations."""
    # Fisher's discriminant, shrunk towards the plain difference of the means.
    spread = torch.cat([ours - ours.mean(0), theirs - theirs.mean(0)]).T.cov()
    spread.diagonal().add_(10 * spread.diagonal().mean() + 1e-9)
    scores = torch.cat([ours, theirs]) @ torch.linalg.solve(spread, ours.mean(0) - theirs.mean(0))
    return scores / (scores.std() + 1e-9)
