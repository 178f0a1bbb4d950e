import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mixergan import Translator
from mixergan.errors import ModelNotFound, OptionError
from mixergan.imaging.formats.png import chunks
from mixergan.pipeline.fit import MOST_STRETCH, Fit
from tests.support import HORSE, ROOT, SHARED, difference, horse, needs_shared, opened, saved

sides = st.one_of(st.integers(1, 20), st.integers(21, 1300))


def test_horses_get_stripes_and_the_sky_is_left_alone(translator):
    before, after = Image.open(HORSE), translator(HORSE)
    assert after.size == before.size
    flank, sky = (760, 330, 850, 400), (0, 0, 1024, 130)
    contrast = [np.asarray(image.crop(flank).convert("L")).std() for image in (before, after)]
    assert contrast[1] > 2 * contrast[0]
    assert difference(before.crop(sky), after.crop(sky)).mean() < 0.1


def test_paths_bytes_and_images_give_the_same_result(translator):
    image = Image.open(HORSE)
    first, *others = (translator(x) for x in (HORSE, str(HORSE), HORSE.read_bytes(), image))
    assert all(difference(first, other).mean() < 0.1 for other in others)
    assert difference(image, Image.open(HORSE)).max() == 0  # the caller's image is theirs


@given(sides, sides, st.sampled_from(["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "YCbCr", "F"]))
def test_the_result_has_the_size_of_the_input(translator, width, height, mode):
    assert translator(horse((width, height)).convert(mode)).size == (width, height)


@pytest.mark.parametrize("size", [(30_000, 1), (2, 30_000), (12_001, 599)])
def test_panoramas_keep_their_size(translator, size):
    assert opened(translator.translate(saved(horse(size), "JPEG")).data).size == size


@given(st.integers(1, 10**5), st.integers(1, 10**5))
def test_fitting_never_stretches_much(translator, height, width):
    fit = Fit.nearest((height, width), translator.bundle.manifest.working_shapes)
    rows, columns = fit.content
    assert 1 <= rows <= fit.canvas[0] and 1 <= columns <= fit.canvas[1]
    assert (rows - 1) / columns <= MOST_STRETCH * height / width
    assert (columns - 1) / rows <= MOST_STRETCH * width / height


def test_a_model_with_one_size_uses_it_for_every_photo_and_a_second_only_for_large_ones():
    first, second = [(256, 256), (224, 304)], [(384, 384), (336, 448)]
    assert Fit.nearest((3000, 4000), first).canvas == (224, 304)
    assert Fit.nearest((3000, 4000), first + second).canvas == (336, 448)
    assert Fit.nearest((300, 400), first + second).canvas == (224, 304)


@pytest.mark.parametrize("source", [HORSE, pytest.param("test set", marks=needs_shared)])
def test_a_large_photo_gets_the_edit_of_its_small_copy(source):
    translator = Translator.load("summer2winter")
    paths = (
        [HORSE] if source == HORSE else sorted(SHARED.glob("datasets/summer2winter/testA/*"))[:6]
    )
    gap = edit = 0
    for path in paths:
        small = Image.open(path).resize((256, 256))
        large = translator(small.resize((1536, 1536), Image.Resampling.LANCZOS))
        gap += difference(
            large.resize((256, 256), Image.Resampling.LANCZOS), translator(small)
        ).mean()
        edit += difference(translator(small), small).mean()
    assert gap <= 0.5 * edit


def test_strength_blends_from_the_input_to_the_full_edit(translator):
    picture = horse((600, 400))
    none, half, full = (np.asarray(translator(picture, strength=s), float) for s in (0, 0.5, 1))
    assert difference(none, picture).max() == 0
    assert difference(half, (none + full) / 2).mean() < 0.3


@pytest.mark.parametrize(("max_side", "size"), [(100, (100, 65)), (1, (1, 1)), (5000, (1024, 664))])
def test_max_side_only_shrinks(translator, max_side, size):
    assert translator(HORSE, max_side=max_side).size == size


def test_transparency_passes_through_and_hides_what_is_under_it(translator):
    alpha = Image.linear_gradient("L").point(lambda value: 0 if value < 60 else value)
    results = []
    for hidden in ("red", "blue"):
        picture = horse()
        picture.paste(hidden, (0, 0, 256, 60))
        picture.putalpha(alpha)
        assert difference(translator(saved(picture)).getchannel("A"), alpha).max() == 0
        results.append(translator.translate(saved(picture), format="jpeg").data)
    assert results[0] == results[1]
    assert opened(results[0]).getpixel((5, 5)) == (255, 255, 255)


@pytest.mark.parametrize(
    ("kind", "mode", "expected"),
    [
        ("JPEG", "RGB", "JPEG"),
        ("PNG", "RGB", "PNG"),
        ("WEBP", "RGBA", "WEBP"),
        ("BMP", "RGB", "JPEG"),
        ("AVIF", "RGB", "JPEG"),
        ("TIFF", "RGBA", "PNG"),
    ],
)
def test_the_output_format_follows_the_input(translator, kind, mode, expected):
    result = opened(translator.translate(saved(Image.new(mode, (20, 20)), kind)).data)
    assert (result.format, result.mode) == (expected, mode)


def test_a_lossless_webp_stays_lossless(translator):
    data = saved(horse(), "WEBP", lossless=True)
    assert difference(opened(translator.translate(data, strength=0).data), horse()).max() == 0


@pytest.mark.parametrize("format", ["jpeg", "png", "webp"])
def test_no_metadata_reaches_the_output(translator, format):
    exif = Image.Exif()
    exif[0x010F] = "SECRET camera"
    exif.get_ifd(0x8825)[2] = (51.0, 30.0, 0.0)
    data = saved(horse(), "JPEG", exif=exif, comment="SECRET", xmp=b"SECRET")
    result = translator.translate(data, format=format).data
    assert b"SECRET" not in result and not opened(result).getexif()
    assert not translator(data).info


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "BMP"])
@pytest.mark.parametrize("format", ["jpeg", "png", "webp"])
def test_the_resolution_is_kept(translator, kind, format):
    result = translator.translate(saved(horse((40, 30)), kind, dpi=(300, 150)), format=format).data
    tags = opened(result).getexif()
    dpi = (tags[0x011A], tags[0x011B]) if format == "webp" else opened(result).info["dpi"]
    assert list(map(float, dpi)) == pytest.approx([300, 150], abs=0.1)


def test_a_resolution_in_exif_turns_with_the_picture(translator):
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x011A: 100, 0x011B: 50, 0x0128: 3})  # turned, and by the centimetre
    result = translator.translate(saved(horse((40, 30)), "JPEG", exif=exif)).data
    assert opened(result).info["dpi"] == (127, 254)


