import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress

import psycopg
import pytest

from mixergan import Translator
from tests.jobs.helpers import MODEL, s3_server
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
    with s3_server(tmp_path) as endpoint:
        yield endpoint
