"""What the bundled subject models change, and what they leave alone."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from mixergan import Client, Translator
from mixergan.errors import OptionError
from mixergan.pipeline.boxes import MOST_GROUPS, Box
from mixergan.pipeline.detail import cover
from mixergan.pipeline.faces import Faces, Part
from mixergan.pipeline.find import View
from mixergan.pipeline.paint import groups
from mixergan.pipeline.restore import put_back_muzzle
from mixergan.runtime import Inference
from tests.support import (
    HORSE,
    SHARED,
    assert_problem,
    difference,
    horse,
    needs_shared,
    opened,
    saved,
    serving,
)

ROUTE = "/translate/horse2zebra"
FLANK, EYE, MUZZLE = (760, 330, 850, 400), (174, 274, 186, 286), (143, 344, 168, 370)


def meadow(size):
    """The sample photo's grass, with no horse."""
    return Image.open(HORSE).crop((0, 590, 1024, 664)).resize(size)


def changed(before, after):
    return difference(before, after).max(2) > 0


def disc(size=(1024, 664), box=(100, 20, 300, 160)):
    mask = Image.new("L", size)
    ImageDraw.Draw(mask).ellipse(box, 255)
    return mask


@pytest.fixture(scope="module")
def server():
    with serving() as client:
        yield client


@pytest.mark.parametrize(
    ("kind", "options"), [("PNG", {}), ("JPEG", {}), ("JPEG", {"progressive": True})]
)
def test_a_photo_with_no_subject_comes_back_with_the_same_pixels(translator, kind, options):
    exif = Image.Exif()
    exif[0x010F] = "SECRET camera"
    data = saved(meadow((640, 480)), kind, exif=exif, **options)
    result = translator.translate(data + b"SECRET trailer")
    assert result.subject_area == 0 and b"SECRET" not in result.data
    assert np.array_equal(opened(result.data), opened(data))


@pytest.mark.parametrize("size", [(150, 150), (270, 200), (320, 280)])
def test_stripes_that_the_painter_removed_do_not_return_in_a_small_picture(size, monkeypatch):
    translator = Translator.load("zebra2horse")
    monkeypatch.setattr(
        translator.pipeline.painter, "run", lambda x: Inference(np.full_like(x[..., :3], 120))
    )
    stripes = np.broadcast_to(np.arange(size[0]) % 3 * 120, size[::-1]).astype(np.uint8)
    result = translator(Image.fromarray(stripes).convert("RGB"), mask=Image.new("L", size, 255))
    assert np.ptp(result) <= 2


def test_a_subject_that_runs_out_of_the_photo_is_kept_off_the_painters_border(
    translator, monkeypatch
):
    def paint_badly_at_the_border(planes):
        inner = np.full_like(planes[6:-6, 6:-6, :3], 200)
        return Inference(np.pad(inner, [(6, 6), (6, 6), (0, 0)]))

    monkeypatch.setattr(translator.pipeline.painter, "run", paint_badly_at_the_border)
    photo = Image.new("RGB", (900, 600), "grey")
    assert np.min(translator(photo, mask=Image.new("L", photo.size, 255))) > 180


def test_fine_stripes_keep_their_contrast_on_a_small_subject(translator, monkeypatch):
    stripes = np.broadcast_to(128 + 60 * np.sin(np.arange(256) * 1.1), (3, 256, 256)).T
    painted = np.ascontiguousarray(stripes, np.uint8)
    monkeypatch.setattr(translator.pipeline.painter, "run", lambda _: Inference(painted))
    result = translator(horse((150, 150)), mask=Image.new("L", (150, 150), 255))
    assert stripes.std() < np.std(result) < 1.6 * stripes.std()


@pytest.mark.parametrize("size", [(200, 130), (1024, 664), (4000, 2594)])
def test_only_the_mask_that_is_reported_changes(translator, size):
    photo = horse(size)
    result, mask = translator(photo), np.asarray(translator(photo, result="mask"))
    assert result.subject_area == pytest.approx(mask.mean() / 255, abs=0.005)
    assert 0.15 < result.subject_area < 0.3
    edits = changed(photo, result)
    assert not edits[mask == 0].any() and edits[mask == 255].mean() > 0.95


