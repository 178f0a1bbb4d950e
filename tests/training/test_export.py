"""From two folders to a served model, through the command line."""

import shutil

import numpy as np
import pytest
import torch
from mixergan.app.cli import main

from mixergan import Translator
from mixergan.errors import TrainingError
from mixergan.nn import LiteGenerator
from mixergan.training.export import bundles as export
from mixergan.training.export.onnx_weights import OnBytes, load_generator
from mixergan.training.run import Run
from mixergan.zoo.bundle import Bundle
from mixergan.zoo.manifest import Architecture
from tests.support import HORSE, ROOT, difference, horse


def mixergan(*arguments):
    return main(list(map(str, arguments)))


@pytest.mark.parametrize(
    ("recipe", "flags"),
    [("fast", ["--direction=BtoA"]), ("paper", ["--width=16"]), ("cyclegan", ["--width=16"])],
)
def test_train_export_serve(recipe, flags, data, home, tmp_path, capsys):
    run, small = tmp_path / "run", ["--steps=2", "--image-size=64", "--batch-size=1", "--depth=1"]
    folders = data / "trainA", data / "trainB"
    assert mixergan("train", *folders, "--out", run, "--recipe", recipe, *small, *flags) == 0
    assert mixergan("export", run, "--name", "mine", "--direction", "BtoA") == 0

    translator = Translator.load("mine")
    assert translator(HORSE).size == (1024, 664)
    generator, trained = load_generator(translator.bundle), Run(run).load_weights("best", "BtoA")
    assert all(torch.equal(w, trained[k].half().float()) for k, w in generator.state_dict().items())
    picture = horse((64, 64))
    expected = OnBytes(generator)(torch.tensor(np.array(picture))[None])[0]
    assert difference(translator(picture), expected).mean() < 2.5

    for file in (home / "models" / "mine").iterdir():
        assert not any(str(path).encode() in file.read_bytes() for path in (ROOT, data, tmp_path))
    assert f"--recipe {recipe}" in translator.bundle.read_card()
    manifest = translator.bundle.manifest
    assert manifest.psnr.keys() == manifest.kid_change.keys() >= {"float16"}
    if recipe == "fast":
        shutil.rmtree(run / "cache")  # without target pictures, int8 cannot be shown to be safe
        assert mixergan("export", run, "--name", "mine") == 0
        assert "int8" not in Translator.load("mine").bundle.manifest.precisions
        assert mixergan("export", run, "--name", "mine", "--direction", "AtoB") == 1
        assert "only BtoA" in capsys.readouterr().err


def test_fine_tuning_starts_from_the_zoo_model(data, tmp_path):
    flags = ["--steps=1", "--image-size=64", "--learning-rate=1e-6", "--scope=whole"]
    assert mixergan("train", data, "--out", tmp_path, "--from", "horse2zebra", *flags) == 0
    base = load_generator(Bundle.open(ROOT / "weights" / "horse2zebra")).state_dict()
    torch.testing.assert_close(Run(tmp_path).load_weights("last", "AtoB"), base, atol=1e-4, rtol=0)


def test_a_graph_that_disagrees_with_torch_is_not_written(tmp_path, monkeypatch, translator):
    monkeypatch.setattr(export, "to_onnx", lambda *_: translator.bundle.read_model())
    architecture, pictures = Architecture(name="mixergan-lite"), [np.asarray(horse())]
    with pytest.raises(TrainingError, match="differs from torch"):
        export.export(LiteGenerator(), architecture, 256, tmp_path / "m", "", {}, pictures)
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(("name", "words"), [("../m", "cannot name"), ("m", "not a training run")])
def test_a_bad_name_or_run_is_refused(name, words, tmp_path, capsys):
    assert mixergan("export", tmp_path, "--name", name) == 1
    assert words in capsys.readouterr().err
