"""An API and two workers that share only PostgreSQL and an S3 bucket."""

import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx2
import psycopg
import pytest
from obstore.store import S3Store

from tests.jobs.helpers import SLOW, assert_whole, photos, submit, wait_for_some
from tests.support import MIXERGAN, free_port, needs, patched, running, serving, wait_until

pytestmark = [needs("postgres"), needs("weed")]

CREDENTIALS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "not-a-secret"}


@pytest.fixture
def database():
    user = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to be root
    port = free_port()
    url = f"postgresql://jobs@127.0.0.1:{port}/postgres"

    def is_up():
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True

    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, **user)
        create = ["initdb", "-D", folder, "-U", "jobs", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(create, check=True, cwd=folder, capture_output=True, **user)
        command = ["postgres", "-D", folder, "-h", "127.0.0.1", "-p", str(port), "-k", folder]
        with running(command, cwd=folder, **user):
            wait_until(is_up)
            yield url


@pytest.fixture
def bucket(tmp_path):
    ports = {part: free_port() for part in ("master", "volume", "filer", "s3")}
    flags = [f"-{part}.port={port}" for part, port in ports.items()]
    flags += [f"-{part}.port.grpc={free_port()}" for part in ports]
    flags += [
        "-ip=127.0.0.1",
        "-master.volumeSizeLimitMB=64",
        "-master.telemetry=false",
        "-s3.port.iceberg=0",
    ]
    endpoint = f"http://127.0.0.1:{ports['s3']}"

    def is_made():
        with suppress(httpx2.TransportError):
            httpx2.get(endpoint)
            return httpx2.post(f"http://127.0.0.1:{ports['filer']}/buckets/photos/").is_success

    command = ["weed", "server", "-s3", f"-dir={tmp_path}", *flags]
    with running(command, CREDENTIALS, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        wait_until(is_made, 60)
        yield endpoint
        process.kill()


def test_a_worker_finishes_the_job_of_one_that_never_returns(
    database, bucket, tmp_path, translator
):
    def machine(name):
        shared = {"MIXERGAN_DATABASE_URL": database, "MIXERGAN_STORAGE_URL": "s3://photos/jobs"}
        shared |= {"AWS_ENDPOINT_URL": bucket} | CREDENTIALS
        return shared | {"MIXERGAN_HOME": tmp_path / name, "MIXERGAN_WORKER_TIMEOUT": 2}

    def stored():
        store = S3Store(
            "photos", endpoint=bucket, client_options={"allow_http": True}, **CREDENTIALS
        )
        return store.list().collect()

    files = photos(600)
    with (
        running([*patched(SLOW), "worker"], machine("doomed")) as doomed,
        serving(MIXERGAN_RUN_JOBS="false", **machine("api")) as client,
    ):
        wait_for_some(client, job := submit(client, files))
        with running([*MIXERGAN, "worker"], machine("survivor")):
            wait_until(lambda: client.get(job).json()["succeeded"] > 250)
            doomed.kill()
            assert client.get(job).json()["status"] == "running"
            assert assert_whole(client, job, files, translator)["failed"] == 0
        assert stored() and client.delete(job).is_success and not stored()
    assert not list(Path(tmp_path / "api").rglob("*.db"))
