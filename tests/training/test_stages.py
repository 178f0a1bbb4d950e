"""A subject model's three networks, from two folders to a served bundle."""

import json
import math

import numpy as np
import pytest
import torch
from mixergan.app.cli import main
from PIL import Image, ImageOps
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mixergan import Translator
from mixergan.nn import build_generator
from mixergan.pipeline.fit import Fit
from mixergan.runtime.cpu import native_precisions
from mixergan.training.data.domain import Domain, Folders
from mixergan.training.data.faces import EYE, MUZZLE, has_eyes, label_faces
from mixergan.training.data.labels import SUBJECT
from mixergan.training.data.outliner import Outliner
from mixergan.training.export.onnx_weights import load_network
from mixergan.training.hardware import claim_hardware
from mixergan.training.objectives.subject import SubjectObjective
from mixergan.training.recipe import make_recipe
from mixergan.training.run import Run
from mixergan.training.stages import build_objective
from mixergan.zoo.manifest import STAGES
from tests.support import HORSE, difference, horse

CPU = torch.device("cpu")
SMALL = ["--image-size=96", "--batch-size=1", "--scope=subject", "--steps=4", "--close-ups"]
EXTRAS = "--loss=muzzles=1", "--loss=seams=1"


def mixergan(*arguments):
    return main(list(map(str, arguments)))


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    """Horses in colour, horses in grey, and sky."""
    root, photo = tmp_path_factory.mktemp("subjects"), horse((480, 312))
    for name in ("colour", "grey", "sky"):
        (root / name).mkdir()
    for n in range(2):
        photo.crop((n, 0, 480, 312)).save(root / "colour" / f"{n}.png")
        ImageOps.grayscale(photo).crop((n, 0, 480, 312)).save(root / "grey" / f"{n}.png")
        Image.open(HORSE).crop((200 * n, 0, 200 * n + 200, 130)).save(root / "sky" / f"{n}.png")
    return ["train", root / "colour", root / "grey", "--others", root / "sky", *SMALL]


@pytest.fixture(scope="module", autouse=True)
def few_large_subjects_will_do():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mixergan.training.data.patches.FEWEST", 1)
        yield


