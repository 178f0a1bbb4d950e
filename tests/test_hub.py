"""The real Hub client, in real processes, against a local Hub."""

import pytest

from mixergan.zoo.bundle import Bundle
from mixergan.zoo.hub import Snapshot
from mixergan.zoo.reference import Reference
from tests.local_hub import TOKEN, LocalHub
from tests.support import HORSE, ROOT, copy_bundle, run, serving

PHOTO = HORSE.read_bytes()


@pytest.fixture
def hub(home, monkeypatch):
    hub = LocalHub()
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("HF_HOME", str(home / "hf"))
    for name in ("HF_TOKEN", "HF_HUB_OFFLINE", "HF_HUB_DISABLE_XET"):
        monkeypatch.delenv(name, raising=False)
    yield hub
    hub.stop()


@pytest.fixture
def publish(hub, tmp_path):
    def publish(name, mark, **manifest):
        revision = copy_bundle(tmp_path / "bundle", mark, **manifest)
        return hub.publish(name, tmp_path / "bundle"), revision

    return publish


def assert_fails(result, words):
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert words in result.stderr.splitlines()[-1]


def test_a_pushed_model_is_private_and_pulls_back_whole(hub, home):
    assert_fails(run("push", "horse2zebra", "us/stripes"), "HF_TOKEN")
    pushed = run("push", "horse2zebra", "us/stripes", HF_TOKEN=TOKEN)
    assert pushed.stdout == f"hf://us/stripes@{hub.repositories['us/stripes'].head}\n"

    assert_fails(run("pull", "us/stripes"), "private")
    assert run("pull", "us/stripes", HF_TOKEN=TOKEN).returncode == 0
    for file in ("model.onnx", "README.md"):
        original = ROOT / "weights" / "horse2zebra" / file
        assert (home / "models" / "stripes" / file).read_bytes() == original.read_bytes()
    assert Bundle.open(home / "models" / "stripes").manifest.source == pushed.stdout.strip()
    assert "stripes" in run("models").stdout


def test_pull_takes_the_newest_commit_or_the_one_named(publish, home):
    (first, old), (_, new) = publish("us/m", "old"), publish("us/m", "new")
    for reference, revision in (("us/m", new), (f"hf://us/m@{first}", old)):
        assert run("pull", reference).returncode == 0
        assert Bundle.open(home / "models" / "m").revision == revision


def test_pull_does_not_replace_a_model_of_ones_own(publish, home):
    publish("us/m", "theirs")
    mine = copy_bundle(home / "models" / "m", "mine")
    assert_fails(run("pull", "us/m"), "--name")
    assert Bundle.open(home / "models" / "m").revision == mine


def test_each_failure_names_its_cause_and_installs_nothing(hub, publish, home):
    for name in ("good", "gated", "bare"):
        publish(f"us/{name}", name)
    publish("us/newer", "newer", format_version=99)
    publish("us/forged", "forged", sha256="0" * 64)
    hub.repositories["us/gated"].gated = True
    hub.repositories["us/bare"].commits[hub.repositories["us/bare"].head].pop("manifest.json")
    for reference, words in {
        "us/absent": "no such repository",
        "us/good@v9": "no such branch",
        "us/gated": "gated",
        "us/bare": "no manifest.json",
        "us/newer": "format version 99",
        "us/forged": "sha256",
        "../../etc": "not a Hub repository",
    }.items():
        assert_fails(run("pull", reference), words)
    hub.stop()
    assert_fails(run("pull", "us/good"), "unreachable")
    assert not (home / "models").exists()


@pytest.mark.parametrize(("fault", "words"), [("cut", "cut off"), ("corrupt", "sha256")])
def test_a_bad_download_is_refused_and_the_next_one_recovers(hub, publish, fault, words):
    publish("us/m", "m")
    hub.fault = fault
    assert_fails(run("pull", "us/m"), words)
    hub.fault = None
    assert run("pull", "us/m").returncode == 0


