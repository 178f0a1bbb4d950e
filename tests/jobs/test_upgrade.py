"""Jobs that other releases stored. The archives in format_1/ are the work of release 0.2."""

import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from mixergan import Translator
from tests.jobs.helpers import assert_whole, finish, form, photos, query, results, submit
from tests.support import assert_problem, patched, serving

KEYS = {"MIXERGAN_API_KEYS": "ours"}

KILLED_WHILE_UPGRADING = """
import os, mixergan.app.jobs.store.migration as migration
migration.queue_unfinished_packs = lambda *_: os._exit(9)
"""


@pytest.fixture
def answers(either_database, tmp_path):
    """What release 0.2 said about the jobs that are now in `home`, by their names."""
    archive = "postgres.zip" if either_database else "sqlite.zip"
    shutil.unpack_archive(Path(__file__).with_name("format_1") / archive, tmp_path)
    if either_database:
        restore = ["psql", "-v", "ON_ERROR_STOP=1", "-f", "dump.sql", either_database.url]
        subprocess.run(restore, cwd=tmp_path, check=True, capture_output=True)
    answers = json.loads((tmp_path / "answers.json").read_text())
    return {name: a | {"job": f"/jobs/{a['info']['id']}"} for name, a in answers.items()}


def digests(files):
    return {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}


def test_jobs_of_format_1_open_whole_and_finish(answers, either_database, home, tmp_path):
    picture, model = (tmp_path / "picture.png").read_bytes(), Translator.load(tmp_path / "model")
    interrupted = subprocess.run([*patched(KILLED_WHILE_UPGRADING), "worker"], timeout=120)
    assert interrupted.returncode == 9
    assert query(home, either_database, "SELECT version FROM mixergan_format") == [(1,)]

    with serving(**KEYS) as client:
        client.headers["authorization"] = "Bearer ours"
        for old in (answers[name] for name in ("completed", "cancelled", "open")):
            info = client.get(old["job"]).json()
            assert info.pop("options").items() >= old["info"].pop("options").items()
            assert info.items() >= old["info"].items()
            assert digests(results(client, old["job"], partial=True)) == old["results"] != {}

        old = answers["half done"]
        assert 0 < old["info"]["succeeded"] < 600 == finish(client, old["job"])["succeeded"]
        new = results(client, old["job"])
        assert digests(new).items() >= old["results"].items()
        assert len(new) == 600 and new["599.png"] == model.translate(picture).data

        job = answers["open"]["job"]
        shutil.copytree(tmp_path / "model", home / "models" / "invert")
        again = {"headers": {"idempotency-key": "once"}, "model": "invert", "open": True}
        assert submit(client, {"a.png": picture}, **again) == job
        client.post(f"{job}/files", files=form({"b.png": picture})).raise_for_status()
        client.post(f"{job}/close").raise_for_status()
        assert finish(client, job)["succeeded"] == len(results(client, job)) == 2

        added = submit(client, files := {"c.png": picture}, model="invert")
        assert_whole(client, added, files, model)
        for job in client.get("/jobs").json():
            client.delete(f"/jobs/{job['id']}").raise_for_status()
    assert not [path for path in (home / "jobs" / "files").rglob("*") if path.is_file()]
    assert not list((home / "jobs").glob("queue.db*"))


def test_jobs_of_a_newer_format_are_left_alone(home):
    with serving() as client:
        submit(client, photos(1))
    query(home, None, "UPDATE mixergan_format SET version = 99")
    with serving() as client:
        assert_problem(client.get("/jobs"), 503, "Upgrade")
