"""Finds the subject of every training picture without labels.

DINOv2's patch tokens are clustered over a whole domain. A cluster is taken for the subject if the
class token attends to it, the other domain lacks it, and it keeps away from the pictures' borders.
A linear probe extends that verdict to every patch, and the coarse result is then pulled onto the
picture's own edges.
"""

import logging
import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from mixergan.imaging import Pixels
from mixergan.training.backbones import Dino, to_tensor
from mixergan.training.data.domain import Domain
from mixergan.training.hardware import Hardware
from mixergan.training.monitor import refresh_seconds
from mixergan.training.recipe import Scope

log = logging.getLogger(__name__)

DINO_SIZE = 280
SURVEYED = 128  # pictures that the probe is fitted on
CLUSTERS = 32
SUBJECT_VOTE, SCENERY_VOTE = (
    0.55,
    0.33,
)  # set by looking at the clusters of horses, zebras and fruit
BATCH = 4
LEAST_PROMINENCE = 0.75  # animals and fruit give 0.9, landscapes 0.5 to 0.6
LEAST_SUBJECT_SHARE = 1.3  # horses against zebras give 1.7, apples against oranges 3


@dataclass(frozen=True)
class Probe:
    """A domain's linear subject detector, and its mean token on either side of it."""

    weight: Tensor
    bias: Tensor
    subject: Tensor
    scenery: Tensor
    prominence: float  # the vote that a tenth of all patches reach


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


def fit_probe(tokens: Tensor, ranks: Tensor, foreign: Tensor) -> Probe:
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
    return Probe(20 * weight.detach(), bias.detach(), *means, float(votes.quantile(0.9)))


def differ_by_subject(a: Probe, b: Probe) -> bool:
    """Whether both domains have a clear subject, and differ more in it than in their scenery."""
    clear = min(a.prominence, b.prominence) >= LEAST_PROMINENCE
    subjects, scenery = (a.subject - b.subject).norm(), (a.scenery - b.scenery).norm()
    return clear and bool(subjects > LEAST_SUBJECT_SHARE * scenery)


def weigh_colours(logits: Tensor, picture: Tensor) -> Tensor:
    """Settles doubtful pixels by how often their colour is the subject's in the same picture."""
    levels = ((picture + 1) * 6).long().clamp(0, 11)
    bins = (144 * levels[:, 0] + 12 * levels[:, 1] + levels[:, 2]).flatten(1)
    mask, empty = logits.sigmoid(), logits.new_zeros(len(logits), 12**3)
    for _ in range(2):
        votes = mask.flatten(1)
        subject, scenery = (empty.scatter_add(1, bins, v) + 1 for v in (votes, 1 - votes))
        odds = (subject / scenery).log().gather(1, bins).view_as(logits)
        mask = (logits + odds.clamp(-3, 3)).sigmoid()
    return mask


def snap_to_edges(mask: Tensor, picture: Tensor) -> Tensor:
    """Repeatedly gives each pixel the mean verdict of the neighbours that share its colour."""
    size, reach = mask.shape[-1], 8
    steps = [(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]
    offsets = [(reach + y * far, reach + x * far) for far in (1, 2, 4, 8) for y, x in steps]

    def neighbours(plane: Tensor) -> list[Tensor]:
        padded = F.pad(plane, (reach,) * 4, mode="replicate")
        return [padded[..., y : y + size, x : x + size] for y, x in offsets]

    distance = torch.stack([(n - picture).abs().mean(1, keepdim=True) for n in neighbours(picture)])
    weights = (-distance / (0.15 * distance.mean(0) + 2e-3)).softmax(0)
    for _ in range(6):
        mask = (weights * torch.stack(neighbours(mask))).sum(0)
    return mask


def write_masks(dino: Dino, domain: Domain, probe: Probe) -> None:
    missing = [i for i in range(len(domain)) if not domain.has_mask(i)]
    title = f"Finding subjects in {domain.name}"
    for start in tqdm(range(0, len(missing), BATCH), title, mininterval=refresh_seconds()):
        indices = missing[start : start + BATCH]
        pictures = [domain.picture(i) for i in indices]
        logits = look(dino, pictures)[0] @ probe.weight + probe.bias
        coarse = F.interpolate(logits.view(-1, 1, dino.grid, dino.grid), 128, mode="bicubic")
        small = to_tensor(pictures, 128).to(dino.device).contiguous()
        masks = snap_to_edges(weigh_colours(coarse, small), small)[:, 0].cpu().numpy()
        for index, picture, mask in zip(indices, pictures, masks, strict=True):
            full = cv2.resize(mask, picture.shape[1::-1])
            domain.save_mask(index, (255 * np.clip(5 * full - 2, 0, 1)).astype(np.uint8))


def prepare_masks(a: Domain, b: Domain, scope: Scope, hardware: Hardware) -> bool:
    """Writes both domains' masks, unless the whole picture is to change. Says which it was."""
    if scope == "whole":
        return False
    if scope == "subject" and all(d.has_mask(i) for d in (a, b) for i in range(len(d))):
        return True
    dino = Dino(DINO_SIZE, hardware.device, hardware.dtype)
    seen_a, seen_b = survey(dino, a), survey(dino, b)
    probes = fit_probe(*seen_a, foreign=seen_b[0]), fit_probe(*seen_b, foreign=seen_a[0])
    if scope == "auto":
        scope = "subject" if differ_by_subject(*probes) else "whole"
        log.info("From the pictures, chose --scope %s", scope)
    if scope == "subject":
        for domain, probe in zip((a, b), probes, strict=True):
            write_masks(dino, domain, probe)
    return scope == "subject"
