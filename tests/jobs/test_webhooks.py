import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from mixergan.app.jobs.webhooks import check_address
from standardwebhooks import Webhook

from mixergan.errors import OptionError
from mixergan.settings import load_settings
from tests.jobs.helpers import photos, post, query, submit
from tests.support import assert_problem, patched, serving, wait_until

SECRET = "whsec_" + "c2VjcmV0" * 4


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["content-length"])), self.server.status
        event = Webhook(SECRET).verify(body, dict(self.headers))
        self.server.calls.append((self.path, self.headers["webhook-id"], event, status))
        self.send_response_only(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()


@pytest.fixture
def receiver(home, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.calls, server.status = [], 204
        server.url = f"http://127.0.0.1:{server.server_port}/ended"
        monkeypatch.setenv("MIXERGAN_WEBHOOK_HOSTS", f"127.0.0.1:{server.server_port}")
        monkeypatch.setenv("MIXERGAN_WEBHOOK_SECRET", SECRET)
        monkeypatch.setenv("MIXERGAN_WORKER_TIMEOUT", "2")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_it_is_retried_across_a_kill_and_follows_no_redirect(either_database, receiver):
    receiver.status = 307
    with serving() as client:
        job = submit(client, photos(2), webhook=receiver.url)
        wait_until(lambda: len(receiver.calls) >= 2)
        client.process.kill()
        client.process.wait()
    receiver.status = 204
    with serving():
        wait_until(lambda: receiver.calls[-1][-1] == 204)
    paths, ids, events, _ = zip(*receiver.calls, strict=True)
    assert set(paths) == {"/ended"} and len(set(ids)) == 1
    assert (events[-1]["type"], events[-1]["data"]["succeeded"]) == ("job.completed", 2)
    assert job.endswith(events[-1]["data"]["id"])


def test_each_ending_is_announced_once_and_attempts_have_a_limit(receiver, home):
    def wait_for_the_queue():
        waiting = "SELECT * FROM workflow_status WHERE name = 'call_webhook'"
        wait_until(lambda: not query(home, None, waiting))

    two_attempts = "import mixergan.app.jobs.store.queue as q; del q.WEBHOOK_DELAYS[2:]"
    with serving(patched(two_attempts)) as client:
        assert_problem(post(client, photos(1), webhook="http://127.0.0.1:1/"), 422, "WEBHOOK_HOSTS")
        assert not client.get("/jobs").json()
        cancelled = submit(client, {}, webhook=receiver.url, open=True)
        for call in ("cancel", "cancel", "close"):
            client.post(f"{cancelled}/{call}").raise_for_status()
        client.delete(cancelled).raise_for_status()
        submit(client, {"empty.jpg": b""}, webhook=receiver.url)  # it ends as it is accepted
        wait_for_the_queue()
        assert sorted(c[2]["type"] for c in receiver.calls) == ["job.cancelled", "job.completed"]

        receiver.calls, receiver.status = [], 500
        submit(client, {"empty.jpg": b""}, webhook=receiver.url)
        wait_for_the_queue()
        assert len(receiver.calls) == 2


def test_only_listed_hosts_are_accepted():
    hosts = "App.example,one.example:443,[::1]:90,bücher.example"
    settings = load_settings(webhook_hosts=hosts, webhook_secret=SECRET)
    good = ["http://app.example:81/a?b", "https://ONE.example", "http://[::1]:90/"]
    for address in [*good, "https://bücher.example/"]:
        assert check_address(address, settings).host
    bad = ["", "app.example", "ftp://app.example", "http://", "http://app.example:99999"]
    bad += ["http://one.example", "http://app.example.other.example", "http://sub.app.example"]
    bad += ["http://app.example@other.example", "http://other.example#app.example", "http://[::1"]
    for address in bad:
        with pytest.raises(OptionError, match=r"^webhook: "):
            check_address(address, settings)


def test_hosts_with_no_secret_stop_the_start():
    with pytest.raises(OptionError, match="MIXERGAN_WEBHOOK_SECRET"):
        load_settings(webhook_hosts="app.example")
