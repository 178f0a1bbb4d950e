"""A server under strain. Its engine stands still for as long as a file exists."""

import json
import os
import re
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import httpx2
import pytest

from tests.support import (
    assert_problem,
    connect,
    horse,
    patched,
    saved,
    serving,
    start_upload,
    wait_until,
)

URL, PHOTO = "/translate/horse2zebra", saved(horse(), "JPEG")

HELD = """
import os, time
from mixergan.translator import Translator
def run(*arguments, run=Translator.run):
    with open(os.environ["RUNS"], "a") as runs:
        runs.write("x")
    while os.path.exists(os.environ["HOLD"]):
        time.sleep(0.01)
    return run(*arguments)
Translator.run = run
"""


def metric(client, name):
    lines = client.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


@contextmanager
def held(folder, **environment):
    (folder / "hold").touch()
    files = {"HOLD": folder / "hold", "RUNS": folder / "runs"}
    with serving(patched(HELD), MIXERGAN_THREADS=1, **files, **environment) as client:
        try:
            yield client
        finally:
            (folder / "hold").unlink(missing_ok=True)


def test_overload_is_refused_while_health_checks_and_other_refusals_answer(tmp_path):
    with ThreadPoolExecutor(4) as pool, held(tmp_path, MIXERGAN_MAX_QUEUE=4) as client:
        posts = [pool.submit(client.post, URL, content=PHOTO) for _ in range(3)]
        wait_until(lambda: metric(client, "mixergan_queue_depth") == 3)
        assert client.post(URL, content=b"text").status_code == 415
        posts.append(pool.submit(client.post, URL, content=PHOTO))
        wait_until(lambda: metric(client, "mixergan_queue_depth") == 4)
        assert_problem(refusal := client.post(URL, content=PHOTO), 503, "4 pictures")
        assert refusal.headers["retry-after"] == "1" and client.get("/readyz").is_success
        (tmp_path / "hold").unlink()
        assert all(post.result().is_success for post in posts)


def test_an_abandoned_request_is_dropped(tmp_path):
    with held(tmp_path) as client:
        with ExitStack() as stack:
            for _ in range(6):
                stack.enter_context(start_upload(client, len(PHOTO), PHOTO))
            wait_until(lambda: metric(client, "mixergan_queue_depth") == 6)
        wait_until(lambda: metric(client, "mixergan_queue_depth") == 1)  # the one that had started
        (tmp_path / "hold").unlink()
        assert client.post(URL, content=PHOTO).is_success
    assert (tmp_path / "runs").read_text() == "xx"


def test_sigterm_finishes_the_requests_in_flight(tmp_path):
    log = tmp_path / "log"
    with ThreadPoolExecutor(5) as pool, log.open("w") as file, held(tmp_path, log=file) as client:
        posts = [pool.submit(client.post, URL, content=PHOTO) for _ in range(5)]
        wait_until(lambda: metric(client, "mixergan_queue_depth") == 5)
        client.process.send_signal(signal.SIGTERM)
        wait_until(lambda: "Shutting down" in log.read_text())
        (tmp_path / "hold").unlink()
        assert all(post.result().is_success for post in posts)
        client.process.wait(30)


def test_slow_callers_are_cut_off():
    with serving(MIXERGAN_UPLOAD_TIMEOUT=0.5) as client:
        with start_upload(client, 10**6, b"a start") as stalled:
            assert stalled.recv(100).startswith(b"HTTP/1.1 408")
        with connect(client, b"POST / HTTP/1.1\r\nHost: local") as headless:
            assert headless.recv(100) == b""
        for length in (10**6, 10**12):  # a trickle that was accepted, and one that was refused
            with start_upload(client, length) as trickling, pytest.raises(ConnectionError):
                wait_until(lambda: not trickling.send(b"x"), 20)


LARGE_ANSWERS = """
import dataclasses
from mixergan.translator import Translator
def run(*arguments, run=Translator.run):
    return dataclasses.replace(run(*arguments), data=bytes(2**25))
Translator.run = run
"""


