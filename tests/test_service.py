"""A server under strain. Its engine stands still for as long as a file exists."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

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
