import io
import subprocess
import zipfile
from contextlib import contextmanager, suppress
from functools import cache

import httpx2
import sqlalchemy as sa

from tests.support import free_port, horse, running, saved, wait_until

MODEL = "summer2winter"  # it is one network, so it loads and runs the fastest
SMALL = horse((64, 48))
CREDENTIALS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "not-a-secret"}

# Each picture takes a while, so that a test can act in the middle of a job.
SLOW = """
import time
from mixergan.translator import Translator
def run(*arguments, run=Translator.run):
    time.sleep(0.03)
    return run(*arguments)
Translator.run = run
"""
SMALL_PACKS = """
import mixergan.app.jobs.intake.packing as packing
packing.PACK_FILES = 32
"""
# With these a job of 80 pictures lasts for seconds, has several packs, and takes little work.
LONG_JOBS = SMALL_PACKS + SLOW.replace("0.03", "0.2")


@contextmanager
def s3_server(folder):
    """Gives the address of a SeaweedFS server that has one bucket, `photos`."""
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

    command = ["weed", "server", "-s3", f"-dir={folder}", *flags]
    with running(command, CREDENTIALS, cwd=folder, stderr=subprocess.DEVNULL) as process:
        wait_until(is_made, 60)
        yield endpoint
        process.kill()


def photos(count):
    """Pictures by name, no two alike."""
    return {f"{n // 50}/{n}.jpg": saved(SMALL.rotate(n), "JPEG") for n in range(count)}


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def form(files):
    return [("files", file) for file in (files.items() if isinstance(files, dict) else files)]


def post(client, files, headers=None, **fields):
    data = {"model": MODEL} | fields
    return client.post("/jobs", data=data, files=form(files), headers=headers)


def submit(client, files, **arguments):
    answer = post(client, files, **arguments)
    assert answer.status_code == 202, answer.text
    return f"/jobs/{answer.json()['id']}"


def finish(client, job):
    wait_until(lambda: client.get(job).json()["finished"])
    return client.get(job).json()


def wait_for_some(client, job):
    wait_until(lambda: client.get(job).json()["succeeded"])


def stored_files(home, job):
    """The packs of a job's inputs, and those of its results."""
    folder = home / "jobs" / "files" / job.removeprefix("/jobs/")
    return sorted(folder.glob("[0-9]")), sorted(folder.glob("results/*"))


def query(home, postgres, statement):
    url = (
        postgres.url.replace(":", "+psycopg:", 1) if postgres else f"sqlite:///{home}/jobs/jobs.db"
    )
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        rows = connection.execute(sa.text(statement))
        return rows.all() if rows.returns_rows else None


def results(client, job, **params):
    archive = zipfile.ZipFile(io.BytesIO(client.get(f"{job}/results", params=params).content))
    assert len(set(archive.namelist())) == len(archive.namelist())
    return {name: archive.read(name) for name in archive.namelist()}


@cache
def expected(translator, content):
    """Many tests send the same pictures."""
    return translator.translate(content).data


def assert_whole(client, job, files, translator):
    info = finish(client, job)
    assert (info["status"], info["succeeded"]) == ("completed", len(files))
    assert results(client, job) == {n: expected(translator, c) for n, c in files.items()}
    return info
