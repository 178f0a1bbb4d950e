import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress

import httpx2
import psycopg
import pytest

from mixergan import Translator
from tests.jobs.helpers import CREDENTIALS, MODEL
from tests.support import free_port, needs, running, wait_until


@pytest.fixture(scope="package", autouse=True)
def preload_only_the_jobs_model(isolated):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MIXERGAN_PRELOAD", MODEL)
        yield


@pytest.fixture(scope="package")
def translator(isolated):
    return Translator.load(MODEL)


class Postgres:
    """A server of the test's own, which it may stop and start again."""

    def __init__(self, folder):
        self._user = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to be root
        self._folder, self._port, self._running = folder, free_port(), ExitStack()
        self.url = f"postgresql://jobs@127.0.0.1:{self._port}/postgres"
        if self._user:
            shutil.chown(folder, **self._user)
        create = ["initdb", "-D", folder, "-U", "jobs", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(create, check=True, cwd=folder, capture_output=True, **self._user)

    def start(self):
        def is_up():
            with suppress(psycopg.OperationalError), psycopg.connect(self.url):
                return True

        command = ["postgres", "-D", self._folder, "-k", self._folder]
        command += ["-h", "127.0.0.1", "-p", str(self._port)]
        process = self._running.enter_context(running(command, cwd=self._folder, **self._user))
        self._running.callback(process.wait)
        self._running.callback(process.send_signal, signal.SIGINT)  # with no wait for its clients
        wait_until(is_up)

    def stop(self):
        self._running.close()


@pytest.fixture
def postgres():
    with tempfile.TemporaryDirectory() as folder:
        (server := Postgres(folder)).start()
        yield server
        server.stop()


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=needs("postgres"))])
def either_database(request, home, monkeypatch):
    """Runs the test on each. On PostgreSQL its value is the server."""
    if request.param == "postgres":
        server = request.getfixturevalue("postgres")
        monkeypatch.setenv("MIXERGAN_DATABASE_URL", server.url)
        return server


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
