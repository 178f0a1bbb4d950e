"""An API and two workers that share only PostgreSQL and an S3 bucket."""

from pathlib import Path

from obstore.store import S3Store

from tests.jobs.helpers import (
    CREDENTIALS,
    LONG_JOBS,
    assert_whole,
    finish,
    photos,
    submit,
    wait_for_some,
)
from tests.support import MIXERGAN, needs, patched, running, serving, wait_until

pytestmark = [needs("postgres"), needs("weed")]


def test_a_worker_finishes_the_job_of_one_that_never_returns(
    postgres, bucket, tmp_path, translator
):
    def machine(name):
        shared = {"MIXERGAN_DATABASE_URL": postgres.url, "MIXERGAN_STORAGE_URL": "s3://photos/jobs"}
        shared |= {"AWS_ENDPOINT_URL": bucket} | CREDENTIALS
        return shared | {"MIXERGAN_HOME": tmp_path / name, "MIXERGAN_WORKER_TIMEOUT": 2}

    store = S3Store("photos", endpoint=bucket, client_options={"allow_http": True}, **CREDENTIALS)
    files = photos(100)
    with (
        running([*patched(LONG_JOBS), "worker"], machine("doomed")) as doomed,
        serving(patched(LONG_JOBS), MIXERGAN_RUN_JOBS="false", **machine("api")) as client,
    ):
        wait_for_some(client, job := submit(client, files))
        with running([*MIXERGAN, "worker"], machine("survivor")):
            wait_until(lambda: client.get(job).json()["succeeded"] > 40)
            doomed.kill()
            assert client.get(job).json()["status"] == "running"
            assert assert_whole(client, job, files, translator)["failed"] == 0
        gone = submit(client, photos(1))
        store.delete(f"jobs{gone.removeprefix('/jobs')}/0")
        with running([*MIXERGAN, "worker"], machine("late")):
            assert "is missing" in finish(client, gone)["failures"][0]["cause"]
        assert store.list().collect()
        assert client.delete(job).is_success and client.delete(gone).is_success
        assert not store.list().collect()
    assert not list(Path(tmp_path / "api").rglob("*.db"))
