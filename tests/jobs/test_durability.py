"""Real processes that are killed with no warning, on SQLite and on PostgreSQL."""

import shutil

import pytest

from tests.jobs.helpers import (
    LONG_JOBS,
    MODEL,
    SMALL_PACKS,
    assert_whole,
    finish,
    photos,
    query,
    submit,
    wait_for_some,
)
from tests.support import (
    ROOT,
    free_port,
    horse,
    needs,
    patched,
    running,
    saved,
    serving,
    status_of,
    wait_until,
)

ODD = saved(horse((13, 13)))


def on_the_odd_picture(statement):
    return f"""
import os, threading
from mixergan.translator import Translator
def run(translator, task, run=Translator.run):
    if task.source.shape == (13, 13):
        {statement}
    return run(translator, task)
Translator.run = run
"""


SICK_ONCE = """
import itertools
def run(*arguments, run=Translator.run, calls=itertools.count()):
    if next(calls) == 1:
        raise MemoryError
    return run(*arguments)
Translator.run = run
"""

# So that a slow machine still has the time to stop in good order.
PATIENT = "import mixergan.app.process as process; process.EXIT_SECONDS = 100\n"


@pytest.fixture(autouse=True)
def impatient(home, monkeypatch):
    monkeypatch.setenv("MIXERGAN_WORKER_TIMEOUT", "2")


def test_a_job_outlives_kills_a_new_model_and_an_upgrade(
    either_database, home, tmp_path, translator
):
    files = photos(80)
    with serving(patched(LONG_JOBS)) as client:
        job = submit(client, files)
        client.process.kill()
    with serving(patched(LONG_JOBS)) as client:
        wait_for_some(client, job)
        assert client.get(job).json()["status"] == "running"
        client.process.kill()

    shutil.copytree(ROOT / "weights" / "winter2summer", home / "models" / MODEL)
    # By default DBOS would leave the job to the code that began it.
    package, mark = tmp_path / "upgrade" / "mixergan", tmp_path / "the upgrade ran"
    shutil.copytree(ROOT / "mixergan", package)
    source = shutil.copytree(ROOT / "app", package / "app") / "jobs" / "work" / "worker.py"
    line = "run = PackRun(self._runner, pack)"
    source.write_text(source.read_text().replace(line, f"{line}; open({str(mark)!r}, 'w')"))
    with serving(cwd=package.parent) as client:
        assert assert_whole(client, job, files, translator)["failed"] == 0
    assert mark.exists()


def test_a_stopped_server_leaves_its_work_at_once_and_blames_no_picture(
    either_database, home, monkeypatch, translator
):
    monkeypatch.setenv("MIXERGAN_WORKER_TIMEOUT", "1000")
    files = photos(60)
    with serving(patched(PATIENT + LONG_JOBS)) as client:
        wait_for_some(client, job := submit(client, files))
    assert query(home, either_database, "SELECT status FROM mixergan_jobs") == [("running",)]
    with serving() as client:
        assert_whole(client, job, files, translator)
    # After a crash, each picture that was left would have been tried alone, and counted.
    assert query(home, either_database, "SELECT max(tries) FROM mixergan_items") == [(0,)]


def test_a_picture_that_kills_workers_is_given_up_alone(either_database, translator):
    files, command = photos(40), [*patched(on_the_odd_picture("os._exit(9)")), "worker"]
    names = list(files.items())
    with serving(patched(SMALL_PACKS), MIXERGAN_RUN_JOBS="false") as client:
        job = submit(client, [*names[:9], ("poison.png", ODD), *names[9:]])
        for _ in range(3):
            with running(command) as worker:
                assert worker.wait(120) == 9
        with running(command):
            (failure,) = assert_whole(client, job, files, translator)["failures"]
    assert failure["name"] == "poison.png" and "crashed" in failure["cause"]


def test_crashes_that_no_picture_explains_end_at_the_recovery_limit():
    command = patched("""
import os, mixergan.app.jobs.work.worker as worker
from mixergan.translator import Translator
Translator.warm_up, worker.MOST_RECOVERIES = lambda _: os._exit(9), 1
""")
    with serving(MIXERGAN_RUN_JOBS="false") as client:
        job = submit(client, photos(2))
        for _ in range(2):
            with running([*command, "worker"]) as worker:
                assert worker.wait(120) == 9
        with running([*command, "worker"]):
            info = finish(client, job)
    assert info["failed"] == 2 and all("kept crashing" in f["cause"] for f in info["failures"])


def test_an_unexplained_error_is_tried_again_before_the_picture_is_blamed(translator):
    files = photos(3)
    with serving(patched(on_the_odd_picture("raise MemoryError") + SICK_ONCE)) as client:
        job = submit(client, {"odd.png": ODD} | files)
        (failure,) = assert_whole(client, job, files, translator)["failures"]
    assert failure == {"name": "odd.png", "cause": "MemoryError()"}


def test_pictures_that_hang_are_given_up_and_hold_up_neither_others_nor_the_exit(translator):
    command = patched(
        on_the_odd_picture("threading.Event().wait()")
        + "import mixergan.app.jobs.work.time_limit as limit; limit.PICTURE_SECONDS = 5"
    )
    files = photos(3)
    with serving(command, MIXERGAN_THREADS=1) as client:
        job = submit(client, {"a.png": ODD, "b.png": ODD} | files)
        failures = assert_whole(client, job, files, translator)["failures"]
    assert [f["cause"] for f in failures] == ["The picture was given up after 5 seconds."] * 2


def test_a_job_finishes_though_its_queue_was_lost(either_database, home, translator):
    files = photos(3)
    with serving(MIXERGAN_RUN_JOBS="false") as client:
        job = submit(client, files)
    loss = "DROP SCHEMA dbos CASCADE" if either_database else "DELETE FROM workflow_status"
    query(home, either_database, loss)
    with serving() as client:
        assert_whole(client, job, files, translator)


@needs("postgres")
def test_a_database_that_is_down_only_delays_jobs_and_does_not_block_sigterm(
    postgres, monkeypatch, translator
):
    monkeypatch.setenv("MIXERGAN_DATABASE_URL", postgres.url)
    files, port = photos(80), free_port()
    command = [*patched(LONG_JOBS), "worker", f"--health-port={port}"]
    with serving(patched(LONG_JOBS)) as client, running(command) as worker:
        wait_for_some(client, job := submit(client, files))
        wait_until(lambda: len(query(None, postgres, "SELECT * FROM mixergan_workers")) == 2)
        wait_until(lambda: status_of(f"http://127.0.0.1:{port}/readyz") == 200)
        postgres.stop()
        assert client.get(job).status_code == 503
        wait_until(lambda: status_of(f"http://127.0.0.1:{port}/readyz") == 503)
        assert status_of(f"http://127.0.0.1:{port}/healthz") == 200
        worker.terminate()
        assert worker.wait(120) == 0
        postgres.start()
        assert assert_whole(client, job, files, translator)["failed"] == 0
        postgres.stop()
        client.process.terminate()
        client.process.wait(120)
