import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

from mixergan.errors import BundleError, ModelNotFound, OptionError
from mixergan.runtime.pool import ModelPool
from mixergan.settings import Settings
from mixergan.translator import Translator
from mixergan.zoo.bundle import Bundle
from tests.support import HORSE, copy_bundle, horse, saved, serving


def new_pool(**settings):
    return ModelPool(Settings(**settings), Translator)


@pytest.fixture
def zoo(home):
    return home / "models"


def test_the_users_folder_shadows_the_bundled_zoo(zoo, translator):
    pool, mine = new_pool(), copy_bundle(zoo / "horse2zebra", "mine")
    assert pool.get("horse2zebra").result().bundle.revision == mine
    shutil.rmtree(zoo)
    assert pool.get("horse2zebra").result().bundle.revision == translator.bundle.revision


def test_a_model_loads_once_however_many_wait(zoo):
    pool = new_pool()
    assert not pool.describe("horse2zebra").loaded
    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(lambda _: pool.get("horse2zebra").result(), range(8)))) == 1
    assert pool.describe("horse2zebra").loaded


def test_the_least_recently_used_model_is_evicted(zoo):
    pool = new_pool(max_loaded_models=2)
    for name in "abc":
        copy_bundle(zoo / name)
    translators = [pool.get(name).result() for name in "abac"]
    assert [pool.describe(name).loaded for name in "abc"] == [True, False, True]
    assert translators[1](HORSE).size == (1024, 664)  # whoever still holds it can finish


def test_a_revision_is_opened_only_if_it_is_not_in_memory_and_counts_as_a_model(zoo, tmp_path):
    pool, opened = new_pool(max_loaded_models=2), []

    def get(revision):
        def open_bundle():
            opened.append(revision)
            return nullcontext(Bundle.open(tmp_path / revision))

        return pool.get_revision(revision, open_bundle).result()

    served, first, second = (copy_bundle(zoo / mark, mark) for mark in ("served", "a", "b"))
    (zoo / "a").rename(tmp_path / first)
    (zoo / "b").rename(tmp_path / second)
    assert pool.get("served").result() is get(served)
    assert get(first) is get(first) and get(second).bundle.revision == second
    assert opened == [first, second] and not pool.describe("served").loaded
    with pytest.raises(ModelNotFound):
        pool.get(f"@{second}")


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("model.onnx", b"half", "sha256"),
        ("manifest.json", b"{", "manifest.json"),
        ("manifest.json", b"[]", "format_version"),
        ("manifest.json", b'{"format_version": 1}', "architecture"),
        ("manifest.json", b'{"format_version": 99}', "Upgrade"),
    ],
)
def test_a_broken_bundle_leaves_the_old_one_serving(zoo, file, content, words):
    pool, revision = new_pool(), copy_bundle(zoo / "m", "old")
    old = pool.get("m").result()
    (zoo / "m" / file).write_bytes(content)
    assert pool.get("m").result() is old
    assert pool.describe("m").revision == revision and words in pool.describe("m").error
    with pytest.raises(BundleError, match=words):
        new_pool().get("m").result()

    mended = copy_bundle(zoo / "m", "new")
    assert pool.get("m").result().bundle.revision == mended
    assert pool.describe("m").error is None


def test_a_removed_bundle_serves_just_long_enough_to_be_replaced(zoo, monkeypatch):
    copy_bundle(zoo / "m")
    pool = new_pool()
    old = pool.get("m").result()
    shutil.rmtree(zoo / "m")
    assert pool.get("m").result() is old
    monkeypatch.setattr("mixergan.runtime.pool.GRACE_SECONDS", 0)
    with pytest.raises(ModelNotFound):
        pool.get("m")


def test_a_manifest_saved_by_a_windows_editor_still_opens(zoo):
    revision = copy_bundle(zoo / "m")
    manifest = zoo / "m" / "manifest.json"
    manifest.write_text(manifest.read_text(), "utf-8-sig", newline="\r\n")
    assert new_pool().get("m").result().bundle.revision == revision


def test_preloading_takes_a_list_and_refuses_an_unknown_name(zoo, monkeypatch):
    copy_bundle(zoo / "m")
    monkeypatch.setenv("MIXERGAN_PRELOAD", "m, unicorn")
    pool = new_pool()
    with pytest.raises(ModelNotFound):
        pool.preload()
    assert pool.describe("m").loaded


@pytest.mark.parametrize("entry", ["us/m", "m=us/m", "../m=hf://us/m", "m=hf://us"])
def test_a_malformed_hub_model_is_refused(entry):
    with pytest.raises(OptionError):
        new_pool(models=[entry])


def test_bundles_change_under_load_without_a_failed_request(zoo):
    picture = saved(horse(), "JPEG")
    with serving() as client, ThreadPoolExecutor(3) as threads:

        def post(_=None):
            return client.post("/translate/m", content=picture)

        assert post().status_code == 404
        revisions = [copy_bundle(zoo / "m", "first")]
        assert post().is_success
        for mark in ("second", "third"):
            load = threads.map(post, range(40))
            revisions.append(copy_bundle(zoo / "m", mark))
            assert {answer.headers["x-model-revision"] for answer in load} <= set(revisions)
            assert post().headers["x-model-revision"] == revisions[-1]
