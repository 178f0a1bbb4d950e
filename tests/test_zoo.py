"""The bundled models."""

import pytest

from mixergan import Translator
from mixergan.zoo.bundle import Bundle
from tests.support import ROOT, horse

FOLDERS = sorted((ROOT / "weights").iterdir())


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_bundled_model_is_small_scored_and_documented(folder):
    bundle = Bundle.open(folder)
    networks, card = bundle.read_networks(), bundle.read_card()
    assert len(networks["painter"]) <= 3.2e6
    assert not any(b"site-packages" in graph for graph in networks.values())
    assert bundle.manifest.scores["structure"] <= (2.9 if bundle.manifest.finder else 6)
    assert f"| {bundle.manifest.scores['kid']:.2f} |" in card
    for words in ("mixergan train", "## Failure cases", "## Data and licence"):
        assert words in card
    assert Translator.load(folder.name)(horse((300, 200))).size == (300, 200)


def test_the_zoo_stays_under_60_mb():
    assert sum(file.stat().st_size for folder in FOLDERS for file in folder.iterdir()) < 60e6
