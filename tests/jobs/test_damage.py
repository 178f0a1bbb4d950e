"""Stored files that are lost or damaged, and disks that are full. No loss passes as success."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest
from mixergan.app.jobs.store.storage import Folder

from mixergan import Client
from mixergan.errors import DataLost
from tests.jobs.helpers import (
    MODEL,
    assert_whole,
    finish,
    photos,
    post,
    query,
    results,
    stored_files,
    submit,
)
from tests.support import (
    MIXERGAN,
    assert_problem,
    copy_bundle,
    patched,
    running,
    serving,
    wait_until,
)

# While the file FULL exists, packs are written to a device that never has room.
FULL = """
import os, mixergan.app.jobs.store.storage as storage
def write(path, data, write=storage.write_atomically):
    if os.path.exists(os.environ["FULL"]):
        os.write(os.open("/dev/full", os.O_WRONLY), data)
    write(path, data)
storage.write_atomically = write
"""

# The download stands still after its first picture, for as long as the file HOLD exists.
HELD_DOWNLOAD = """
import os, time, mixergan.app.jobs.download as download, mixergan.app.jobs.store.records as records
def write_zip(*arguments, write_zip=download.write_zip):
    for piece in write_zip(*arguments):
        yield piece
        while os.path.exists(os.environ["HOLD"]):
            time.sleep(0.01)
