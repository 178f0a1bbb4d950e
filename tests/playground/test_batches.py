"""Many files, as a job."""

import zipfile

from playwright.sync_api import expect

from tests.playground.helpers import (
    HOSTILE,
    alert,
    choose,
    expect_photo,
    job_path,
    photos,
    press,
    run_command,
    status,
    upload_10_of_30,
    visiting,
)
from tests.support import HORSE, needs, wait_until


def names_in(archive):
    return sorted(zipfile.ZipFile(archive).namelist())


def expect_settings(page, model, strength, percent):
    expect(page.get_by_label("Model")).to_have_value(model)
    expect(page.get_by_role("slider", name="Strength")).to_have_value(strength)
    expect(page.locator("#strength-value")).to_have_text(percent)


def test_a_batch_can_be_returned_to_and_shows_the_settings_that_it_used(page, tmp_path, download):
    page.get_by_label("Model").select_option("summer2winter")
    page.get_by_role("slider", name="Strength").fill("0.3")
    choose(page, photos(tmp_path, 2))
    status(page).to_have_text("Done 2 of 2")

    def expect_the_batch():
        status(page).to_have_text("Done 2 of 2")
        expect_settings(page, "summer2winter", "0.3", "30%")

    page.get_by_role("slider", name="Strength").fill("1")
    page.reload()
    expect_the_batch()
    page.get_by_role("link", name="API reference").click()
    page.wait_for_url("**/docs")
    page.go_back()
    expect_the_batch()

    page.get_by_label("Model").select_option("horse2zebra")
    choose(page, tmp_path / "0.jpg")
    expect_photo(page, 40, 30)
    page.get_by_role("link", name="summer2winter at 30%").first.click()
    expect_the_batch()
    assert names_in(download(page)) == ["0.jpg", "1.jpg"]


def test_a_reload_during_an_upload_says_how_much_arrived(page, server, tmp_path, download):
    upload_10_of_30(page, tmp_path)
    page.reload()
    status(page).to_contain_text("Only 10 of 30 arrived. Done 10 of 10")
    assert len(names_in(download(page))) == 10
    assert server.get(job_path(page)).json()["status"] == "completed"


def test_leaving_during_an_upload_does_not_leave_the_job_open(page, server, tmp_path):
    upload_10_of_30(page, tmp_path)
    job = job_path(page)
    page.goto(f"{server.url}/healthz")
    wait_until(lambda: server.get(job).json()["status"] == "completed")
    page.goto(server.url)
    expect(page.locator("#recent li").first).to_contain_text("Only 10 of 30 arrived")


def test_an_upload_goes_on_while_the_sample_is_tried(page, tmp_path):
    release = upload_10_of_30(page, tmp_path)
    press(page, "Try a sample")
    expect_photo(page, 1024, 664)
    job = page.locator("#recent li").first
    expect(job).to_contain_text("Uploaded 10 of 30")
    release()
    expect(job).to_contain_text("Done 30 of 30")


def test_cancelling_an_upload(page, tmp_path, download):
    upload_10_of_30(page, tmp_path)
    press(page, "Cancel job")
    status(page).to_contain_text("Cancelled after 10 of 10")
    assert len(names_in(download(page))) == 10
    alert(page).to_have_count(0)


def test_a_job_that_another_program_feeds_is_closed_only_on_request(browser, server, download):
    fields = {"model": "summer2winter", "open": True, "max_side": 40}
    job = server.post("/jobs", data=fields, files={"files": ("a.jpg", HORSE.read_bytes())}).json()
    with visiting(browser, server.url, f"/#{job['id']}") as page:
        status(page).to_have_text("Done 1 of 1 so far. The job is open for more files")
        expect(page.locator("#job-title")).to_have_text("summer2winter at 100%, max_side=40")
        press(page, "Finish with these files")
        assert names_in(download(page)) == ["a.jpg"]


def test_dropping_a_folder_alone_or_among_photos(chromium, server, tmp_path, download):
    """Only Chromium lets a test drop what is on the disk."""
    (photo,) = photos(tmp_path, 1)
    photos(tmp_path / "trip", 1)
    photos(tmp_path / "trip" / "day 2", 1)
    (tmp_path / "empty").mkdir()
    for number in range(110):  # a folder is read 100 entries at a time
        (tmp_path / "trip" / f"{number}.txt").write_text("a note")

    with visiting(chromium, server.url) as page:
        session = page.context.new_cdp_session(page)

        def drop(*paths):
            data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
            for kind in ("dragEnter", "dragOver", "drop"):
                event = {"type": kind, "x": 300, "y": 300, "data": data}
                session.send("Input.dispatchDragEvent", event)

        drop(tmp_path / "empty")
        alert(page).to_have_text("That folder has no files.")
        drop(tmp_path / "trip" / "day 2")
        status(page).to_contain_text("Done 1 of 1")
        drop(photo, tmp_path / "trip")
        status(page).to_contain_text("Done 3 of 3")
        status(page).to_contain_text("110 skipped")
        assert names_in(download(page)) == ["0.jpg", "trip/0.jpg", "trip/day 2/0.jpg"]


@needs("curl")
def test_the_curl_command_does_the_whole_batch(page, tmp_path, download):
    files = photos(tmp_path, 22)
    files[0] = files[0].rename(tmp_path / HOSTILE.replace('"', ""))
    page.get_by_label("Model").select_option("summer2winter")
    page.get_by_role("slider", name="Strength").fill("0.5")
    choose(page, files)
    status(page).to_have_text("Done 22 of 22")
    assert run_command(page, tmp_path) == 0
    made, shown = map(zipfile.ZipFile, (tmp_path / "summer2winter.zip", download(page)))
    assert len(made.namelist()) == 22
    assert all(made.read(name) == shown.read(name) for name in shown.namelist())


def test_bad_files_are_all_named_or_counted(page, tmp_path):
    for count, named in ((150, 150), (1005, 1000)):
        with zipfile.ZipFile(tmp_path / f"{count}.zip", "w") as archive:
            for name in [HOSTILE, *(f"{n}.jpg" for n in range(1, count))]:
                archive.writestr(name, "junk")
        choose(page, archive.filename)
        status(page).to_have_text(f"Done {count} of {count}, {count} failed")
        expect(page.locator("#failures li")).to_have_count(named)
        expect(page.locator("#failures li").first).to_contain_text(f"{HOSTILE}: The input is not")
    expect(page.get_by_text("And 5 more.")).to_be_visible()


def test_pictures_with_no_subject_are_named(page, server, tmp_path):
    def as_if_one_had_none(route):
        job = server.get(route.request.url).json()
        route.fulfill(json=job | {"without_subject": 1, "no_subject": ["1.jpg"]})

    page.route("**/jobs/*?limit=*", as_if_one_had_none)
    choose(page, photos(tmp_path, 2))
    status(page).to_have_text("Done 2 of 2, 1 with no horse")
    expect(page.locator("#unchanged")).to_have_text("Unchanged, as no horse was found1.jpg")