@given(sides, sides, st.sampled_from(["RGB", "RGBA"]))
def test_a_png_holds_exactly_its_pixels(translator, width, height, mode):
    noise = np.random.default_rng(0).integers(255, size=(height, width, len(mode)), dtype=np.uint8)
    data = translator.translate(Image.fromarray(noise), strength=0, format="png").data
    assert np.array_equal(opened(data), noise)
    stream = b"".join(whole[8:-4] for name, whole in chunks(data) if name == b"IDAT")
    assert len(zlib.decompress(stream)) == noise.size + height  # zlib checks the checksum


def test_shrinking_does_not_let_hidden_colours_bleed(translator):
    stripes = np.tile(np.uint8([[[0, 0, 200, 255], [255, 0, 0, 0]]]), (8, 4, 1))
    result = translator(saved(Image.fromarray(stripes)), strength=0, max_side=4)
    assert difference(result, (0, 0, 200, 128)).max() <= 1


def test_quality_trades_size(translator):
    for format in ("jpg", "webp"):
        low, high = (translator.translate(HORSE, format=format, quality=q) for q in (20, 95))
        assert len(low.data) < len(high.data) / 2


@pytest.mark.parametrize(
    "options",
    [{"strength": 2}, {"strength": float("nan")}, {"format": "gif"}, {"max_side": 0}, {"size": 3}],
)
def test_a_bad_option_is_named(translator, options):
    with pytest.raises(OptionError, match=next(iter(options))):
        translator(HORSE, **options)


def test_a_format_that_cannot_hold_the_picture_is_refused(translator):
    with pytest.raises(OptionError, match="16383"):
        translator.translate(Image.new("RGB", (16_384, 1)), format="webp")


def test_threads_do_not_mix_up_results(translator):
    pictures = [horse().rotate(angle) for angle in range(0, 48, 4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(translator, pictures)) == list(map(translator, pictures))


def test_a_model_is_a_name_or_a_folder():
    assert Translator.load(ROOT / "weights" / "horse2zebra").bundle.name == "horse2zebra"
    with pytest.raises(ModelNotFound, match=r"Known models.*horse2zebra"):
        Translator.load("unicorn")
