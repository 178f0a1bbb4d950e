"""Finds the subject of every training picture without labels.

DINOv2's patch tokens are clustered over a whole domain. The clusters that the class token attends
to are the subject; a linear probe extends that verdict to every patch, and the coarse result is
then pulled onto the picture's own edges.
"""

import logging
from dataclasses import dataclass

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from mixergan.imaging import Pixels
from mixergan.training.backbones import Dino, to_tensor
from mixergan.training.domain import Domain
from mixergan.training.hardware import Hardware
from mixergan.training.recipe import Scope

log = logging.getLogger(__name__)

DINO_SIZE = 280
SURVEYED = 128  # pictures that the probe is fitted on
CLUSTERS = 32
BATCH = 4
LEAST_SUBJECT_SHARE = 1.4  # horses and zebras give 1.6, apples and oranges 1.8, seasons 1.2


@dataclass(frozen=True)
class Probe:
    """A domain's linear subject detector, and its mean token on either side of it."""

    weight: Tensor
    bias: Tensor
    subject: Tensor
    scenery: Tensor


def look(dino: Dino, pictures: list[Pixels]) -> tuple[Tensor, Tensor]:
    """Unit-length patch tokens, and each patch's rank (0 to 1) in the class token's attention."""
    tokens, queries, keys = dino(pictures)
    scores = (queries[:, :1] * keys).unflatten(2, (6, 64)).sum(3) / 8
    attention = scores.softmax(1).mean(2)[:, 1:]
    return F.normalize(tokens[:, 1:], dim=2), attention.argsort(1).argsort(1) / dino.grid**2


def fit_probe(dino: Dino, domain: Domain) -> Probe:
    random = torch.Generator().manual_seed(0)
    chosen = torch.randperm(len(domain), generator=random)[:SURVEYED]
    seen = [look(dino, [domain.picture(i) for i in part.tolist()]) for part in chosen.split(BATCH)]
    tokens, ranks = (torch.cat(parts).flatten(0, 1) for parts in zip(*seen, strict=True))

    centres = tokens[torch.randperm(len(tokens), generator=random)[:CLUSTERS]]
    for _ in range(20):  # spherical k-means
        members = F.one_hot((tokens @ centres.T).argmax(1), CLUSTERS).float()
        centres = F.normalize(members.T @ tokens, dim=1)
    interest = ranks @ members / members.sum(0).clamp(min=1)
    labels = members @ (interest > (interest.max() + interest.median()) / 2).float()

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
    return Probe(20 * weight.detach(), bias.detach(), *means)


def subject_share(a: Probe, b: Probe) -> float:
    """How many times more two domains differ in their subjects than in their scenery."""
    return float((a.subject - b.subject).norm() / (a.scenery - b.scenery).norm().clamp(min=1e-6))


def snap_to_edges(mask: Tensor, picture: Tensor) -> Tensor:
    """Repeatedly gives each pixel the mean verdict of the neighbours that share its colour."""
    size, reach = mask.shape[-1], 8
    steps = [(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]
    offsets = [(reach + y * far, reach + x * far) for far in (1, 2, 4, 8) for y, x in steps]

    def neighbours(plane: Tensor) -> list[Tensor]:
        padded = F.pad(plane, (reach,) * 4, mode="replicate")
        return [padded[..., y : y + size, x : x + size] for y, x in offsets]

    distance = torch.stack([(n - picture).abs().mean(1, keepdim=True) for n in neighbours(picture)])
    weights = (-distance / (0.25 * distance.mean(0) + 2e-3)).softmax(0)
    for _ in range(6):
        mask = (weights * torch.stack(neighbours(mask))).sum(0)
    return mask


def write_masks(dino: Dino, domain: Domain, probe: Probe) -> None:
    missing = [i for i in range(len(domain)) if not domain.has_mask(i)]
    for start in tqdm(range(0, len(missing), BATCH), f"Finding subjects in {domain.name}"):
        indices = missing[start : start + BATCH]
        pictures = [domain.picture(i) for i in indices]
        logits = look(dino, pictures)[0] @ probe.weight + probe.bias
        coarse = F.interpolate(logits.view(-1, 1, dino.grid, dino.grid), 128, mode="bicubic")
        small = to_tensor(pictures, 128).to(dino.device).contiguous()
        masks = snap_to_edges(coarse.sigmoid(), small)[:, 0].cpu().numpy()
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
    probes = fit_probe(dino, a), fit_probe(dino, b)
    if scope == "auto":
        share = subject_share(*probes)
        scope = "subject" if share >= LEAST_SUBJECT_SHARE else "whole"
        log.info("Subjects differ %.1f times as much as scenery: using --scope %s", share, scope)
    if scope == "subject":
        for domain, probe in zip((a, b), probes, strict=True):
            write_masks(dino, domain, probe)
    return scope == "subject"
