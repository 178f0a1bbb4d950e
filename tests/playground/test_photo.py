"""The gallery, and one photo."""

import re

from PIL import Image
from playwright.sync_api import expect

from tests.playground.helpers import (
    HOSTILE,
    alert,
    choose,
    expect_photo,
    press,
    run_command,
    status,
)
from tests.support import HORSE, difference, horse, needs, opened, saved

# Firefox empties the clipboardData that a script gives to the event's constructor.
SEND = """([kind, bytes]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], "image.png"));
    const event = new Event(kind, { bubbles: true });
    event[kind === "paste" ? "clipboardData" : "dataTransfer"] = data;
    document.body.dispatchEvent(event);
}"""


@needs("curl")
def test_the_sample_by_keyboard_alone(page, translator, tmp_path, download):
    expect(page.locator(".card").first).to_be_visible()
    for key in ["Tab"] * 7 + ["Enter"]:
        page.keyboard.press(key)
    expect_photo(page, 1024, 664)
    for key in ("Tab", "Home", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("#compare")).to_have_css("--divider", "1")
    assert run_command(page, tmp_path) == 0
    made = (tmp_path / "horse-horse2zebra.jpg").read_bytes()
    assert download(page).read_bytes() == made == translator.translate(HORSE).data


def test_the_gallery_has_every_model_with_its_own_sample_or_says_that_it_has_none(page, server):
    names = [model["name"] for model in server.get("/models").json()]
    expect(page.locator(".card")).to_have_count(len(names))
    assert sorted(page.locator(".card strong").all_inner_texts()) == sorted(names)
    for picture in page.locator(".card img:visible").all():
        expect(picture).not_to_have_js_property("naturalWidth", 0)

    press(page, "summer2winter")
    link = page.get_by_role("link", name="Download")
    expect(link).to_have_attribute("download", "forest-summer2winter.jpg")
    expect(page.get_by_text("by cameralends")).to_be_visible()
    licence = page.get_by_role("link", name="CC0 1.0")
    expect(licence).to_have_attribute("href", "https://creativecommons.org/publicdomain/zero/1.0/")

    page.get_by_role("link", name="Gallery").click()
    press(page, "horse2zebra")
    expect(page.get_by_text("by Seth Zeigler, and in the public domain")).to_be_visible()
    expect(licence).to_be_hidden()

    page.get_by_role("link", name="Gallery").click()
    press(page, "zebra2horse")
    expect(page.get_by_text("by Eatcha, and was striped by horse2zebra")).to_be_visible()

    page.get_by_role("link", name="Gallery").click()
    with page.expect_file_chooser() as chooser:
        press(page, re.compile("No sample comes with this model.*my-own"))
    expect(page.get_by_role("button", name="No sample for this model")).to_be_disabled()
    chooser.value.set_files(HORSE)
    expect(link).to_have_attribute("download", "horse-my-own.jpg")
    expect(page.locator("#credit")).to_be_hidden()


@needs("curl")
def test_the_curl_command_makes_what_the_page_shows(page, tmp_path, download):
    horse((120, 80)).save(tmp_path / HOSTILE)
    choose(page, tmp_path / HOSTILE)
    expect_photo(page, 120, 80)
    page.get_by_label("Model").select_option("summer2winter")
    page.get_by_role("slider", name="Strength").fill("0.5")
    expect(page.locator("#curl")).to_contain_text("summer2winter?strength=0.5")
    assert run_command(page, tmp_path) == 0
    (made,) = tmp_path.glob("*-summer2winter.jpg")
    assert made.read_bytes() == download(page).read_bytes()


def test_pasting_and_dropping_a_format_that_browsers_cannot_show(page):
    for kind, width in (("paste", 60), ("drop", 70)):
        page.evaluate(SEND, [kind, list(saved(horse((width, 40)), "TIFF"))])
        expect_photo(page, width, 40)
        expect(page.locator("#before")).to_have_js_property("naturalWidth", width)


def test_an_error_takes_the_place_of_the_last_result(page, tmp_path):
    choose(page, HORSE)
    expect(page.locator("#after")).to_be_visible()
    (tmp_path / "notes.jpg").write_text("<b>notes</b>")
    choose(page, tmp_path / "notes.jpg")
    alert(page).to_contain_text("not a picture")
    expect(page.locator("#after")).to_be_hidden()
    expect(page.locator("#curl")).to_be_hidden()


def test_zooming_shows_both_pictures_at_their_full_size(page, tmp_path):
    horse((2400, 700)).save(tmp_path / "wide.jpg")
    page.get_by_role("slider", name="Strength").fill("0")
    choose(page, tmp_path / "wide.jpg")
    press(page, "Zoom to 100%")
    for picture in (page.locator("#before"), page.locator("#after")):
        expect(picture).to_have_js_property("naturalWidth", 2400)
        expect(picture).to_have_js_property("clientWidth", 2400)

    viewport = page.locator("#viewport")
    start = viewport.evaluate("viewport => viewport.scrollLeft")
    viewport.hover(position={"x": 200, "y": 60})
    frame = viewport.bounding_box()
    page.mouse.down()
    page.mouse.move(frame["x"] + 100, frame["y"] + 60)
    page.mouse.up()
    expect(viewport).not_to_have_js_property("scrollLeft", start)

    press(page, "Zoom to 100%")
    expect(page.locator("#after")).to_have_js_property("clientWidth", round(frame["width"]))


@needs("curl")
def test_with_no_horse_found_a_brushed_mask_says_what_to_change(page, server, tmp_path, download):
    photo = horse((400, 260))
    photo.save(tmp_path / HOSTILE, "PNG")
    empty = {"file": saved(photo), "mask": saved(Image.new("L", photo.size))}
    answer = server.post("/translate/horse2zebra", files=empty)  # no model finds a subject in this
    page.route(
        "**/translate/*",
        lambda route: route.fulfill(headers=dict(answer.headers), body=answer.content),
        times=1,
    )
    choose(page, tmp_path / HOSTILE)
    alert(page).to_contain_text("No horse was found")

    press(page, "Brush a mask")
    page.get_by_label("Brush size").fill("0.2")
    canvas = page.locator("#strokes")
    canvas.click(position={"x": 30, "y": 30})
    press(page, "Undo")
    canvas.hover(position={"x": 150, "y": 130})
    corner = canvas.bounding_box()
    page.mouse.down()
    page.mouse.move(corner["x"] + 250, corner["y"] + 130)
    page.mouse.up()
    press(page, "Apply the mask")
    status(page).to_contain_text("with your mask")
    alert(page).to_have_count(0)

    result = download(page).read_bytes()
    changed = difference(opened(result), photo).any(axis=2)
    assert changed[110:150, 150:250].mean() > 0.5
    assert changed.sum() == changed[80:180, 100:300].sum()

    name = page.get_by_role("link", name="Save the mask").get_attribute("download")
    (tmp_path / name).write_bytes(download(page, "Save the mask").read_bytes())
    assert run_command(page, tmp_path) == 0
    assert next(tmp_path.glob("*-horse2zebra.png")).read_bytes() == result

    press(page, "Remove the mask")
    expect_photo(page, 400, 260)
