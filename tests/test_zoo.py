"""The bundled models."""

import pytest

from mixergan import Translator
from mixergan.zoo.bundle import Bundle
from tests.support import ROOT, horse

FOLDERS = sorted((ROOT / "weights").iterdir())


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_bundled_model_is_small_scored_and_documented(folder):
    bundle = Bundle.open(folder)
    model, card = bundle.read_network("painter"), bundle.read_card()
    assert len(model) <= 3.2e6 and b"site-packages" not in model
    assert bundle.manifest.scores["structure"] <= 2.9
    assert f"| {bundle.manifest.scores['kid']:.2f} |" in card
    for words in ("mixergan train", "## Failure cases", "## Data and licence"):
        assert words in card
    assert Translator.load(folder.name)(horse((300, 200))).size == (300, 200)


def test_the_zoo_stays_under_20_mb():
    assert sum(file.stat().st_size for folder in FOLDERS for file in folder.iterdir()) < 20e6