@pytest.fixture(scope="module")
def run(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    assert mixergan(*command, "--out", folder, *EXTRAS) == 0
    return Run(folder)


def weights(run, stage):
    return run.checkpoints(stage).load_weights("last", "AtoB")


def test_the_horses_are_labelled_and_the_sky_is_not(run):
    mask = run.domain("A").labels(0)[..., SUBJECT] > 0
    assert 0.1 < mask.mean() < 0.5 and not mask[:30].any()


def test_an_eye_and_a_muzzle_are_labelled_and_a_flank_has_neither(tmp_path):
    def labelled(name, box):
        (tmp_path / name).mkdir()
        Image.open(HORSE).crop(box).save(tmp_path / name / "part.png")
        domain = Domain.prepare(tmp_path / name, tmp_path / "cache", 1024)
        domain.save_labels(0, np.full_like(domain.picture(0), 255))
        return domain

    head, flank = labelled("head", (304, 216, 496, 408)), labelled("flank", (740, 310, 870, 420))
    assert has_eyes(head, CPU) and not has_eyes(flank, CPU)
    eye, muzzle = (label_faces(head, CPU).labels(0)[..., plane] > 0 for plane in (EYE, MUZZLE))
    assert eye[81, 82] and eye.mean() < 0.03
    assert muzzle[165, 45] and not muzzle[:110].any()
    assert not label_faces(flank, CPU).labels(0)[..., MUZZLE].any()


def test_a_finder_learns_eyes_alone_if_its_other_losses_are_off(command, tmp_path):
    off = [f"--loss={name}=0" for name in ("outline", "people", "presence")]
    start = ["--from=orange2apple", "--direction=AtoB", "--stage=finder"]
    assert mixergan(*command, "--out", tmp_path, *start, *off) == 0
    before = load_network(Translator.load("orange2apple").bundle, "finder").state_dict()
    after = weights(Run(tmp_path), "finder")
    assert {name.partition(".")[0] for name in after.keys() - before.keys()} == {"eyes"}
    torch.testing.assert_close({name: after[name] for name in before}, dict(before), atol=0, rtol=0)


def test_muzzles_without_eyes_are_refused(command, tmp_path, capsys):
    assert mixergan(*command, "--out", tmp_path, *EXTRAS, "--loss=eyes=0") == 1
    assert "only along with eyes" in capsys.readouterr().err


def test_with_the_drift_loss_the_later_stages_of_the_trunk_learn_a_little(command, tmp_path):
    start = ["--from=orange2apple", "--direction=AtoB", "--stage=finder", "--loss=eyes=0"]
    for steps in (1, 2):  # the second resumes
        tuned = ["--loss=drift=0.4", f"--finder-steps={steps}"]
        assert mixergan(*command, "--out", tmp_path, *start, *tuned) == 0
    before = load_network(Translator.load("orange2apple").bundle, "finder").state_dict()
    after = weights(Run(tmp_path), "finder")

    def change(name):
        return (
            (after[name] - before[name]).flatten(1).norm(dim=1)
            / before[name].flatten(1).norm(dim=1)
        ).max()

    assert change("trunk.2.1.conv_pwl.weight") == 0
    assert 0 < change("trunk.3.0.conv_pw.weight") < 0.01


def test_a_run_of_format_3_resumes_with_a_finder_that_has_no_eyes(command, tmp_path):
    finder = [*command, "--out", tmp_path, "--stage=finder"]
    finder.remove("--close-ups")
    assert mixergan(*finder, "--finder-steps=1", "--loss=eyes=0") == 0
    stored = json.loads((tmp_path / "run.json").read_text()) | {"format_version": 3}
    del stored["eyes"], stored["muzzles"], stored["seams"], stored["recipe"]["close_ups"]
    del stored["recipe"]["loss_weights"]["muzzles"], stored["recipe"]["loss_weights"]["seams"]
    (tmp_path / "run.json").write_text(json.dumps(stored))

    assert mixergan(*finder, "--finder-steps=2") == 0
    assert Run(tmp_path).checkpoints("finder").load_state()["step"] == 2
    build_generator(Run(tmp_path).description().architecture_of("finder")).load_state_dict(
        weights(Run(tmp_path), "finder")
    )


def test_stages_trained_one_at_a_time_come_out_the_same(run, command, tmp_path, monkeypatch):
    monkeypatch.setattr(Outliner, "_run", None)  # the first run's labels have to do
    for stage in ("painter", "detail", "finder"):
        assert mixergan(*command, "--out", tmp_path, "--stage", stage, *EXTRAS) == 0
        torch.testing.assert_close(
            weights(Run(tmp_path), stage), weights(run, stage), atol=0, rtol=0
        )


def test_the_bundle_serves_and_is_fine_tuned(run, command, tmp_path):
    assert mixergan("export", run.folder, "--name", "mine", "--zoo", tmp_path) == 0
    folder = tmp_path / "mine"
    assert json.loads((folder / "manifest.json").read_text())["format_version"] == 6
    translator, mask = Translator.load(folder), Image.new("L", (1024, 664))
    assert tuple(translator.pipeline.networks) == STAGES
    assert translator.bundle.manifest.finder.architecture.options == dict.fromkeys(
        ("eyes", "muzzles", "seams"), True
    )
    assert translator.bundle.manifest.detail.precisions >= set(native_precisions())
    assert translator.bundle.manifest.finder.psnr.keys() >= set(native_precisions())
    assert "--others sky" in translator.bundle.read_card()
    mask.paste(255, (100, 100, 500, 400))
    changed = difference(translator(HORSE, mask=mask), Image.open(HORSE)).max(2) > 1
    assert changed.any() and not changed[np.asarray(mask) == 0].any()

    shapes = translator.pipeline.painter.shapes
    assert [Fit.nearest((side, side), shapes).canvas for side in (140, 150)] == [
        (96, 96),
        (144, 144),
    ]

    kept = ["--finder-steps=0", "--detail-steps=0"]
    assert mixergan(*command, "--out", tmp_path / "run", "--from", folder, *kept) == 0
    for stage in ("finder", "detail"):
        stored = {name: weight.half().float() for name, weight in weights(run, stage).items()}
        torch.testing.assert_close(weights(Run(tmp_path / "run"), stage), stored, atol=0, rtol=0)


def test_close_ups_are_painted_large_and_compared_with_the_photo_at_the_first_size(run):
    pictures = Folders(run.domain("A"), run.domain("B"))
    objective = SubjectObjective(run.description().recipe, pictures, None)
    sources = [objective.batch(np.random.default_rng(n))["source"].float() for n in range(12)]

    def sizes(batches):
        return {48 * round(math.sqrt(x[0, 0].numel()) / 48) for x in batches}

    assert sizes(sources) == {96, 144} and sizes(map(objective.at_first_size, sources)) == {96}


def test_the_stages_share_the_minutes_that_are_given():
    recipe = make_recipe("fast", minutes=31)
    assert [recipe.for_stage(s, STAGES).minutes for s in STAGES] == pytest.approx([6, 20, 5])
    recipe = make_recipe("fast", minutes=10, finder_steps=7)
    assert recipe.for_stage("finder", STAGES).steps == 7
    assert recipe.for_stage("painter", STAGES).minutes == pytest.approx(8)


class HostWatch(TorchDispatchMode):
    """Lists the operations that involve the host's memory."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        tensors = [x for x in tree_leaves((args, kwargs, result)) if torch.is_tensor(x)]
        if any(x.is_cpu for x in tensors) or "lift" in str(operation):
            self.seen.append(operation)
        return result


@pytest.mark.parametrize("kind", [*STAGES, "whole", "style"])
def test_a_step_that_a_gpu_replays_needs_nothing_of_the_host(run, kind):
    """The meta device stands in for the GPU. It holds no values, so reading one raises."""
    stored, stage = run.description(), kind if kind in STAGES else "painter"
    every_loss = dict.fromkeys(stored.recipe.loss_weights, 1)
    changes = {"dino": True, "loss_weights": every_loss}
    changes |= {} if kind in STAGES else {"scope": kind}
    description = stored.model_copy(
        update={"recipe": stored.recipe.model_copy(update=changes), "masks": kind in STAGES}
    )
    pictures = Folders(run.domain("A"), run.domain("B"))
    with claim_hardware("cpu") as hardware:
        objective = build_objective(stage, run, description, pictures, hardware, None, None)
    batch = {name: x.to("meta") for name, x in objective.batch(np.random.default_rng(0)).items()}
    objective, step = objective.to("meta"), torch.tensor(1).to("meta")
    with HostWatch() as watch:
        sum(objective(batch, step).values()).backward()
    assert not watch.seen
