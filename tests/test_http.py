import select
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.pictures import png
from tests.support import (
    HORSE,
    assert_problem,
    horse,
    opened,
    saved,
    serving,
    start_upload,
    wait_until,
)

URL = "/translate/horse2zebra"
PHOTO = HORSE.read_bytes()


@pytest.fixture(scope="module")
def client():
    with serving(MIXERGAN_MAX_MEGABYTES="1", MIXERGAN_MEGAPIXELS_IN_FLIGHT="1") as client:
        yield client


@pytest.mark.parametrize(
    "kind", ["application/x-www-form-urlencoded", "image/png", "multipart/form-data"]
)
def test_the_body_is_the_picture_whatever_its_type(client, translator, kind):
    response = client.post(URL, content=PHOTO, headers={"content-type": kind})
    assert response.content == translator.translate(PHOTO).data
    assert response.headers["content-type"] == "image/jpeg"
    assert response.headers["x-model-revision"] == translator.bundle.revision
    assert "infer;dur=" in response.headers["server-timing"]


def test_a_form_works_like_a_raw_body(client):
    form = client.post(URL, files={"file": ('hörse "1".png', PHOTO, "text/plain")})
    assert form.content == client.post(URL, content=PHOTO).content


def test_options_mean_what_they_do_in_python(client, translator):
    options = {"format": "webp", "quality": 50, "strength": 0.5, "max_side": 300}
    response = client.post(URL, content=PHOTO, params=options)
    assert response.headers["content-type"] == "image/webp"
    assert response.content == translator.translate(PHOTO, **options).data


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        ({"content": b""}, 422, "empty"),
        ({"content": b"@horse.jpg"}, 415, "not a picture"),
        ({"content": PHOTO[:30]}, 422, "cut off"),
        ({"content": PHOTO[:30_000]}, 422, "cut off"),
        ({"content": png(20_000, 20_000, 8, 2, [b""])}, 413, "210 megapixels"),
        ({"content": iter([bytes(2**19)] * 3)}, 413, "1 MB"),
        ({"files": {"file": bytes(2**20 + 1)}}, 413, "1 MB"),
        ({"files": {"photo": PHOTO}}, 422, "`file`"),
        ({"files": [("file", PHOTO), ("file", PHOTO)]}, 422, "one picture"),
        ({"files": {"file": PHOTO}, "data": {"strength": "0"}}, 422, "query string"),
        (
            {"content": PHOTO, "headers": {"content-type": "multipart/form-data; boundary=x"}},
            422,
            "form",
        ),
        ({"content": PHOTO, "params": {"strength": 2}}, 422, "strength"),
        ({"content": PHOTO, "params": {"strength": "nan"}}, 422, "strength"),
        ({"content": PHOTO, "params": {"format": "gif"}}, 422, "'jpeg', 'png' or 'webp'"),
        ({"content": PHOTO, "params": {"stregth": 0}}, 422, "stregth"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_a_problem_that_names_the_cause(client, request_, status, words):
    assert_problem(client.post(URL, **request_), status, words)


@pytest.mark.parametrize("name", ["unicorn", "%2E%2E", "a%00b", "x" * 300, "zèbre"])
def test_an_unknown_model_lists_the_known_ones(client, name):
    assert_problem(client.post(f"/translate/{name}", content=PHOTO), 404, "horse2zebra")
    assert_problem(client.get(f"/models/{name}"), 404, "horse2zebra")


def test_other_errors_are_problems_too(client):
    assert_problem(client.get(URL), 405, "GET")
    assert_problem(client.get("/nowhere"), 404, "/nowhere")


def test_a_declared_length_over_the_limit_is_refused_before_the_body(client):
    with start_upload(client, 10**10) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_models_and_health(client, translator):
    assert client.get("/readyz").json() == {"status": "ready"}
    model = client.get("/models/horse2zebra").json()
    assert model in client.get("/models").json()
    assert model["revision"] == translator.bundle.revision
    assert (model["loaded"], model["device"]) == (True, "cpu")
    assert model["scores"] == translator.bundle.manifest.scores != {}


def test_a_burst_beyond_the_pixel_budget_is_served_in_turn(client):
    sizes = [(1200 + n, 900) for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda size: client.post(URL, content=saved(horse(size), "JPEG")), sizes)
    assert [opened(answer.content).size for answer in answers] == sizes


def test_uploads_beyond_the_byte_budget_are_told_to_retry():
    with serving(MIXERGAN_MEGABYTES_IN_FLIGHT="0.2", MIXERGAN_UPLOAD_TIMEOUT=300) as client:
        # Either fits alone and both do not, so whichever the server reads second is refused.
        with (
            start_upload(client, 300_000, bytes(150_000)) as first,
            start_upload(client, 300_000, bytes(150_000)) as second,
        ):
            (refused,), _, _ = select.select([first, second], [], [], 120)
            head = refused.recv(1000)
        assert head.startswith(b"HTTP/1.1 503") and b"retry-after: 1\r\n" in head
        wait_until(lambda: client.post(URL, content=PHOTO).is_success)


def test_an_offer_of_http_2_does_not_lose_the_body(client):
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": ""}
    assert all(client.post(URL, content=PHOTO, headers=offer).is_success for _ in range(2))