@pytest.mark.parametrize("scale", [1, 3])
def test_an_eye_and_a_muzzle_that_the_painter_covered_come_back(translator, monkeypatch, scale):
    monkeypatch.setattr(
        translator.pipeline.painter, "run", lambda x: Inference(np.full_like(x[..., :3], 200))
    )
    result = translator(horse((1024 * scale, 664 * scale))).convert("L")
    eye, muzzle, flank = (
        np.asarray(result.crop([scale * n for n in box])) for box in (EYE, MUZZLE, FLANK)
    )
    assert eye.min() < 50 and flank.min() > 120
    assert muzzle.mean() < 130 and muzzle.std() > 8


@given(st.integers(-40, 70), st.integers(-40, 70), st.integers(1, 90), st.integers(0, 255))
def test_a_muzzle_of_any_shade_is_dark_and_stays_in_its_window(left, top, side, shade):
    photo, paint = (np.full((64, 64, 3), value, np.uint8) for value in (shade, 200))
    window, bounds = Box(left, top, left + side, top + side), Box(0, 0, 64, 64)
    for muzzle in Faces([], [Part(window, np.full((5, 5), 4, np.float32))]).within(bounds).muzzles:
        put_back_muzzle(muzzle, photo, is_patterned=side % 2, onto=paint)
        assert paint[(window & bounds).slices].max() < 110
    assert np.count_nonzero(paint[..., 0] != 200) == (window & bounds).area


def test_the_stripes_of_the_old_coat_do_not_come_back_with_a_muzzle():
    photo, paint = (np.full((64, 64, 3), value, np.uint8) for value in (30, 150))
    photo[:20, ::2] = 230
    muzzle = Part(Box(0, 0, 64, 64), np.full((8, 8), 4, np.float32))
    put_back_muzzle(muzzle, photo, is_patterned=True, onto=paint)
    assert (paint[:15] == 150).all() and paint[35:].max() < 60


def test_the_detail_network_makes_stripes_crisper(translator, monkeypatch):
    def steepness(picture):
        grey = np.asarray(picture.convert("L").crop([2 * n for n in FLANK]), float)
        return np.square(np.diff(grey)).mean() / grey.var()

    refined = steepness(translator(large := horse((2048, 1328))))
    monkeypatch.setattr("mixergan.pipeline.detail.refine", lambda *_: None)
    assert refined > 1.1 * steepness(translator(large))


