import json
import os
import subprocess
import sys

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mixergan.errors import OptionError, TrainingError
from mixergan.nn import LiteGenerator, build_generator
from mixergan.training.data.domain import Folders
from mixergan.training.loop import train
from mixergan.training.objectives.cycle import CycleObjective
from mixergan.training.objectives.losses import changed_edges
from mixergan.training.recipe import make_recipe
from mixergan.training.run import Run
from mixergan.zoo.bundle import Bundle
from mixergan.zoo.manifest import Architecture
from tests.support import ROOT, free_port, wait_until

TINY = {
    "fast": {"image_size": 64, "batch_size": 2, "scope": "whole"},
    "paper": {"image_size": 64, "batch_size": 5, "width": 8, "depth": 1},
}


def start(data, out, name="paper", **changes):
    train((data / "trainA", data / "trainB"), out, make_recipe(name, **TINY[name] | changes))
    return Run(out).checkpoints("painter")


def tensors(state, prefix=""):
    for key, value in state.items():
        if isinstance(value, dict):
            yield from tensors(value, f"{prefix}{key}/")
        elif isinstance(value, torch.Tensor):
            yield f"{prefix}{key}", value


@pytest.mark.parametrize("name", TINY)
def test_a_killed_run_resumes_to_the_same_state(name, data, tmp_path):
    changes = {"steps": 6, "minibatch_discrimination": True}
    script = f"""
from pathlib import Path
from mixergan.training.loop import train
from mixergan.training.recipe import make_recipe
data, recipe = Path({str(data)!r}), make_recipe({name!r}, **{TINY[name] | changes!r})
train((data / "trainA", data / "trainB"), Path({str(tmp_path / "killed")!r}), recipe, save_every=0)
"""
    killed = Run(tmp_path / "killed").checkpoints("painter")
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT) as process:
        wait_until(lambda: process.poll() is not None or killed.started())
        process.kill()
    assert 0 < killed.load_state()["step"] < 6

    resumed = dict(tensors(start(data, killed.folder, name, **changes).load_state()))
    straight = dict(tensors(start(data, tmp_path / "straight", name, **changes).load_state()))
    assert resumed.keys() == straight.keys() and any("optimiser" in key for key in resumed)
    assert [key for key in straight if not torch.equal(resumed[key], straight[key])] == []


def test_a_run_records_itself_and_guards_its_identity(data, tmp_path, monkeypatch):
    monkeypatch.setattr("mixergan.training.scoring.validation.FEWEST_TO_JUDGE", 2)
    Run(tmp_path).checkpoints("painter").save_weights("best", "BtoA", {}, distance=-1e9)  # stale
    run = start(data, tmp_path, steps=22, batch_size=1)
    stats = [json.loads(line) for line in (tmp_path / "stats.jsonl").read_text().splitlines()]
    distances = {
        row["step"]: row[key] for row in stats if (key := "validation/distance/BtoA") in row
    }
    assert len(distances) == 2
    assert run.notes("best", "BtoA")["distance"] == min(distances.values())
    assert (tmp_path / "samples" / "AtoB-0000022.jpg").exists()
    curves = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert curves.Scalars("loss/cycle/AtoB")[-1].step == 22

    assert start(data, tmp_path, steps=23, batch_size=1).load_state()["step"] == 23
    with pytest.raises(TrainingError, match="seed 0"):
        start(data, tmp_path, steps=30, batch_size=1, seed=1)
    with pytest.raises(TrainingError, match="other pictures"):
        train((data / "testA", data / "trainB"), tmp_path, Run(tmp_path).description().recipe)
    assert len(Run(tmp_path).domain("A")) == 4  # the refused pictures are not the run's


def test_a_run_of_format_2_resumes_with_its_waves(data, tmp_path):
    recipe = make_recipe("fast", **TINY["fast"], steps=1)
    waved = Architecture(name="mixergan-lite", options={"waves": True})
    train(
        (data / "trainA", data / "trainB"),
        tmp_path,
        recipe.model_copy(update={"architecture": waved}),
    )
    stored = json.loads((tmp_path / "run.json").read_text()) | {"format_version": 2}
    del stored["recipe"]["dino"], stored["recipe"]["cuda_graphs"]
    del stored["recipe"]["architecture"]["options"]["waves"]
    for name in (
        "structure",
        "streaks",
        "borders",
        "bystanders",
        "colour",
        "spots",
        "texture",
        "crispness",
    ):
        del stored["recipe"]["loss_weights"][name]
    (tmp_path / "run.json").write_text(json.dumps(stored))

    resumed = start(data, tmp_path, "fast", steps=2)
    assert resumed.load_state()["step"] == 2
    build_generator(Run(tmp_path).description().architecture).load_state_dict(
        weights := resumed.load_weights("last", "AtoB")
    )
    assert "up2.amplitude.weight" in weights


