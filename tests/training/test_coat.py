"""The losses that judge a subject's new coat."""

import pytest
import torch

from mixergan.training.objectives.losses import blotches, kept_pattern, ragged_rim

MASK = torch.ones(1, 1, 128, 128)


def stripes(period):
    return 0.8 * torch.sin(torch.arange(128) * torch.pi * 2 / period).expand(1, 3, 128, 128)


def test_a_faint_copy_of_the_old_stripes_is_a_ghost_and_a_new_pattern_is_not():
    for old in stripes(4), stripes(20):
        ghost, negative, new = (kept_pattern(old, x, MASK) for x in (old / 10, -old / 10, old.mT))
        assert ghost == negative > 0.02 and new < ghost / 3
        assert kept_pattern(old, old, 0 * MASK) == 0


def test_a_fringe_along_the_outline_is_ragged_and_a_lighter_subject_is_not():
    distance = torch.hypot(*torch.meshgrid(2 * [torch.arange(-64.0, 64)], indexing="ij"))
    mask = (distance < 40).float()[None, None]
    photo = (mask - 0.8).expand(1, 3, -1, -1)
    fringed = photo + stripes(4) * mask * (distance > 36)
    dimpled = photo + stripes(4) * (distance < 25)
    assert ragged_rim(photo, fringed, mask) > 0.1
    assert ragged_rim(photo, photo + 0.6 * mask, mask) == pytest.approx(0, abs=1e-3)
    assert ragged_rim(photo, dimpled, mask) == 0


def test_new_streaks_are_blotches_and_the_finest_texture_or_the_photos_own_edges_are_not():
    photo, plain = stripes(32), torch.zeros(1, 3, 128, 128)
    dimples = 0.2 * torch.tensor([1.0, -1]).repeat(64)
    assert blotches(plain, photo, MASK) > 0.3
    assert blotches(plain, plain + dimples, MASK) == 0
    assert blotches(photo, 0.3 - photo / 2, MASK) == 0
    assert blotches(plain, photo, 0 * MASK) == 0