def test_a_failed_xet_download_stops_neither_the_start_nor_pull_with_a_traceback(hub, publish):
    publish("us/m", "m")
    hub.fault = "xet"
    assert_fails(run("pull", "us/m"), "HF_HUB_DISABLE_XET")
    with serving(MIXERGAN_MODELS="m=hf://us/m", MIXERGAN_PRELOAD="m") as client:
        assert "transfer failed" in client.get("/models/m").json()["error"]


def test_a_bad_card_is_named(hub, home):
    copy_bundle(folder := home / "models" / "mine")
    (folder / "README.md").write_text("---\nlicense: [\n---\n")
    assert_fails(run("push", "mine", "us/m", HF_TOKEN=TOKEN), "YAML is invalid")
    (folder / "README.md").write_text("Café", "cp1252")
    assert_fails(run("push", "mine", "us/m", HF_TOKEN=TOKEN), "UTF-8")
    hub.publish("us/other", folder)
    assert_fails(run("pull", "us/other"), "UTF-8")


def test_pull_replaces_a_bundled_model_only_when_told_to(publish, home):
    _, revision = publish("us/horse2zebra", "theirs")
    assert_fails(run("pull", "us/horse2zebra"), "--replace-bundled")
    assert not (home / "models").exists()
    assert run("pull", "us/horse2zebra", "--replace-bundled").returncode == 0
    assert Bundle.open(home / "models" / "horse2zebra").revision == revision


def test_a_revision_of_the_operators_model_is_fetched_on_first_use(publish):
    _, revision = publish("us/m", "hub")
    with serving(MIXERGAN_MODELS="m=hf://us/m") as client:
        answer = client.post(f"/translate/m@{revision[:12]}", content=PHOTO)
        assert answer.headers["x-model-revision"] == revision


def test_the_operators_models_win_are_pinned_and_work_offline(hub, publish, home):
    _, revision = publish("us/m", "hub")
    copy_bundle(home / "models" / "mine", "folder")
    models = "mine=hf://us/m, lost=hf://us/lost@main"
    for online in (True, False):
        with serving(MIXERGAN_MODELS=models, MIXERGAN_PRELOAD="lost") as client:
            lost = client.post("/translate/lost", content=PHOTO)
            assert lost.status_code == 503 and "retry-after" in lost.headers
            assert ("no such repository" if online else "unreachable") in lost.json()["detail"]
            assert client.get("/models/lost").json()["error"] == lost.json()["detail"]

            assert (
                client.post("/translate/mine", content=PHOTO).headers["x-model-revision"]
                == revision
            )
            assert client.get("/models/mine").json()["loaded"]
            assert client.post("/translate/horse2zebra", content=PHOTO).is_success
        publish("us/m", "later")
        hub.stop()


def test_a_request_cannot_choose_a_repository_or_a_folder(hub, publish):
    publish("us/m", "m")
    with serving() as client:
        for name in ("hf://us/m", "hf:%2F%2Fus%2Fm", "us%2Fm", "weights%2Fhorse2zebra", "samples"):
            assert client.post(f"/translate/{name}", content=PHOTO).status_code == 404
    assert hub.requests == []


def test_the_command_line_takes_a_reference(hub, publish, tmp_path, home):
    commit, _ = publish("us/m", "m")
    arguments = "translate", f"hf://us/m@{commit}", HORSE, "-o", tmp_path / "zebra.jpg"
    assert run(*arguments).returncode == 0
    asked = len(hub.requests)
    assert run(*arguments).returncode == 0
    assert len(hub.requests) == asked


def test_a_real_repository_downloads_but_is_refused_without_a_manifest(home):
    result = run("pull", "timm/resnet18.a1_in1k")
    if "unreachable" in result.stderr:
        pytest.skip("huggingface.co cannot be reached")
    assert_fails(result, "no manifest.json")
    snapshot = Snapshot(Reference("timm/resnet18.a1_in1k"), home)
    config = snapshot.fetch("config.json")
    assert config.parent.name == snapshot.commit and "resnet18" in config.read_text()