def test_a_run_can_be_given_minutes(data, tmp_path):
    assert start(data, tmp_path, minutes=0.005).load_state()["seconds"] >= 0.3


def test_divergence_stops_the_run(data, tmp_path):
    with pytest.raises(TrainingError, match="NaN"):
        start(data, tmp_path, "fast", scope="whole", steps=10, learning_rate=1e9)


def test_learning_to_do_nothing_stops_the_run(data, tmp_path, monkeypatch):
    forward = LiteGenerator.forward
    monkeypatch.setattr(LiteGenerator, "forward", lambda self, x: x + 0 * forward(self, x))
    with pytest.raises(TrainingError, match="learnt to do nothing"):
        start(data, tmp_path, "fast", steps=1, warmup_steps=1)


@pytest.mark.parametrize("name", TINY)
def test_two_processes_train_one_model(name, data, tmp_path):
    script = tmp_path / "worker.py"
    script.write_text(f"""
import os, sys, torch
from mixergan.app.cli import main
from mixergan.training.trainer import Trainer

def advance(trainer, advance=Trainer.advance):
    losses = advance(trainer)
    weights = torch.cat([w.flatten() for w in trainer.objective.parameters()])
    torch.save((losses, weights), {str(tmp_path)!r} + "/rank" + os.environ["RANK"])
    return losses

Trainer.advance = advance
sys.exit(main())
""")
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in TINY[name].items()]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    arguments = ["train", data, "--out", tmp_path / "run", "--recipe", name, "--steps=3", *flags]
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    subprocess.run(
        [*torchrun, script, *arguments], check=True, env=os.environ | loopback, timeout=300
    )

    (losses0, weights0), (losses1, weights1) = (torch.load(tmp_path / f"rank{n}") for n in (0, 1))
    assert losses0 != losses1 and torch.equal(weights0, weights1)
    assert Run(tmp_path / "run").description().hardware.startswith("2 x ")


def test_each_loss_moves_only_its_own_networks():
    recipe = make_recipe("cyclegan", image_size=64, width=8, depth=1, loss_weights={"edges": 1})
    objective = CycleObjective(recipe, Folders(None, None))
    for name, loss in objective(
        dict(zip("AB", torch.rand(2, 1, 3, 64, 64), strict=True)), 0
    ).items():
        objective.zero_grad()
        loss.backward(retain_graph=True)
        moved = {key.split(".")[0] for key, p in objective.named_parameters() if p.grad is not None}
        assert moved == {"discriminators" if name.startswith("discriminator") else "generators"}


def test_a_blur_and_a_grid_change_edges_and_a_new_colour_does_not():
    photo, grid = torch.rand(1, 3, 32, 32), torch.zeros(1, 3, 32, 32)
    grid[..., ::4] = 0.3
    assert changed_edges(photo, photo + grid) > 0.1
    assert changed_edges(photo, torch.nn.functional.avg_pool2d(photo, 3, 1, 1)) > 0.1
    assert changed_edges(photo, photo + torch.rand(3, 1, 1)) == pytest.approx(0, abs=1e-6)


def test_the_paper_recipe_is_the_papers():
    recipe = make_recipe("paper")
    assert (recipe.learning_rate, recipe.batch_size, recipe.steps) == (3e-4, 16, 20_000)
    factors = [recipe.learning_rate_factor(progress) for progress in (0, 0.4, 0.7, 1)]
    assert factors == pytest.approx([1, 1, 0.5, 0]) and recipe.loss_weights["edges"] == 0


@pytest.mark.parametrize(
    ("name", "changes", "words"),
    [
        ("fast", {"steps": 5, "minutes": 5}, "either"),
        ("fast", {"image_size": 100}, "multiple of 16"),
        ("fast", {"width": 64}, "no width"),
        ("fast", {"loss_weights": {"cycle": 1}}, "no loss 'cycle'"),
        ("paper", {"image_size": 80}, "patch size"),
        ("paper", {"base": Bundle.open(ROOT / "weights" / "horse2zebra")}, "--recipe fast"),
    ],
)
def test_a_recipe_that_cannot_work_is_refused(name, changes, words):
    with pytest.raises(OptionError, match=words):
        make_recipe(name, **changes)
