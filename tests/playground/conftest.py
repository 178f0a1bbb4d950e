"""The pages, in a real Chromium and a real Firefox."""

import os
import shutil

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from tests.playground.helpers import visiting, wait_on
from tests.support import copy_bundle, serving

expect.set_options(timeout=60_000)


def installed(*programs):
    found = next(filter(None, map(shutil.which, programs)), None)
    return found or pytest.skip(f"{programs[0]} is not installed")


@pytest.fixture(scope="package")
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="package")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture
def download(downloads):
    """Watches the folder, as Playwright has no event for a file that Firefox saves from memory."""

    def saved_files():
        unfinished = ".part", ".crdownload"
        return {f for f in downloads.iterdir() if f.suffix not in unfinished and f.stat().st_size}

    def click(page, link="Download"):
        earlier = saved_files()
        page.get_by_role("link", name=link).click()
        wait_on(page, lambda: saved_files() - earlier)
        return (saved_files() - earlier).pop()

    return click


@pytest.fixture(scope="package")
def chromium(playwright, downloads):
    return playwright.chromium.launch(
        executable_path=installed("chromium"),
        downloads_path=downloads,
        chromium_sandbox=os.geteuid() != 0,
    )


@pytest.fixture(scope="package")
def firefox(playwright, downloads):
    """The channel has Playwright drive an ordinary Firefox, through WebDriver BiDi."""
    path = installed("firefox-esr", "firefox")
    browser = playwright.firefox.launch(
        executable_path=path,
        downloads_path=downloads,
        channel="moz-firefox",
        # Playwright loses track of a page that Back restores from the cache.
        firefox_user_prefs={"browser.sessionhistory.max_total_viewers": 0},
    )
    try:
        browser.new_context().close()
    except Error as error:
        if "unknown command" not in error.message:
            raise
        pytest.skip("this Firefox is too old for this Playwright: see the cap in pyproject.toml")
    return browser


@pytest.fixture(params=["chromium", "firefox"])
def browser(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    copy_bundle(home / "models" / "my-own")
    with serving(MIXERGAN_HOME=home) as client:
        yield client


@pytest.fixture
def page(browser, server):
    with visiting(browser, server.url) as page:
        yield page
