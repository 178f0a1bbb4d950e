"""Carrying up, tried with edits whose right answer at full size is known."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mixergan.imaging import resize
from mixergan.pipeline import grain
from mixergan.pipeline.carry import Pyramid
from tests.support import difference

SMALL = (64, 64)
ROWS, COLUMNS = np.mgrid[:1024, :1024]
DISC = (np.hypot(ROWS - 512, COLUMNS - 512) < 300)[..., None]

sides = st.one_of(st.integers(1, 70), st.integers(100, 1500))


def carried(photo, edited):
    """What comes out if the model sees `photo` shrunk and answers with `edited` shrunk."""
    result = photo.copy()
    Pyramid(result, SMALL).carry_up(Pyramid(edited, SMALL).small, 1, onto=result)
    return result


def enlarged_edit(photo, edited):
    """The obvious method, for comparison."""
    after, before = (resize(resize(x, SMALL), photo.shape[:2]) for x in (edited, photo))
    return (photo + (after.astype(int) - before)).clip(0, 255)


def noise(shape, low=0, high=256):
    return np.random.default_rng(0).integers(low, high, (*shape, 3), np.uint8)


@given(sides, sides)
def test_no_edit_changes_no_pixel(height, width):
    photo = noise((height, width))
    assert (carried(photo, photo) == photo).all()


@given(sides, sides, st.floats(0, 1))
def test_an_even_edit_reaches_every_pixel_in_proportion_to_strength(height, width, strength):
    photo = noise((height, width), 80, 120)
    result = photo.copy()
    pyramid = Pyramid(result, SMALL)
    pyramid.carry_up(pyramid.small + 60, strength, onto=result)
    assert difference(result, photo + 60 * strength).max() <= 1.5


def test_detail_away_from_the_edit_is_untouched():
    photo = noise((1024, 1024))
    result = carried(photo, np.where(DISC, np.uint8(255), photo))
    outside = np.hypot(ROWS - 512, COLUMNS - 512) > 400
    assert (result[outside] == photo[outside]).all()


def test_the_edit_follows_an_outline_without_a_halo():
    grass = np.uint8([90, 160, 60])
    photo = np.where(DISC, np.uint8([110, 60, 30]), grass)
    edited = np.where(DISC, np.uint8([235, 235, 235]), grass)
    error = difference(carried(photo, edited), edited)
    assert error.mean() < 0.5 * difference(enlarged_edit(photo, edited), edited).mean()


def test_a_removed_texture_leaves_no_ghost():
    photo = np.repeat(np.where((ROWS + 2 * COLUMNS) % 120 < 60, 20, 235)[..., None], 3, 2)
    photo, edited = photo.astype(np.uint8), np.full((1024, 1024, 3), (120, 70, 40), np.uint8)
    assert difference(enlarged_edit(photo, edited), edited).mean() > 15
    assert difference(carried(photo, edited), edited).mean() < 2


def test_grain_is_added_where_the_paint_kept_the_texture_and_not_where_it_removed_it():
    fur = noise((1024, 1024), 90, 150)[..., 0]
    stripes = np.where((ROWS + 2 * COLUMNS) % 30 < 15, 20, 235).astype(np.uint8)
    photo = np.where(COLUMNS < 512, fur, stripes)
    coarse = resize(photo, (400, 400))
    paint = np.dstack([coarse] * 3)
    paint[:, 200:] = 120
    result = grain.enlarge(paint, coarse, photo)
    assert difference(result[:, :480, 0], fur[:, :480]).mean() < 0.3 * fur.std()
    assert difference(result[:, 544:], 120).max() <= 1
