"""Picks the target pictures that show a whole-picture change best.

Folders such as "winter" are loose: many of their pictures could have been taken in summer. A
generator asked to match them all changes little, so it is shown the more telling ones.
"""

import torch
from torch import Tensor

from mixergan.training.backbones import Dino
from mixergan.training.domain import Domain
from mixergan.training.hardware import Hardware

DINO_SIZE = 140
KEPT = 0.3
FEWEST = 200  # with fewer pictures than this the discriminator would learn them by heart


def describe(dino: Dino, domain: Domain) -> Tensor:
    parts = torch.arange(len(domain)).split(16)
    return torch.cat([dino([domain.picture(i) for i in p.tolist()])[0].mean(1) for p in parts])


def exemplars(target: Domain, source: Domain, hardware: Hardware) -> Domain:
    if len(target) <= FEWEST:
        return target
    dino = Dino(DINO_SIZE, hardware.device, hardware.dtype)
    ours, theirs = (
        describe(dino, target),
        describe(dino, Domain(source.name, source.entries[:1000])),
    )

    # Fisher's discriminant, shrunk towards the plain difference of the means.
    spread = torch.cat([ours - ours.mean(0), theirs - theirs.mean(0)]).T.cov()
    spread.diagonal().add_(10 * spread.diagonal().mean())
    direction = torch.linalg.solve(spread, ours.mean(0) - theirs.mean(0))
    best = (ours @ direction).topk(max(FEWEST, round(KEPT * len(target)))).indices
    return Domain(target.name, [target.entries[i] for i in sorted(best.tolist())])
