"""A server that needs an API key."""

import zipfile

import pytest
from playwright.sync_api import expect

from tests.playground.helpers import (
    alert,
    choose,
    photos,
    press,
    run_command,
    status,
    upload_10_of_30,
    visiting,
)
from tests.support import needs, serving

PHONE = {"viewport": {"width": 340, "height": 640}, "has_touch": True}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with serving(MIXERGAN_HOME=home, MIXERGAN_API_KEYS="secret,other") as client:
        yield client


def enter_key(page, text):
    page.get_by_label("API key").fill(text)
    page.get_by_label("API key").press("Enter")


def expect_accepted(page):
    expect(page.get_by_label("API key")).to_have_value("")
    expect(page.get_by_text("The key is accepted")).to_be_visible()


def test_files_wait_for_the_right_key_on_a_phone(browser, server, tmp_path, download):
    with visiting(browser, server.url, **PHONE) as page:
        alert(page).to_have_text("This server needs an API key.")
        choose(page, photos(tmp_path, 2))
        enter_key(page, "gü€ss")
        alert(page).to_have_text("That API key is wrong.")
        status(page).to_have_text("This goes on once a key is accepted.")
        enter_key(page, "“secret”")
        expect_accepted(page)
        status(page).to_contain_text("Done 2 of 2")
        page.reload()
        assert zipfile.ZipFile(download(page)).namelist() == ["0.jpg", "1.jpg"]

        press(page, "Try a sample")
        press(page, "Zoom to 100%")
        assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_a_key_is_taken_as_it_is_pasted(page):
    for text in (' "secret" ', "Bearer secret", "'Authorization: bearer secret'\u200b"):
        enter_key(page, text)
        expect_accepted(page)


def test_an_upload_goes_on_whatever_key_is_entered(page, tmp_path):
    enter_key(page, "secret")
    expect_accepted(page)
    release = upload_10_of_30(page, tmp_path)
    enter_key(page, "guess")
    alert(page).to_have_text("That API key is wrong.")
    enter_key(page, "other")
    alert(page).to_contain_text("There is no job")
    with page.expect_response("**/close"):
        release()
    enter_key(page, "secret")
    status(page).to_contain_text("Done 30 of 30")


@needs("curl")
def test_the_curl_commands_fail_and_save_nothing_with_a_wrong_key(page, tmp_path):
    enter_key(page, "secret")
    files = photos(tmp_path, 2)
    for chosen, name in ((files[0], "0-horse2zebra.jpg"), (files, "horse2zebra.zip")):
        choose(page, chosen)
        expect(page.locator("#curl")).to_contain_text(name)
        assert "secret" not in page.locator("#curl").inner_text()
        assert run_command(page, tmp_path, MIXERGAN_API_KEY="guess") != 0
        assert not (tmp_path / name).exists()
        assert run_command(page, tmp_path, MIXERGAN_API_KEY="secret") == 0
        assert (tmp_path / name).exists()
