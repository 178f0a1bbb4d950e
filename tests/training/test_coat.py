"""The losses that judge a subject's new coat."""

import torch

from mixergan.training.objectives.losses import kept_pattern

MASK = torch.ones(1, 1, 128, 128)


def stripes(period):
    return 0.8 * torch.sin(torch.arange(128) * torch.pi * 2 / period).expand(1, 3, 128, 128)


def test_a_faint_copy_of_the_old_stripes_is_a_ghost_and_a_new_pattern_is_not():
    for old in stripes(4), stripes(20):
        ghost, negative, new = (kept_pattern(old, x, MASK) for x in (old / 10, -old / 10, old.mT))
        assert ghost == negative > 0.02 and new < ghost / 3
        assert kept_pattern(old, old, 0 * MASK) == 0
