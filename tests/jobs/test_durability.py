"""Real processes, killed with no warning."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.jobs.helpers import SLOW, assert_whole, finish, photos, post, submit, wait_for_some
from tests.support import (
    MIXERGAN,
    ROOT,
    assert_problem,
    copy_bundle,
    horse,
    patched,
    running,
    saved,
    serving,
    wait_until,
)

POISONED = """
import os
from mixergan.translator import Translator
def run(translator, source, *others, run=Translator.run):
    return os._exit(9) if source.shape == (13, 13) else run(translator, source, *others)
Translator.run = run
"""

SICK = """
import itertools, mixergan.app.jobs.runner
from mixergan.translator import Translator
def run(translator, source, *others, run=Translator.run, calls=itertools.count()):
    if next(calls) == 1 or source.shape == (13, 13):
        raise MemoryError
    return run(translator, source, *others)
Translator.run, mixergan.app.jobs.runner.RETRY_SECONDS = run, 0
"""

# While the file FULL exists, packs are written to a device that never has room.
FULL = """
import os, mixergan.app.jobs.storage as storage
def write(path, data, write=storage.write_atomically):
    if os.path.exists(os.environ["FULL"]):
        os.write(os.open("/dev/full", os.O_WRONLY), data)
    write(path, data)
storage.write_atomically = write
"""


@pytest.fixture(autouse=True)
def impatient(home, monkeypatch):
    monkeypatch.setenv("MIXERGAN_WORKER_TIMEOUT", "2")


def test_a_job_outlives_kills_a_new_model_and_an_upgrade(home, tmp_path, translator):
    files = photos(300)
    with serving(patched(SLOW)) as client:
        job = submit(client, files)
        client.process.kill()
    with serving(patched(SLOW)) as client:
        wait_for_some(client, job)
        assert client.get(job).json()["status"] == "running"
        client.process.kill()

    shutil.copytree(ROOT / "weights" / "summer2winter", home / "models" / "horse2zebra")
    shutil.copytree(ROOT / "app", tmp_path / "app")
    source = tmp_path / "app" / "jobs" / "worker.py"
    source.write_text(source.read_text().replace("runner.run(pack)", "runner.run(str(pack))"))
    with serving(cwd=tmp_path) as client:
        assert assert_whole(client, job, files, translator)["failed"] == 0


def test_a_stopped_server_leaves_its_work_at_once_and_blames_no_picture(monkeypatch, translator):
    monkeypatch.setenv("MIXERGAN_WORKER_TIMEOUT", "1000")
    files = photos(200)
    with serving(patched(SLOW)) as client:
        wait_for_some(client, job := submit(client, files))
    with serving() as client:
        assert_whole(client, job, files, translator)


def test_a_picture_that_kills_workers_is_given_up_alone(translator):
    files = photos(140)
    names = list(files.items())
    with serving(MIXERGAN_RUN_JOBS="false") as client:
        job = submit(client, [*names[:9], ("poison.png", saved(horse((13, 13)))), *names[9:]])
        for _ in range(3):
            with running([*patched(POISONED), "worker"]) as worker:
                assert worker.wait(120) == 9
        with running([*patched(POISONED), "worker"]):
            (failure,) = assert_whole(client, job, files, translator)["failures"]
    assert failure["name"] == "poison.png" and "crashed" in failure["cause"]


def test_an_unexplained_error_is_tried_again_before_the_picture_is_blamed(translator):
    files = photos(3)
    with serving(patched(SICK)) as client:
        job = submit(client, {"odd.png": saved(horse((13, 13)))} | files)
        (failure,) = assert_whole(client, job, files, translator)["failures"]
    assert failure == {"name": "odd.png", "cause": "MemoryError()"}


def test_a_full_disk_refuses_uploads_and_only_delays_accepted_jobs(tmp_path, translator):
    files, full = photos(3), tmp_path / "full"
    with serving(patched(FULL), FULL=full, MIXERGAN_RUN_JOBS="false") as client:
        job = submit(client, files)
        full.touch()
        assert_problem(post(client, files), 507, "is full")
        assert len(client.get("/jobs").json()) == 1
        with running([*patched(FULL), "worker"], {"FULL": full}):
            wait_until(lambda: "is full" in (client.get(job).json()["error"] or ""))
            full.unlink()
            assert assert_whole(client, job, files, translator)["error"] is None


def test_a_job_whose_model_is_damaged_fails_with_the_cause(home):
    copy_bundle(home / "models" / "mine", "mine")
    with serving(MIXERGAN_RUN_JOBS="false") as client:
        job = submit(client, photos(1), model="mine")
        next((home / "jobs").rglob("model.onnx")).write_bytes(b"rot")
        with running([*MIXERGAN, "worker"]):
            info = finish(client, job)
    assert info["status"] == "failed" and "sha256" in info["error"]


def test_jobs_of_a_newer_format_are_left_alone(home):
    with serving() as client:
        submit(client, photos(1))
    with closing(sqlite3.connect(home / "jobs" / "jobs.db")) as database, database:
        database.execute("UPDATE mixergan_format SET version = 99")
    with serving() as client:
        assert_problem(client.get("/jobs"), 503, "Upgrade")
