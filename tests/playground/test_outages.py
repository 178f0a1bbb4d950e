"""A server that stops, and a file that can no longer be read."""

from contextlib import ExitStack

from playwright.sync_api import expect

from tests.playground.helpers import alert, choose, expect_photo, status, upload_10_of_30, visiting
from tests.support import serving


def test_a_batch_and_a_photo_wait_for_a_stopped_server_and_say_so(browser, home, tmp_path):
    with ExitStack() as stack:
        first = stack.enter_context(serving())
        page = stack.enter_context(visiting(browser, first.url))
        release = upload_10_of_30(page, tmp_path)
        first.process.terminate()
        first.process.wait()
        release()
        alert(page).to_contain_text("The server cannot be reached. Trying again, attempt")
        choose(page, tmp_path / "0.jpg")
        status(page).to_have_text("Translating…")

        with serving(port=first.base_url.port):
            expect_photo(page, 40, 30)
            expect(page.locator("#recent li")).to_contain_text("Done 30 of 30")
            expect(page.locator("#retry")).to_be_hidden()


def test_a_file_that_is_gone_ends_the_upload_with_what_has_arrived(page, tmp_path):
    release = upload_10_of_30(page, tmp_path)
    (tmp_path / "25.jpg").unlink()
    release()
    status(page).to_contain_text("Only 20 of 30 arrived. Done 20 of 20")
    alert(page).to_contain_text("25.jpg cannot be read")
