"""Models that change the whole picture: its season, or its style."""

import numpy as np
import pytest
import torch
from mixergan.app.cli import main

from mixergan import Translator
from mixergan.training.backbones import to_tensor
from mixergan.training.data.domain import Domain, Folders
from mixergan.training.data.labels import PERSON
from mixergan.training.objectives.losses import (
    invented_colour,
    invented_detail,
    lost_structure,
    uneven_colours,
)
from mixergan.training.objectives.whole import BAR, WholeObjective, overdone
from mixergan.training.recipe import make_recipe
from tests.support import horse


class Lighten(torch.nn.Module):
    """A painter that lightens everything, and adds `band` along the bottom."""

    def __init__(self, band=0.0):
        super().__init__()
        self.band = band

    def forward(self, x):
        return x + 0.2 + self.band * (torch.arange(x.shape[2]) >= x.shape[2] - 8)[:, None]


@pytest.fixture
def pictures(data, tmp_path):
    return Domain.prepare(data / "trainA", tmp_path, 128)


def losses_of(painter, folders, reverse=None):
    objective = WholeObjective(make_recipe("fast", image_size=128, batch_size=2), folders, reverse)
    objective.generators["AtoB"] = painter
    return objective(objective.batch(np.random.default_rng(0)), torch.tensor(1000))


def test_a_band_along_a_border_is_penalised(pictures):
    plain, banded = (losses_of(Lighten(band), Folders(pictures, pictures)) for band in (0, 0.5))
    assert plain["borders"] < 1e-6 and banded["borders"] > 0.2


def test_changing_a_person_is_penalised(pictures):
    labels = np.zeros_like(pictures.picture(0))
    labels[20:80, 30:60, PERSON] = 255
    pictures.save_labels(0, labels)
    folders = Folders(pictures, pictures, others=pictures)
    assert losses_of(torch.nn.Identity(), folders)["bystanders"] < 0.01
    assert losses_of(Lighten(), folders)["bystanders"] > 0.02


class Recolour(torch.nn.Module):
    """A painter that moves each channel's values on by `places` channels."""

    def __init__(self, places):
        super().__init__()
        self.places = places

    def forward(self, x):
        return x.roll(self.places, 1)


def test_the_painter_that_undoes_the_reverse_one_costs_least(pictures):
    right, idle, wrong = (
        losses_of(Recolour(places), Folders(pictures, pictures), Recolour(1))["undoing"]
        for places in (-1, 0, 1)
    )
    assert right < 0.7 * min(idle, wrong)


def test_only_a_large_change_is_overdone():
    torch.manual_seed(0)
    dusk = torch.full((4, 3, 16, 16), -0.5)
    assert torch.equal(overdone(dusk, dusk + 0.1), dusk + 0.1)
    assert (overdone(dusk, dusk + 0.8) > dusk + 0.8).all()


def test_a_reverse_model_has_to_be_of_the_runs_kind(data, tmp_path, capsys):
    small = ["--image-size=64", "--batch-size=1", "--steps=2", "--scope=whole"]
    for model, status in (("summer2winter", 0), ("horse2zebra", 1)):
        out = str(tmp_path / model)
        assert main(["train", str(data), "--out", out, f"--reverse={model}", *small]) == status
    assert "so must its --reverse model" in capsys.readouterr().err


def test_darkening_is_free_and_another_picture_is_not():
    photo = to_tensor([np.asarray(horse((192, 128)))])
    darker, other = 0.5 * photo - 0.5, photo.flip(2)
    assert lost_structure(photo, darker, (1, 3)) < 0.03 and invented_detail(photo, darker) == 0
    assert lost_structure(photo, other, (1, 3)) > 0.3 and invented_detail(photo, other) > 0.3


def test_a_style_is_trained_served_at_two_sizes_and_fine_tuned(data, tmp_path):
    small = ["--image-size=64", "--batch-size=1", "--steps=2"]
    assert main(["train", str(data), "--out", str(tmp_path / "run"), "--scope=style", *small]) == 0
    assert main(["export", str(tmp_path / "run"), "--name=mine", f"--zoo={tmp_path}"]) == 0
    translator = Translator.load(tmp_path / "mine")
    painter, shown = translator.pipeline.painter, []
    run = painter.run
    painter.run = lambda planes: shown.append(planes.shape[:2]) or run(planes)
    for size in ((70, 70), (500, 500)):
        assert translator(horse(size)).size == size
    assert shown == [(64, 64), (128, 128)]
    assert make_recipe("fast", base=translator.bundle).scope == "style"


def test_a_reflection_has_to_darken_with_the_sky_but_the_land_need_not():
    day = torch.full((1, 3, 84, 84), 0.8)
    land, lake = slice(28, 56), slice(56, None)
    day[:, :, land] = -0.2
    night = torch.full_like(day, -0.9)
    night[:, :, land] = -0.3
    assert uneven_colours(day, night) < 1e-4
    night[:, :, lake] = 0.5
    assert uneven_colours(day, night) > 0.4


def test_foliage_hides_a_streak_from_short_edges_but_not_from_long_ones():
    foliage = 0.3 * torch.randn(1, 3, 96, 96, generator=torch.Generator().manual_seed(0))
    night = foliage / 4
    streaked = night.clone()
    streaked[:, 0] += 0.1 * (torch.arange(96) // 4 % 2)

    def added(length):
        plain, marked = (invented_colour(foliage, x, length=length) for x in (night, streaked))
        return marked - plain

    assert added(BAR) > 5 * added(2) > 0
