"""Finds a subject that no pretrained detector knows, from the two folders alone.

DINOv2's patch tokens are clustered over a whole domain. A cluster is taken for the subject if the
class token attends to it, the other domain lacks it, and it keeps away from the pictures' borders.
A linear probe extends that verdict to every patch.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mixergan.imaging import Pixels
from mixergan.pipeline.boxes import patches
from mixergan.training.backbones import Dino
from mixergan.training.data.domain import Domain
from mixergan.training.data.outliner import Floats
from mixergan.training.hardware import Hardware

DINO_SIZE = 280
SURVEYED = 128  # pictures that the probe is fitted on
CLUSTERS = 32
# These were set by looking at the clusters of horses, zebras and fruit.
SUBJECT_VOTE, SCENERY_VOTE = 0.55, 0.33
BATCH = 4
SPECK = 0.004  # of the picture
LEAST_PROMINENCE = 0.75  # animals and fruit give 0.9, landscapes 0.5 to 0.6
LEAST_SUBJECT_SHARE = 1.3  # horses against zebras give 1.7, apples against oranges 3


@dataclass(frozen=True)
class Probe:
    """A domain's linear subject detector, and its mean token on either side of it."""

    dino: Dino
    weight: Tensor
    bias: Tensor
    subject: Tensor
    scenery: Tensor
    prominence: float  # the vote that a tenth of all patches reach

    def boxes(self, picture: Pixels) -> Floats:
        """Around each subject, as shares of the picture."""
        logits = look(self.dino, [picture])[0] @ self.weight + self.bias
        coarse = logits.view(self.dino.grid, self.dino.grid).cpu().numpy()
        mask = cv2.resize(coarse, (DINO_SIZE, DINO_SIZE), interpolation=cv2.INTER_CUBIC) > 0
        found = patches(255 * mask.view(np.uint8))[1]
        boxes = [box for box, area in found if area > SPECK * mask.size]
        return (np.reshape(boxes, (-1, 4)) / DINO_SIZE).astype(np.float32)


def look(dino: Dino, pictures: list[Pixels]) -> tuple[Tensor, Tensor]:
    """Unit-length patch tokens, and each patch's rank (0 to 1) in the class token's attention."""
    tokens, queries, keys = dino(pictures)
    scores = (queries[:, :1] * keys).unflatten(2, (6, 64)).sum(3) / 8
    attention = scores.softmax(1).mean(2)[:, 1:]
    return F.normalize(tokens[:, 1:], dim=2), attention.argsort(1).argsort(1) / dino.grid**2


def survey(dino: Dino, domain: Domain) -> tuple[Tensor, Tensor]:
    """What `look` sees in a sample of the domain."""
    chosen = torch.randperm(len(domain), generator=torch.Generator().manual_seed(0))[:SURVEYED]
    seen = [look(dino, [domain.picture(i) for i in part.tolist()]) for part in chosen.split(BATCH)]
    tokens, ranks = (torch.cat(parts) for parts in zip(*seen, strict=True))
    return tokens, ranks


def cluster_votes(tokens: Tensor, ranks: Tensor, foreign: Tensor) -> Tensor:
    """How much each token's cluster behaves like a subject. `foreign` is the other domain's."""
    grid = math.isqrt(ranks.shape[1])
    border = F.pad(ranks.new_zeros(len(ranks), grid - 2, grid - 2), (1, 1, 1, 1), value=1).flatten()
    tokens, foreign = tokens.flatten(0, 1), foreign.flatten(0, 1)

    random = torch.Generator().manual_seed(0)
    centres = tokens[torch.randperm(len(tokens), generator=random)[:CLUSTERS]]
    for _ in range(20):  # spherical k-means
        members = F.one_hot((tokens @ centres.T).argmax(1), CLUSTERS).float()
        centres = F.normalize(members.T @ tokens, dim=1)

    def presence(among: Tensor) -> Tensor:
        return (among @ centres.T).topk(len(among) // 170, dim=0).values.mean(0)

    shares = members / members.sum(0).clamp(min=1)
    attended, peculiar = ranks.flatten() @ shares, presence(tokens) - presence(foreign)
    return members @ (attended + peculiar - 0.4 * (border @ shares) / border.mean())


def fit_probe(dino: Dino, tokens: Tensor, ranks: Tensor, foreign: Tensor) -> Probe:
    votes = cluster_votes(tokens, ranks, foreign)
    subject = votes >= votes.max().clamp(max=SUBJECT_VOTE)
    clear = subject | (votes <= votes.min().clamp(min=SCENERY_VOTE))  # the probe decides the rest
    tokens, labels = tokens.flatten(0, 1)[clear], subject[clear].float()

    weight = tokens.new_zeros(tokens.shape[1], requires_grad=True)
    bias = tokens.new_zeros(1, requires_grad=True)
    optimiser = torch.optim.LBFGS([weight, bias], max_iter=40, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        value = F.binary_cross_entropy_with_logits(20 * tokens @ weight + bias, labels)
        value = value + 0.01 * weight.square().sum()
        value.backward()
        return value

    optimiser.step(loss)
    means = tokens[labels > 0].mean(0), tokens[labels == 0].mean(0)
    return Probe(dino, 20 * weight.detach(), bias.detach(), *means, float(votes.quantile(0.9)))


def differ_by_subject(a: Probe, b: Probe) -> bool:
    """Whether both domains have a clear subject, and differ more in it than in their scenery."""
    clear = min(a.prominence, b.prominence) >= LEAST_PROMINENCE
    subjects, scenery = (a.subject - b.subject).norm(), (a.scenery - b.scenery).norm()
    return clear and bool(subjects > LEAST_SUBJECT_SHARE * scenery)


def fit_probes(a: Domain, b: Domain, hardware: Hardware) -> tuple[Probe, Probe]:
    dino = Dino(DINO_SIZE, hardware.device, hardware.dtype)
    seen_a, seen_b = survey(dino, a), survey(dino, b)
    return fit_probe(dino, *seen_a, foreign=seen_b[0]), fit_probe(dino, *seen_b, foreign=seen_a[0])
