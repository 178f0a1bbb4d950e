"""NAME@REVISION, and going back to an earlier revision."""

import pytest
from mixergan.app.cli import build_parser, main
from mixergan.app.cli.training import destination

from mixergan import Client, Translator
from mixergan.errors import OptionError
from mixergan.settings import Settings
from mixergan.zoo.registry import Registry
from tests.support import HORSE, assert_problem, copy_bundle, horse, saved, serving

PHOTO = saved(horse((64, 48)))


def install(name, mark, *flags):
    """Writes a model where `mixergan import` would."""
    args = build_parser().parse_args(["import", "unused.pth", "--name", name, *map(str, flags)])
    return copy_bundle(destination(args), mark)


def revision_of(model):
    return Registry(Settings()).bundle(model).revision


def roll_back(model):
    assert main(["rollback", model]) == 0
    return revision_of(model.partition("@")[0])


def test_each_rollback_goes_one_back_and_loses_nothing(home, capsys):
    first, second, _, third = (install("mine", mark) for mark in "abbc")
    assert [roll_back("mine"), roll_back("mine")] == [second, first]
    assert main(["rollback", "mine"]) == 1 and "no earlier revision" in capsys.readouterr().err
    assert [roll_back(f"mine@{third[:12]}"), roll_back("mine")] == [third, first]
    assert Translator.load(f"mine@{second}").bundle.revision == second


def test_a_rollback_passes_over_what_is_damaged(home):
    first, second, _ = (install("mine", mark) for mark in "abc")
    for folder in (home / "models" / "mine", home / "history" / "mine" / second):
        (folder / "model.onnx").write_bytes(b"rot")
    assert main(["rollback", f"mine@{second}"]) == 1
    assert roll_back("mine") == first


def test_a_bundled_model_is_replaced_only_when_that_is_asked_for(home, tmp_path):
    bundled = revision_of("horse2zebra")
    for flags in ([], ["--zoo", home / "models"]):
        with pytest.raises(OptionError, match="--replace-bundled"):
            install("horse2zebra", "mine", *flags)
    install("horse2zebra", "elsewhere", "--zoo", tmp_path)
    assert main(["rollback", "horse2zebra"]) == 1

    mine = install("horse2zebra", "mine", "--replace-bundled")
    assert revision_of("horse2zebra") == mine
    assert roll_back("horse2zebra") == bundled and not (home / "models" / "horse2zebra").exists()
    assert roll_back(f"horse2zebra@{mine}") == mine
    assert roll_back(f"horse2zebra@{bundled}") == bundled
    install("horse2zebra", "later", "--replace-bundled")
    assert roll_back("horse2zebra") == bundled


def test_requests_and_jobs_get_the_revision_that_they_name(home):
    def served(model):
        return client.post(f"/translate/{model}", content=PHOTO).headers["x-model-revision"]

    old = install("mine", "old")
    with serving() as client:
        assert served("mine") == old
        new, pinned = install("mine", "new"), f"mine@{old[:12]}"
        job = Client(client.url).submit(pinned, HORSE, max_side=64).wait()
        assert (job.model, job.revision, job.succeeded) == ("mine", old, 1)
        assert [served("mine"), served(pinned), served(f"mine@{new}")] == [new, old, new]
        info = client.get(f"/models/{pinned}").json()
        assert (info["name"], info["revision"], info["loaded"]) == ("mine", old, True)
        for absent in (old[:11], "0" * 12, "", "..", f"{old}@{old}"):
            assert_problem(client.post(f"/translate/mine@{absent}", content=PHOTO), 404, old[:12])
        assert client.get(f"/models/horse2zebra@{old}").status_code == 404
        assert "@" not in client.get("/metrics").text
        roll_back("mine")
        assert served("mine") == old