@pytest.mark.parametrize(
    ("size", "width"), [((2400, 1600), 600), ((6000, 700), 700), ((700, 5000), 600)]
)
def test_small_subjects_are_found_in_large_photos_and_panoramas(translator, size, width):
    photo, herd = meadow(size), horse((width, width * 13 // 20))
    left, top = (size[0] - width) * 3 // 4, (size[1] - herd.height) * 3 // 4
    photo.paste(herd, (left, top))
    edits = changed(photo, translator(photo))
    inside = edits[top : top + herd.height, left : left + width]
    assert inside.mean() > 0.12 and inside.sum() == edits.sum()


@pytest.mark.parametrize(("side", "count"), [(10, 1), (60, 0)])
def test_weak_evidence_from_afar_counts_only_against_a_large_thing(side, count):
    outline, evidence = np.full((2, 128, 128), -1.5, np.float32)
    outline[:side, :side] = 3
    assert len(View(Box(0, 0, 1024, 1024), [outline, outline, evidence]).noticed()) == count


@pytest.mark.parametrize("model", ["horse2zebra", "summer2winter"])
def test_a_box_or_a_mask_limits_the_edit_exactly(model):
    translator, photo = Translator.load(model), Image.open(HORSE).convert("RGB")
    edits = changed(photo, translator(photo, box=(600, 150, 1024, 600)))
    assert edits[150:600, 600:].sum() == edits.sum() > 20_000

    result, white = translator(photo, mask=disc()), np.asarray(disc()) > 0
    edits = changed(photo, result)
    assert edits[white].mean() > 0.8 and not edits[~white].any()
    assert result.subject_area == pytest.approx(white.mean(), rel=0.01)
    assert np.array_equal(translator(photo, mask=disc(), result="mask"), disc())


def test_a_box_and_a_mask_are_in_the_upright_photos_own_pixels(translator):
    exif = Image.Exif()
    exif[0x0112] = 6
    turned = saved(Image.open(HORSE).rotate(90, expand=True), exif=exif)
    mask = translator(turned, mask=disc(), box="0,0,200,664", max_side=512, result="mask")
    assert mask.size == (512, 332) and mask.getbbox() == pytest.approx((50, 10, 100, 81), abs=1)


def speckled(height, width, specks):
    mask, random = np.zeros((height, width), np.uint8), np.random.default_rng(specks)
    for top, left, side in random.integers([0, 0, 1], [height, width, 40], (specks, 3)):
        mask[top : top + side, left : left + side] = 255
    return mask


masks = st.builds(speckled, st.integers(1, 900), st.integers(1, 900), st.integers(1, 60))


@given(masks)
def test_every_pixel_of_a_mask_is_in_exactly_one_square_of_detail(mask):
    count = np.zeros(mask.shape, int)
    for square in cover(mask, 256):
        assert mask[square.slices].any() and max(square.shape) <= 256
        count[square.slices] += 1
    assert count.max() == 1 and count[mask > 0].all()


@given(masks)
def test_every_pixel_of_a_mask_is_in_exactly_one_group(mask):
    total, found = np.zeros(mask.shape, int), groups(mask, Box.whole(mask.shape), (256, 256))
    for window, part in found:
        total[window.slices] += part
    assert np.array_equal(total, mask) and len(found) <= MOST_GROUPS


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"box": "1,2,3"}, "four whole numbers"),
        ({"box": "-1,0,5,5"}, "four whole numbers"),
        ({"box": "9,0,9,5"}, "empty"),
        ({"box": "0,0,1025,5"}, "outside the 1024x664"),
        ({"result": "mask", "format": "jpeg"}, "always a PNG"),
        ({"mask": saved(disc((664, 1024)))}, "664x1024, and has to be 1024x664"),
        ({"mask": b"not a picture"}, "mask cannot be read"),
        ({"mask": saved(disc())[:-300]}, "mask cannot be read"),
        ({"mask": saved(disc().point(lambda value: value // 255))}, "no white"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_box_or_mask_is_refused_with_the_cause(server, translator, options, words):
    with pytest.raises(OptionError, match=words):
        translator.translate(HORSE, **options)
    files = {"file": HORSE.read_bytes()} | {k: v for k, v in options.items() if k == "mask"}
    query = {name: value for name, value in options.items() if name != "mask"}
    assert_problem(server.post(ROUTE, files=files, params=query), 422, words)


def test_http_and_the_client_say_what_was_found(server, translator):
    def area(route, picture):
        return server.post(route, content=saved(picture)).headers["X-Subject-Area"]

    assert area(ROUTE, meadow((64, 64))) == "0" and area("/translate/summer2winter", horse()) == "1"
    with Client(server.url) as client:
        for options in ({}, {"mask": disc()}, {"box": (0, 0, 500, 664)}, {"result": "mask"}):
            theirs = client.translate_file("horse2zebra", HORSE, **options)
            ours = translator.translate(HORSE, **options)
            assert theirs.data == ours.data
            assert theirs.subject_area == pytest.approx(ours.subject_area, abs=1e-6)
        assert opened(theirs.data).mode == "L"


def test_a_job_names_the_pictures_with_no_subject(server, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    horse().save(photos / "horses.jpg")
    meadow((64, 64)).save(photos / "meadow.jpg")
    with Client(server.url) as client:
        job = client.submit("horse2zebra", photos, result="mask").wait()
        assert (job.succeeded, job.without_subject, job.no_subject()) == (2, 1, ["meadow.jpg"])
        assert sorted(path.name for path in job.download(tmp_path / "out")) == [
            "horses.png",
            "meadow.png",
        ]


@needs_shared
@pytest.mark.parametrize("model", ["horse2zebra", "zebra2horse", "apple2orange", "orange2apple"])
def test_real_photos_are_told_from_bystanders(model):
    translator = Translator.load(model)

    def found(folder):
        photos = sorted((SHARED / "real" / folder).glob("*.webp"))
        return np.mean([translator(photo, strength=0).subject_area > 0.004 for photo in photos])

    assert found(model.partition("2")[0]) >= 0.8 and found("none") <= 0.1
