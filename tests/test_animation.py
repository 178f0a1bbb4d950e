import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageSequence

from mixergan import Translator
from mixergan.errors import ImageError, ImageTooLarge, OptionError
from mixergan.imaging import Limits, open_source
from mixergan.imaging.memory import frames_at_once
from tests.support import difference, horse, opened, saved

FRAMES = [horse((128, 96)).rotate(angle) for angle in (0, 10, 20)]
DURATIONS = [40, 250, 1000]


def animation(kind, frames=FRAMES, **options):
    options = {"duration": DURATIONS, "lossless": True, "quality": 90} | options
    return saved(frames[0], kind, append_images=frames[1:], **options)


def frames_of(image):
    return [frame.convert("RGBA") for frame in ImageSequence.Iterator(image)]


@pytest.mark.parametrize(
    ("kind", "asked", "expected"),
    [
        ("GIF", None, "GIF"),
        ("PNG", None, "PNG"),
        ("WEBP", None, "WEBP"),
        ("AVIF", None, "WEBP"),
        ("GIF", "png", "PNG"),
        ("PNG", "webp", "WEBP"),
    ],
)
def test_every_frame_is_translated_and_keeps_its_time(kind, asked, expected):
    data, translator = animation(kind), Translator.load("summer2winter")
    result = opened(translator.translate(data, format=asked).data)
    assert result.format == expected
    frames = frames_of(result)
    assert [frame.info["duration"] for frame in frames] == DURATIONS
    for before, after in zip(frames_of(opened(data)), frames, strict=True):
        alone = translator(before).convert("RGBA")
        assert difference(after, alone).mean() < min(3, difference(after, before).mean() / 2)


@pytest.mark.parametrize(
    ("kind", "loop"),
    [("GIF", None), *((kind, loop) for kind in ("GIF", "PNG", "WEBP") for loop in (0, 1, 3))],
)
def test_looping_is_kept(translator, kind, loop):
    data = animation(kind, **{} if loop is None else {"loop": loop})
    assert opened(translator.translate(data, strength=0).data).info.get("loop") == loop


def test_a_gif_that_repeats_twice_is_a_png_that_plays_three_times(translator):
    result = translator.translate(animation("GIF", loop=2), strength=0, format="png")
    assert opened(result.data).info["loop"] == 3


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP"])
def test_a_moving_shape_leaves_no_trail_on_a_transparent_ground(translator, kind):
    frames = [Image.new("RGBA", (60, 20)) for _ in DURATIONS]
    for index, frame in enumerate(frames):
        ImageDraw.Draw(frame).rectangle((20 * index, 0, 20 * index + 9, 9), "red")
    data = animation(kind, frames, disposal=2 if kind == "GIF" else 0)
    results = frames_of(opened(translator.translate(data, strength=0).data))
    for before, after in zip(frames, results, strict=True):
        assert np.array_equal(before.getchannel("A"), after.getchannel("A"))


def test_the_cover_of_an_animated_png_is_not_a_frame(translator):
    data = animation("PNG", [Image.new("RGB", (128, 96)), *FRAMES], default_image=True)
    results = frames_of(translator(data, strength=0))
    assert np.array_equal(np.array(results)[..., :3], np.array(FRAMES))


def test_max_side_shrinks_every_frame(translator):
    results = frames_of(translator(animation("GIF"), strength=0, max_side=64))
    assert [frame.size for frame in results] == [(64, 48)] * 3


def test_an_animation_is_not_cut_down_to_a_jpeg(translator):
    with pytest.raises(OptionError, match="this animation has 3"):
        translator.translate(animation("GIF"), format="jpeg")


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP"])
def test_all_frames_count_against_the_limit(kind):
    data = animation(kind, [frame.resize((400, 250)) for frame in FRAMES], quality=0)
    assert open_source(data, Limits(megapixels=0.3)).frame_count == 3
    with pytest.raises(ImageTooLarge, match="400x250 in 3 frames"):
        open_source(data, Limits(megapixels=0.29))
    with pytest.raises(ImageTooLarge, match="each counts as 256x256"):
        open_source(animation(kind), Limits(megapixels=0.1))


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP"])
def test_a_cut_off_animation_is_refused(translator, kind):
    data = animation(kind)
    with pytest.raises(ImageError, match="cut off"):
        translator.translate(data[: len(data) * 4 // 5])


def test_only_small_frames_are_edited_side_by_side():
    assert frames_at_once(3, (256, 256)) == 3
    assert frames_at_once(100, (720, 1280)) == 2
    assert frames_at_once(100, (1080, 1920)) == 1
