"""Pictures, processes and paths that several test modules use."""

import hashlib
import io
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import numpy as np
import pytest
from PIL import Image

from mixergan.zoo.manifest import Manifest

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
HORSE = ROOT / "samples" / "horse.jpg"
MIXERGAN = [sys.executable, "-m", "mixergan"]

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")


def horse(size=(256, 256)):
    return Image.open(HORSE).resize(size, Image.Resampling.LANCZOS)


def saved(image, format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def opened(data):
    return Image.open(io.BytesIO(data))


def difference(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float))


def assert_has_pictures(path):
    """curl saves an error's text, or nothing, under the name that it was given."""
    files = list(zipfile.Path(path).iterdir()) if path.suffix == ".zip" else [path]
    assert files and all(np.asarray(opened(file.read_bytes())).std() > 5 for file in files)


def copy_bundle(folder, mark=None, **manifest_changes):
    """A copy of horse2zebra. A `mark` gives it another revision, and the same behaviour."""
    original = ROOT / "weights" / "horse2zebra"
    model = (original / "model.onnx").read_bytes()
    if mark:  # appends the protobuf field for ONNX's doc_string
        model += bytes([0x32, len(mark)]) + mark.encode()
    shutil.copytree(
        original, folder, ignore=shutil.ignore_patterns("model.onnx", "*.json"), dirs_exist_ok=True
    )
    (folder / "model.onnx").write_bytes(model)
    manifest = json.loads((original / "manifest.json").read_text())
    manifest |= {"sha256": hashlib.sha256(model).hexdigest()}
    (folder / "manifest.json").write_text(json.dumps(manifest | manifest_changes))
    return Manifest(**manifest).revision


def old_bundle(folder):
    """The horse2zebra of release 0.1, which is in format 1."""
    folder.mkdir(exist_ok=True)
    for name in ("manifest.json", "model.onnx"):
        command = ["git", "show", f"9401046:weights/horse2zebra/{name}"]
        if (old := subprocess.run(command, cwd=ROOT, capture_output=True)).returncode:
            pytest.skip("this checkout lacks the history")
        (folder / name).write_bytes(old.stdout)
    return folder


def own_ports():
    """This process's share of the ports below those that the system gives to any other socket."""
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    ports = list(range(11_000 + worker, 32_768, workers))
    random.SystemRandom().shuffle(ports)  # so that two runs of the suite keep apart
    return ports


UNUSED_PORTS = own_ports()


def free_port():
    """One that stays free until the caller's server takes it."""
    while True:
        port = UNUSED_PORTS.pop()
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def status_of(url):
    """None if nothing answers there."""
    with suppress(httpx2.TransportError):
        return httpx2.get(url, timeout=60).status_code


def run(*arguments, **environment):
    command = [*MIXERGAN, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def patched(code):
    """The command line, in a process that has first run `code`."""
    return [
        sys.executable,
        "-c",
        f"{code}\nimport mixergan.app.cli\nraise SystemExit(mixergan.app.cli.main())",
    ]


def assert_problem(response, status, words):
    assert response.status_code == status == response.json()["status"]
    assert response.headers["content-type"] == "application/problem+json"
    assert words in response.json()["detail"]


@contextmanager
def running(command, environment=None, **options):
    environment = os.environ | {name: str(value) for name, value in (environment or {}).items()}
    options = {"stdout": subprocess.DEVNULL, "cwd": ROOT} | options
    process = subprocess.Popen(command, env=environment, start_new_session=True, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait(60)


@contextmanager
def serving(command=MIXERGAN, cwd=ROOT, *, flags=(), port=None, log=None, **environment):
    """A client of a real server process, which is `client.process`."""
    port = port or free_port()
    command = [*command, "serve", "--port", str(port), *flags]

    def is_up():
        assert process.poll() is None, "the server stopped"
        with suppress(httpx2.TransportError):
            return client.get("/healthz").is_success

    with (
        running(command, environment, cwd=cwd, stderr=log) as process,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as client,
    ):
        client.process, client.url = process, f"http://127.0.0.1:{port}"
        wait_until(is_up)
        yield client


@contextmanager
def behind_nginx(server, folder):
    """The server's address through a proxy that is set up as the app guide says."""
    guide = (ROOT / "docs" / "building-an-app.md").read_text()
    location = guide.partition("```nginx")[2].partition("```")[0]
    location, port = location.replace(":8000", f":{server.base_url.port}"), free_port()
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} http { access_log off;"
        + "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        + f"server {{ listen 127.0.0.1:{port}; location / {{ return 404; }} {location} }} }}"
    )
    with running(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]):
        wait_until(lambda: status_of(f"http://127.0.0.1:{port}/gan/healthz") == 200)
        yield f"http://127.0.0.1:{port}/gan"


def connect(client, request):
    """A raw connection to the server, on which `request` has been sent."""
    connection = socket.create_connection((client.base_url.host, client.base_url.port), timeout=30)
    connection.sendall(request)
    return connection


def start_upload(client, length, body=b"", path="/translate/horse2zebra", headers=""):
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{headers}Content-Length: {length}\r\n\r\n"
    return connect(client, head.encode() + body)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")
