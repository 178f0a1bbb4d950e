"""From two folders to a served model, through the command line."""

import json
import shutil

import numpy as np
import pytest
import torch
from mixergan.app.cli import main
from PIL import ImageOps

from mixergan import Translator
from mixergan.errors import TrainingError
from mixergan.nn import LiteGenerator
from mixergan.training.export import bundles as export
from mixergan.training.export.onnx_weights import OnBytes, load_network
from mixergan.training.run import Run
from mixergan.zoo.bundle import Bundle
from mixergan.zoo.manifest import Architecture
from tests.support import HORSE, ROOT, difference, horse, old_bundle

FORMAT_1_RUN = {
    "format_version": 1,
    "recipe": {
        "name": "fast",
        "objective": "edit",
        "architecture": {"name": "mixergan-lite", "options": {}},
        "direction": "AtoB",
        "scope": "auto",
        "image_size": 256,
        "batch_size": 4,
        "steps": 12000,
        "minutes": None,
        "learning_rate": 0.002,
        "hold": 0.4,
        "averaging": 0.995,
        "identity_steps": 0,
        "warmup_steps": 1000,
        "minibatch_discrimination": False,
        "start_from": None,
        "seed": 0,
    },
    "command": "mixergan train horse2zebra --out RUN --recipe fast",
    "data": "0" * 64,
    "masks": True,
    "hardware": "2 CPU threads in float32",
}


def mixergan(*arguments):
    return main(list(map(str, arguments)))


@pytest.mark.parametrize(
    ("recipe", "flags"),
    [
        ("fast", ["--direction=BtoA", "--scope=whole"]),
        ("paper", ["--width=16"]),
        ("cyclegan", ["--width=16"]),
    ],
)
def test_train_export_serve(recipe, flags, data, home, tmp_path, capsys):
    run, small = tmp_path / "run", ["--steps=2", "--image-size=64", "--batch-size=1", "--depth=1"]
    folders = data / "trainA", data / "trainB"
    assert mixergan("train", *folders, "--out", run, "--recipe", recipe, *small, *flags) == 0
    assert mixergan("export", run, "--name", "mine", "--direction", "BtoA") == 0

    translator = Translator.load("mine")
    assert translator(HORSE).size == (1024, 664)
    generator, trained = (
        load_network(translator.bundle),
        Run(run).checkpoints("painter").load_weights("best", "BtoA"),
    )
    assert all(torch.equal(w, trained[k].half().float()) for k, w in generator.state_dict().items())
    # int8 is calibrated on the model's source pictures, and those in trainB are negatives.
    picture = ImageOps.invert(horse((64, 64)))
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


def test_a_model_of_format_1_is_fine_tuned(data, tmp_path):
    old, flags = old_bundle(tmp_path / "old"), ["--steps=1", "--image-size=64", "--scope=whole"]
    assert (
        mixergan("train", data, "--out", tmp_path, "--from", old, "--learning-rate=1e-6", *flags)
        == 0
    )
    base = load_network(Bundle.open(old)).state_dict()
    tuned = Run(tmp_path).checkpoints("painter").load_weights("last", "AtoB")
    expected = {name: weight[: len(tuned[name])] for name, weight in base.items()}  # with no gate
    torch.testing.assert_close(tuned, expected, atol=1e-4, rtol=0)


def test_a_fine_tuned_painter_is_mixed_with_its_base(data, tmp_path, capsys):
    flags = ["--steps=1", "--image-size=64", "--batch-size=1", "--scope=whole"]
    assert mixergan("train", data, "--out", tmp_path, "--from=day2night", *flags) == 0
    shutil.rmtree(tmp_path / "cache")  # so that the export measures little
    exporting = ["export", tmp_path, "--name=mine"]
    for refused, words in (
        (["--mix=horse2zebra"], "other layers"),
        (["--mix=day2night", "--mix-share=60"], "between 0 and 1"),
        (["--mix-share=0.5"], "needs --mix"),
    ):
        assert mixergan(*exporting, *refused) == 1
        assert words in capsys.readouterr().err

    assert mixergan(*exporting, "--mix=day2night", "--mix-share=0.25") == 0
    mine, base = (Translator.load(name).bundle for name in ("mine", "day2night"))
    tuned = Run(tmp_path).checkpoints("painter").load_weights("best", "AtoB")
    old = load_network(base).state_dict()
    expected = {name: old[name].lerp(tuned[name], 0.75) for name in old}
    torch.testing.assert_close(load_network(mine).state_dict(), expected, atol=1e-6, rtol=1e-3)
    assert "--mix day2night --mix-share 0.25" in mine.read_card()


def test_a_run_of_format_1_is_exported_and_says_how_to_go_on(data, home, tmp_path, capsys):
    old, run = Bundle.open(old_bundle(tmp_path / "old")), Run(tmp_path / "run")
    run.folder.mkdir()
    (run.folder / "run.json").write_text(json.dumps(FORMAT_1_RUN))
    saved = run.checkpoints("painter")
    saved.save_weights("best", "AtoB", load_network(old).state_dict(), step=9, seconds=60)
    saved.save_samples("AtoB", [np.asarray(horse())])
    saved.save_state({"step": 9})

    assert mixergan("export", run.folder, "--name", "mine") == 0
    assert difference(Translator.load("mine")(HORSE), Translator.load(old.folder)(HORSE)).mean() < 1
    assert mixergan("train", data, "--out", run.folder) == 1
    assert "train --from" in capsys.readouterr().err


def test_a_graph_that_disagrees_with_torch_is_not_written(tmp_path, monkeypatch):
    other = Bundle.open(ROOT / "weights" / "summer2winter").read_network("painter")
    monkeypatch.setattr(export, "to_onnx", lambda *_: other)
    painter = export.Trained(LiteGenerator(), Architecture(name="mixergan-lite"), [(64, 64)])
    with pytest.raises(TrainingError, match="differs from torch"):
        export.export({"painter": painter}, tmp_path / "m", "", {})
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(("name", "words"), [("../m", "cannot name"), ("m", "not a training run")])
def test_a_bad_name_or_run_is_refused(name, words, tmp_path, capsys):
    assert mixergan("export", tmp_path, "--name", name) == 1
    assert words in capsys.readouterr().err
