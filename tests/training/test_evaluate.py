import json
import shutil

import numpy as np
import pytest
import timm
import torch
from mixergan.app.cli import main
from PIL import Image

from mixergan.errors import TrainingError
from mixergan.training.scoring.inception import Inception
from mixergan.training.scoring.metrics import fid, kid
from mixergan.zoo.bundle import Bundle
from tests.support import HORSE, SHARED, copy_bundle, horse, needs_shared

CPU = torch.device("cpu")


def evaluate(capsys, *arguments):
    assert main(["evaluate", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_distances_agree_with_their_definitions():
    x, y, z = torch.randn(3, 1500, 4, generator=torch.Generator().manual_seed(0))
    assert abs(kid(x, y)) < 2 < 100 < kid(x, z + 1)
    assert kid(torch.tensor([[1.0], [2.0]]), torch.zeros(2, 1)) == pytest.approx(2600)
    assert fid(x, x) == pytest.approx(0, abs=1e-9)
    assert fid(x, 2 * x + 3) == pytest.approx((x.mean(0) + 3).square().sum() + x.var(0).sum())


def test_scores_are_printed_recorded_and_pictured(data, home, capsys):
    folder = home / "models" / "m"
    copy_bundle(folder)
    scores = evaluate(capsys, "m", data, "--record")
    assert scores["inception"] == "timm/inception_v3.tv_in1k"
    assert scores["structure"] > scores["unchanged"]["structure"] == 0
    assert Image.open(scores["sheet"]).size == (2048, 256)

    bundle = Bundle.open(folder)
    assert bundle.manifest.scores["fid"] == round(scores["fid"], 2)
    assert bundle.read_card().count("## Scores") == 1
    assert f"{scores['fid']:.2f}" in bundle.read_card() and "## Failure cases" in bundle.read_card()


def test_damage_to_other_pictures_is_reported(data, home, tmp_path, capsys):
    (others := tmp_path / "others").mkdir()
    horse().save(others / "horse.png")
    for n in range(3):
        Image.open(HORSE).crop((200 * n, 0, 200 * n + 200, 130)).save(others / f"sky{n}.png")
    damage = evaluate(capsys, "horse2zebra", data, "--others", others)["damage"]
    assert (damage["pictures"], damage["marked"]) == (4, 0.25) and 0.02 < damage["area"] < 0.15
    assert Image.open(home / "sheets" / "horse2zebra-others.jpg").size == (512, 256)


@needs_shared
def test_the_protocol_and_the_zoos_horse2zebra(tmp_path, capsys):
    """On 16 pictures a side. The whole set, on which the input scores KID 22.3, takes minutes."""
    for name in ("testA", "testB"):
        (tmp_path / name).mkdir()
        for path in sorted((SHARED / "datasets" / "horse2zebra" / name).iterdir())[:16]:
            shutil.copy(path, tmp_path / name)
    scores = evaluate(capsys, "horse2zebra", tmp_path)
    assert scores["unchanged"]["kid"] == pytest.approx(21.68, abs=0.05)
    assert scores["unchanged"]["fid"] == pytest.approx(282.3, abs=0.3)
    assert scores["kid"] <= 4 and scores["median_change"] <= 3


def test_standard_weights_are_read_from_a_file(tmp_path):
    torch.save(
        timm.create_model("inception_v3", num_classes=1008).state_dict(), tmp_path / "fid.pth"
    )
    inception = Inception(CPU, tmp_path / "fid.pth")
    assert inception.name == "fid.pth" and inception([np.asarray(horse())]).shape == (1, 2048)

    torch.save({"fc.weight": torch.ones(1000, 2048)}, tmp_path / "other.pth")
    with pytest.raises(TrainingError, match="pt_inception"):
        Inception(CPU, tmp_path / "other.pth")