download.write_zip, download.PIECE, records.PAGE = write_zip, 1, 1
"""

OWN_MOUNTS = ["unshare", "--user", "--map-root-user", "--mount"]


def flip_last_byte(path):
    data = path.read_bytes()
    path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))


def test_pictures_whose_stored_input_is_lost_fail_with_the_cause(home):
    with serving(MIXERGAN_RUN_JOBS="false") as client:
        gone, cut, flipped = (submit(client, photos(3)) for _ in range(3))
        stored_files(home, gone)[0][0].unlink()
        os.truncate(pack := stored_files(home, cut)[0][0], pack.stat().st_size - 1)
        flip_last_byte(stored_files(home, flipped)[0][0])
        with running([*MIXERGAN, "worker"]):
            failures = finish(client, gone)["failures"]
            assert len(failures) == 3 and all("is missing" in f["cause"] for f in failures)
            for job in (cut, flipped):
                (failure,) = finish(client, job)["failures"]
                assert failure["name"] == "0/2.jpg" and "damaged" in failure["cause"]
                assert len(results(client, job)) == 2


def test_lost_results_are_never_delivered_as_whole(home, tmp_path):
    with serving() as client:
        cut, flipped = (submit(client, photos(3)) for _ in range(2))
        whole = finish(client, cut) and finish(client, flipped) and results(client, cut)
        os.truncate(pack := stored_files(home, cut)[1][0], pack.stat().st_size - 1)
        assert_problem(client.get(f"{cut}/results"), 410, "1 picture")
        job = Client(client.url).job(cut.removeprefix("/jobs/"))
        with pytest.raises(DataLost):
            job.download(tmp_path / "out")
        assert len(job.download(tmp_path / "out", partial=True)) == 2

        flip_last_byte(stored_files(home, flipped)[1][0])
        with pytest.raises(httpx2.TransportError):
            client.get(f"{flipped}/results")
        rest = results(client, flipped, partial=True)
        assert len(rest) == 2 and rest.items() < whole.items()


@pytest.mark.parametrize("partial", [False, True])
def test_a_download_breaks_off_if_its_job_is_deleted(home, tmp_path, partial):
    (hold := tmp_path / "hold").touch()
    with serving(patched(HELD_DOWNLOAD), HOLD=hold) as client:
        finish(client, job := submit(client, photos(3)))
        with client.stream("GET", f"{job}/results", params={"partial": partial}) as answer:
            pieces = answer.iter_raw()
            assert next(pieces).startswith(b"PK")
            assert client.delete(job).is_success
            hold.unlink()
            with pytest.raises(httpx2.TransportError):
                list(pieces)


def test_a_job_whose_model_is_damaged_fails_and_the_next_job_stores_it_anew(home):
    copy_bundle(home / "models" / "mine", "mine")
    with serving(MIXERGAN_RUN_JOBS="false") as client:
        job = submit(client, photos(1), model="mine")
        with next((home / "jobs").rglob("bundle.zip")).open("r+b") as file:
            file.seek(100_000)
            file.write(b"rot")
        with running([*MIXERGAN, "worker"]):
            info = finish(client, job)
            assert info["status"] == "failed" and "model is missing or damaged" in info["error"]
            assert finish(client, submit(client, photos(1), model="mine"))["succeeded"] == 1


def test_a_full_disk_refuses_uploads_and_only_delays_accepted_jobs(home, tmp_path, translator):
    files, full = photos(3), tmp_path / "full"
    with serving(patched(FULL), FULL=full, MIXERGAN_RUN_JOBS="false") as client:
        job = submit(client, files)
        full.touch()
        assert_problem(post(client, files), 507, "is full")
        assert len(client.get("/jobs").json()) == 1
        assert len(list((home / "jobs" / "files").iterdir())) == 2  # the job and the models
        with running([*patched(FULL), "worker"], {"FULL": full}):
            wait_until(lambda: "is full" in (client.get(job).json()["error"] or ""))
            full.unlink()
            assert assert_whole(client, job, files, translator)["error"] is None


@pytest.fixture
def small_disk(home):
    """`home` as a real disk of 32 MB: a prefix for commands to see it, and its path here."""
    home.mkdir()
    script = f"mount -t tmpfs -o size=32m tmpfs '{home}' && echo mounted && exec sleep infinity"
    with running([*OWN_MOUNTS, "sh", "-c", script], stdout=subprocess.PIPE) as keeper:
        if not keeper.stdout.readline():
            pytest.skip("this user may not mount a disk")
        enter = ["nsenter", f"--target={keeper.pid}", "--user", "--mount", "--preserve-credentials"]
        yield enter, Path(f"/proc/{keeper.pid}/root{home}")


def test_after_a_restart_on_a_full_disk_jobs_can_be_read_and_deleted(home, small_disk, translator):
    (enter, disk), files = small_disk, photos(3)
    command = [*enter, *MIXERGAN]
    with serving(command) as client:
        done, empty = submit(client, files), submit(client, {}, open=True)
        finish(client, done)
    # A clean close takes SQLite's side files away, and the next start needs room to make them.
    reopen = "import sqlite3; db = sqlite3.connect('%s'); db.execute('VACUUM'); db.close()"
    subprocess.run([*enter, sys.executable, "-c", reopen % (home / "jobs/jobs.db")], check=True)
    assert not (disk / "jobs" / "jobs.db-shm").exists()
    with suppress(OSError):
        (disk / "filler").write_bytes(bytes(2**25))
    with serving(command) as client:
        assert_whole(client, done, files, translator)
        assert_problem(post(client, files), 507, "is full")
        assert [client.delete(job).status_code for job in (empty, done)] == [204, 204]
        (disk / "filler").unlink()
        assert_whole(client, submit(client, files), files, translator)


def test_a_corrupt_database_is_named_and_translation_goes_on(home):
    (home / "jobs").mkdir(parents=True)
    (home / "jobs" / "jobs.db").write_bytes(b"not a database" * 1000)
    with serving() as client:
        assert_problem(client.get("/jobs"), 503, "not a database")
        assert client.get("/metrics").is_success
        assert client.post(f"/translate/{MODEL}", content=photos(1)["0/0.jpg"]).is_success


def test_a_corrupt_table_is_named_too(home):
    with serving(MIXERGAN_RUN_JOBS="false") as client:
        job = submit(client, photos(1))
    ((page,),) = query(home, None, "SELECT rootpage FROM sqlite_master WHERE name='mixergan_jobs'")
    with (home / "jobs" / "jobs.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    with serving() as client:
        assert_problem(client.get(job), 503, "malformed")


def test_the_files_of_an_upload_whose_server_died_are_cleared_away(home, translator):
    soon = "import mixergan.app.jobs.intake as intake; intake.ABANDONED_AFTER = 0.1\n"
    dying = f"{soon}import os; intake.accept = lambda *_, **__: os._exit(9)"
    files = photos(2)
    with serving(patched(soon), MIXERGAN_RUN_JOBS="false") as client:
        kept = submit(client, files)
    with (
        serving(patched(dying), MIXERGAN_RUN_JOBS="false") as client,
        pytest.raises(httpx2.TransportError),
    ):
        post(client, files)
    assert len(list((home / "jobs" / "files").iterdir())) == 3
    with serving() as client:
        wait_until(lambda: not query(home, None, "SELECT * FROM workflow_status"))
        assert len(list((home / "jobs" / "files").iterdir())) == 2
        assert_whole(client, kept, files, translator)


def test_a_result_that_is_saved_while_its_job_is_being_deleted_goes_too(tmp_path, monkeypatch):
    (storage := Folder(tmp_path)).put("job/results/early", b"result")
    late = ["job/results/late"]

    def rmdir(*arguments, rmdir=os.rmdir, **options):
        if late:
            storage.put(late.pop(), b"result")
        rmdir(*arguments, **options)

    monkeypatch.setattr(os, "rmdir", rmdir)
    storage.delete("job")
    assert not late and not (tmp_path / "job").exists()