def leave_unread(client):
    """A connection whose answer has begun to arrive, and is far larger than the socket holds."""
    connection = start_upload(client, len(PHOTO), PHOTO)
    assert connection.recv(12) == b"HTTP/1.1 200"
    return connection


def test_unread_answers_count_against_the_byte_budget():
    settings = {"MIXERGAN_MEGABYTES_IN_FLIGHT": 40, "MIXERGAN_UPLOAD_TIMEOUT": 300}
    with serving(patched(LARGE_ANSWERS), **settings) as client:
        with leave_unread(client), leave_unread(client):
            wait_until(lambda: client.post(URL, content=PHOTO).status_code == 503)
        wait_until(lambda: client.post(URL, content=PHOTO).is_success)


def test_a_caller_that_does_not_read_is_cut_off():
    settings = {"MIXERGAN_MEGABYTES_IN_FLIGHT": 1, "MIXERGAN_UPLOAD_TIMEOUT": 2}
    with serving(patched(LARGE_ANSWERS), **settings) as client, leave_unread(client) as unread:
        wait_until(lambda: client.post(URL, content=PHOTO).is_success)  # its bytes were let go
        received = 0
        with suppress(ConnectionError):
            while chunk := unread.recv(2**20):
                received += len(chunk)
    assert received < 2**25


def test_sigterm_does_not_wait_for_a_caller_that_does_not_read():
    command = patched(f"{LARGE_ANSWERS}\nimport mixergan.app.server as s\ns.GRACE_SECONDS = 999")
    with serving(command, MIXERGAN_UPLOAD_TIMEOUT=999) as client, leave_unread(client):
        client.process.terminate()
        client.process.wait(120)


def started_processes(log):
    return [int(pid) for pid in re.findall(r"Started server process \[(\d+)\]", log.read_text())]


def test_a_killed_child_leaves_the_metrics_and_a_killed_parent_leaves_the_port(tmp_path):
    (tmp_path / "held.py").write_text(  # a file, so that spawned processes run it too
        f"{HELD}\nif __name__ == '__main__':\n    import mixergan.__main__"
    )
    files = {"HOLD": tmp_path / "hold", "RUNS": tmp_path / "runs"}
    files["HOLD"].touch()
    command, log = [sys.executable, tmp_path / "held.py"], tmp_path / "log"

    def port_is_free():
        with suppress(OSError), socket.create_server(("127.0.0.1", client.base_url.port)):
            return True

    def depth():
        with suppress(httpx2.TransportError):
            return metric(client, "mixergan_queue_depth")

    with (
        log.open("w") as file,
        serving(command, flags=["--workers=2"], log=file, **files) as client,
    ):
        wait_until(lambda: len(started_processes(log)) == 2)
        with start_upload(client, len(PHOTO), PHOTO):
            wait_until(lambda: depth() == 1)
            for pid in started_processes(log):
                os.kill(pid, signal.SIGKILL)
        wait_until(lambda: depth() == 0)
        assert not port_is_free()
        client.process.kill()
        wait_until(port_is_free)


def test_requests_are_logged_and_counted_across_workers(tmp_path):
    with (tmp_path / "log").open("w") as log, serving(flags=["--workers=2"], log=log) as client:
        for number in range(12):
            headers = {"connection": "close", "x-request-id": f"mine-{number}"}
            answer = client.post(URL, content=PHOTO, headers=headers)
            assert answer.headers["x-request-id"] == f"mine-{number}"
        client.post("/translate/uni%0Acorn", content=PHOTO)
        served = (
            'mixergan_requests_total{model="horse2zebra",route="/translate/{model}",status="200"}'
        )
        wait_until(lambda: metric(client, served) == 12)
        assert metric(client, 'mixergan_batch_size_sum{model="horse2zebra"}') == 12
        assert (
            metric(client, 'mixergan_stage_seconds_count{model="horse2zebra",stage="infer"}') == 12
        )
        assert "corn" not in client.get("/metrics").text
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    (line,) = (line for line in lines if line.get("request_id") == "mine-3")
    assert (line["method"], line["path"], line["status"]) == ("POST", URL, 200)
