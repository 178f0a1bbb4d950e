"""What a visitor does on the page."""

import os
import subprocess
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.support import horse, wait_until

HOSTILE = """<img src=x onerror=alert(1)> it's $(mine), "a;b".jpg"""


@contextmanager
def visiting(browser, url, path="/", **options):
    """Fails if a script throws or opens a dialog, or if the page asks another host for anything."""
    requests, faults = [], []

    def on_dialog(dialog):
        if dialog.type != "beforeunload":
            faults.append(dialog)
        dialog.accept()

    with browser.new_context(**options) as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", on_dialog)
        page.goto(url + path)
        yield page
    assert not faults and all(r.startswith((url, "blob:", "data:")) for r in requests)


def wait_on(page, condition):
    """Playwright runs a page's routes only during a call, so this keeps making one."""
    wait_until(lambda: page.title() and condition())


def photos(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    paths, photo = [folder / f"{n}.jpg" for n in range(count)], horse((40, 30))
    for path in paths:
        photo.save(path)
    return paths


def choose(page, files):
    page.locator("#files").set_input_files(files)


def press(page, name):
    page.get_by_role("button", name=name).click()


def status(page):
    return expect(page.get_by_role("status"))


def alert(page):
    return expect(page.get_by_role("alert"))


def expect_photo(page, width, height):
    status(page).to_contain_text(f"{width} \N{MULTIPLICATION SIGN} {height} in ")


def run_command(page, folder, **environment):
    """The exit status of the curl command that the page shows."""
    command = page.locator("#curl").inner_text()
    return subprocess.run(command, shell=True, cwd=folder, env=os.environ | environment).returncode


def job_path(page):
    return "/jobs/" + page.evaluate("location.hash.slice(1)")


def upload_10_of_30(page, folder):
    """Holds the upload up after its first part. Returns a function that lets it go on."""
    held = []

    def hold_second_part(route):
        if route.request.headers["idempotency-key"] == "10" and not held:
            held.append(route)
        else:
            route.continue_()

    def release():
        held[0].continue_()

    page.route("**/files", hold_second_part)
    choose(page, photos(folder, 30))
    status(page).to_contain_text("Uploaded 10 of 30. Done 10 of 10")
    wait_on(page, lambda: held)
    return release
