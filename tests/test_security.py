import pytest

from tests.support import assert_problem, horse, saved, serving, start_upload, wait_until

URL, PHOTO = "/translate/horse2zebra", saved(horse((32, 32)))
FRIEND = "https://friend.example"


def bearer(key):
    return {"authorization": f"Bearer {key}".encode()}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("log") / "log"


@pytest.fixture(scope="module")
def locked(log):
    settings = {"MIXERGAN_API_KEYS": "first-key, clé", "MIXERGAN_CORS_ORIGINS": FRIEND}
    settings["MIXERGAN_NAMED_KEYS"] = "ann=second-key"
    with log.open("w") as file, serving(log=file, **settings) as client:
        yield client


@pytest.fixture(scope="module")
def plain():
    with serving(MIXERGAN_ALLOWED_HOSTS="zoo.example") as client:
        yield client


@pytest.mark.parametrize("path", ["/models", "/jobs", "/metrics", "/nowhere", "/docs/x"])
def test_calls_need_a_key(locked, path):
    assert_problem(answer := locked.get(path), 401, "Bearer")
    assert answer.headers["www-authenticate"] == "Bearer"
    assert_problem(locked.get(path, headers=bearer("first-ke")), 401, "wrong")
    assert locked.get(path, headers=bearer("clé")).status_code in (200, 404)


@pytest.mark.parametrize(
    "path", ["/", "/healthz", "/readyz", "/docs", "/openapi.json", "/static/api.js"]
)
def test_pages_and_health_checks_need_none(locked, path):
    assert locked.get(path).is_success


@pytest.mark.parametrize("path", [URL, "/jobs"])
def test_the_key_is_checked_before_the_body_is_read(locked, path):
    with start_upload(locked, 10**6, path=path) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 401")


def test_logs_and_metrics_name_the_caller(locked, log):
    assert locked.post(URL, content=PHOTO, headers=bearer("second-key")).is_success
    wait_until(lambda: '"caller": "ann"' in log.read_text())
    metrics = locked.get("/metrics", headers=bearer("clé")).text
    assert 'caller="ann",route="/translate/{model}",status="200"} 1' in metrics
    assert "second-key" not in metrics + log.read_text()


def test_keys_are_never_logged(locked, log):
    assert locked.post(URL, content=PHOTO, headers=bearer("first-key")).is_success
    locked.post(URL, params={"key": "first-key"}, headers=bearer("first-key2"))
    locked.get("/healthz")
    assert URL in log.read_text() and "first-key" not in log.read_text()


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://stranger.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "same-site"},
    ],
    ids=str,
)
def test_a_foreign_page_cannot_submit_work(plain, headers):
    for path in (URL, "/jobs"):
        assert_problem(plain.post(path, content=PHOTO, headers=headers), 403, "another site")
    assert "access-control-allow-origin" not in plain.get("/models", headers=headers).headers


def test_a_name_that_a_stranger_could_point_here_is_refused(plain, locked):
    assert_problem(plain.get("/jobs", headers={"host": "rebound.example:8000"}), 403, "HOSTS")
    for host in ("localhost:8000", "[::1]:8000", "api", "mixergan.default.svc", "Zoo.example"):
        assert plain.get("/models", headers={"host": host}).is_success
    assert locked.get("/models", headers={"host": "any.example"} | bearer("clé")).is_success


def test_a_named_origin_is_let_in(locked):
    asking = {"access-control-request-method": "POST"}
    asking["access-control-request-headers"] = "authorization"
    assert locked.options(URL, headers={"origin": FRIEND} | asking).is_success
    answer = locked.post(URL, content=PHOTO, headers={"origin": FRIEND} | bearer("clé"))
    assert answer.is_success and answer.headers["access-control-allow-origin"] == FRIEND
