"""The pages, in a real Chromium."""

import os
import shutil
import subprocess
import zipfile
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import HORSE, behind_nginx, horse, needs, saved, serving

pytestmark = needs("chromium")
expect.set_options(timeout=60_000)

HOSTILE = "<img src=x onerror=alert(1)> it's $(mine).jpg"
SEND = """([kind, bytes]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], "image.png"));
    const init = { bubbles: true, clipboardData: data, dataTransfer: data };
    document.body.dispatchEvent(new (kind === "paste" ? ClipboardEvent : DragEvent)(kind, init));
}"""


def file(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), chromium_sandbox=os.geteuid() != 0
        )


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(MIXERGAN_HOME=tmp_path_factory.mktemp("home")) as client:
        yield client


@contextmanager
def visiting(browser, url, path="/", **options):
    requests, faults = [], []
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog))
        page.goto(url + path)
        yield page
    assert not faults and all(r.startswith((url, "blob:", "data:")) for r in requests)


@pytest.fixture
def page(browser, server):
    with visiting(browser, server.url) as page:
        yield page


def download(page):
    with page.expect_download() as started:
        page.get_by_role("link", name="Download").click()
    return started.value


def test_the_sample_by_keyboard_alone(page, translator):
    expect(page.get_by_label("Model")).to_have_value("horse2zebra")
    for key in ["Tab"] * 5 + ["Enter"]:
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_contain_text("664 in ")
    for key in ("Tab", "Home", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("#compare")).to_have_css("--at", "1%")
    assert download(page).path().read_bytes() == translator.translate(HORSE).data


@needs("curl")
def test_the_curl_command_makes_what_the_page_shows(page, tmp_path):
    (tmp_path / HOSTILE).write_bytes(HORSE.read_bytes())
    page.locator("#files").set_input_files(tmp_path / HOSTILE)
    page.get_by_label("Model").select_option("summer2winter")
    page.get_by_role("slider", name="Strength").fill("0.5")
    expect(page.locator("#curl")).to_contain_text("summer2winter?strength=0.5")
    subprocess.run(page.locator("#curl").inner_text(), shell=True, cwd=tmp_path, check=True)
    (made,) = tmp_path.glob("*-summer2winter.jpg")
    assert made.read_bytes() == download(page).path().read_bytes()


@pytest.mark.parametrize("kind", ["paste", "drop"])
def test_pasting_and_dropping(page, kind):
    page.evaluate(SEND, [kind, list(saved(horse((60, 40)), "TIFF"))])
    expect(page.get_by_role("status")).to_contain_text("40 in ")
    assert page.locator("#before").evaluate("image => image.naturalWidth") == 60


def test_an_error_is_shown_as_text(page):
    page.locator("#files").set_input_files(file("notes.jpg", b"<b>notes</b>"))
    expect(page.get_by_role("alert")).to_contain_text("not a picture")


def test_many_files_become_a_job_that_outlives_the_page(page):
    photos = [file(f"{n}.jpg", saved(horse((40, 30)), "JPEG")) for n in range(205)]
    page.locator("#files").set_input_files([*photos, file(HOSTILE, b"junk")])
    for _ in range(2):
        expect(page.get_by_role("status")).to_have_text("Done 206 of 206, 1 failed")
        expect(page.get_by_role("listitem")).to_contain_text(f"{HOSTILE}: The input is not")
        assert len(zipfile.ZipFile(download(page).path()).namelist()) == 205
        page.reload()


def test_a_phone_with_a_key(browser, home):
    phone = {"viewport": {"width": 340, "height": 640}, "is_mobile": True, "has_touch": True}
    with (
        serving(MIXERGAN_API_KEYS="secret") as client,
        visiting(browser, client.url, **phone) as page,
    ):
        for key, words in (("guess", "needs an API key"), ("secret", "wrong")):
            expect(page.get_by_role("alert")).to_contain_text(words)
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
        page.get_by_role("button", name="Try a sample").tap()
        expect(page.locator("#curl")).to_contain_text("Bearer $MIXERGAN_API_KEY")
        assert page.evaluate("document.documentElement.scrollWidth") == 340
        page.locator("#files").set_input_files([HORSE, HORSE])
        expect(page.get_by_role("status")).to_have_text("Done 2 of 2")
        assert zipfile.ZipFile(download(page).path()).namelist() == ["horse.jpg", "horse-2.jpg"]


def test_a_page_of_another_server_cannot_submit_work(browser, server, home):
    with serving() as other, browser.new_page() as page:
        page.goto(f"{server.url}/docs")  # this one has no policy of its own to stop it
        send = "url => fetch(url, {method: 'POST', mode: 'no-cors', body: new FormData()})"
        with page.expect_response(f"{other.url}/jobs") as answer:
            page.evaluate(send + ".catch(() => {})", f"{other.url}/jobs")
        assert answer.value.status == 403


@needs("nginx")
def test_the_api_page_uploads_a_picture_through_a_proxy_with_a_prefix(browser, server, tmp_path):
    with behind_nginx(server, tmp_path) as url, visiting(browser, url, "/docs/") as page:
        page.get_by_text("/translate/{model}").click()
        page.locator("input[type=file]").first.set_input_files(HORSE)
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table img")).to_have_js_property("naturalWidth", 1024)
