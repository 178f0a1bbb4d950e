"""Swagger UI, at /docs."""

import zipfile

from playwright.sync_api import expect

from tests.playground.helpers import press, visiting
from tests.support import HORSE, behind_nginx, needs, opened, serving, wait_until


def test_the_form_for_jobs_gives_full_size_results_as_it_opens_or_emptied(
    browser, server, tmp_path
):
    with visiting(browser, server.url, "/docs") as page:
        form = page.locator("#operations-Jobs-submit_job")
        form.get_by_text("Submit Job").click()
        form.locator("input[type=file]").set_input_files(HORSE)
        for emptied in ([], ["strength"]):
            for name in emptied:
                form.locator(f"[data-property-name={name}] input[type=text]").fill("")
                expect(form.locator(f"[data-property-name={name}] [type=checkbox]")).to_be_enabled()
            with page.expect_response("**/jobs") as answer:
                press(page, "Execute")
            assert answer.value.status == 202
            job = "/" + answer.value.headers["location"]
            wait_until(lambda job=job: server.get(job).json()["finished"])
            assert server.get(job).json()["options"]["quality"] is None
            (tmp_path / "results.zip").write_bytes(server.get(f"{job}/results").content)
            result = zipfile.ZipFile(tmp_path / "results.zip").read("horse.jpg")
            assert opened(result).size == (1024, 664)


@needs("nginx")
def test_both_pages_work_through_a_proxy_with_a_prefix(browser, server, tmp_path):
    with behind_nginx(server, tmp_path) as url, visiting(browser, url) as page:
        press(page, "Try a sample")
        expect(page.locator("#curl")).to_contain_text(f"{url}/translate/horse2zebra")
        page.goto(f"{url}/docs/")
        page.get_by_text("/translate/{model}").click()
        page.locator("input[type=file]").first.set_input_files(HORSE)
        press(page, "Execute")
        expect(page.locator(".live-responses-table img")).to_have_js_property("naturalWidth", 1024)


def test_a_page_of_another_server_cannot_submit_work(chromium, server, home):
    with serving() as other, chromium.new_page() as page:
        page.goto(f"{server.url}/docs")  # this one has no policy of its own to stop it
        send = "url => fetch(url, {method: 'POST', mode: 'no-cors', body: new FormData()})"
        with page.expect_response(f"{other.url}/jobs") as answer:
            page.evaluate(send + ".catch(() => {})", f"{other.url}/jobs")
        assert answer.value.status == 403
        assert other.get("/jobs").json() == []
    assert not (home / "jobs").exists()  # listing jobs, as the playground does, starts no worker
