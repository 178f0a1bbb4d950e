"""A JPEG with all of its pixels is read, whatever its quirks, and one without is refused."""

import cv2
import numpy as np
import pytest
import simplejpeg
from hypothesis import given, settings
from hypothesis import strategies as st

from mixergan.errors import ImageError, ImageTooLarge
from mixergan.imaging import Limits, open_source, read
from mixergan.imaging.formats.jpeg_writer import compress
from tests.pictures import claiming
from tests.support import difference, horse, opened, saved

PICTURE = horse((160, 104))
SCAN, END = b"\xff\xda", b"\xff\xd9"
SAMPLING_411 = cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_411
FILES = {
    "baseline": saved(PICTURE, "JPEG"),
    "progressive": saved(PICTURE, "JPEG", progressive=True),
    "restarts": saved(PICTURE, "JPEG", restart_marker_rows=1),
    "grey": saved(PICTURE.convert("L"), "JPEG"),
    "CMYK": saved(PICTURE.convert("CMYK"), "JPEG"),
    "4:1:1": cv2.imencode(".jpg", np.asarray(PICTURE), SAMPLING_411)[1].tobytes(),
}


def zeroed_scan_fields(data):
    end = (start := data.index(SCAN) + 2) + int.from_bytes(data[start : start + 2])
    return data if b"\xff\xc2" in data else data[: end - 3] + bytes(3) + data[end:]


QUIRKS = {
    "none": lambda data: data,
    "padded header": lambda data: data.replace(SCAN, b"\0\0\0" + SCAN, 1),
    "padded data": lambda data: data.replace(b"\xff\xd0", b"padding, and more\xff\xd0", 1),
    "JFIF 2": lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\2"),
    "zeroed scan fields": zeroed_scan_fields,
}
ENDINGS = [
    END,
    END + b"a trailer",
    b"padding" * 9 + END,
    b"",
    bytes(999),
    b"a video\xff\xaa\xff\xda",
]

files, quirks = st.sampled_from(sorted(FILES)), st.sampled_from(sorted(QUIRKS))


@settings(max_examples=200)
@given(files, quirks, st.sampled_from(ENDINGS))
def test_a_whole_picture_is_read(file, quirk, ending):
    data = QUIRKS[quirk](FILES[file]).removesuffix(END) + ending
    assert difference(read(data).pixels, opened(FILES[file]).convert("RGB")).max() <= 1


@settings(max_examples=300)
@given(files, quirks, st.floats(0.3, 0.9), st.sampled_from([END, b"", bytes(99_999)]))
def test_a_cut_off_picture_is_refused(file, quirk, share, ending):
    data = QUIRKS[quirk](FILES[file])
    if file == "progressive" and ending == END:  # between two scans, that would be a valid file
        share = (data.index(SCAN, int(share * len(data) / 2)) + 20) / len(data)
    with pytest.raises(ImageError, match="JPEG file is cut off"):
        read(data[: int(share * len(data))] + ending)


@pytest.mark.parametrize("quirk", QUIRKS)
@pytest.mark.parametrize("file", ["baseline", "restarts"])
def test_a_picture_that_lost_its_middle_is_refused(file, quirk):
    data = QUIRKS[quirk](FILES[file])
    with pytest.raises(ImageError, match="JPEG file is cut off"):
        read(data[: len(data) // 2] + data[-len(data) // 5 :])


def test_a_progressive_picture_needs_its_last_scan():
    with pytest.raises(ImageError, match="scans are missing"):
        read(FILES["progressive"].rpartition(SCAN)[0])


def test_sampling_that_simplejpeg_lacks_is_read_and_checked():
    data = saved(PICTURE.crop((0, 0, 128, 96)).convert("L").convert("RGB"), "JPEG", subsampling=0)
    # Three blocks of luma in place of one of each component: the same data, cut up otherwise.
    data = claiming(data.replace(b"\1\x11\0\2\x11\1\3\x11\1", b"\1\x31\0\2\x11\1\3\x11\1"), 24, 8)
    assert difference(read(data).pixels, opened(data)).max() == 0
    with pytest.raises(ImageError, match="ends early"):
        read(data[: data.index(SCAN) + 15] + END)


def test_repeated_scans_are_refused_from_the_header():
    body = FILES["progressive"].removesuffix(END)
    data = body + body[body.rindex(SCAN) :] * 100 + END
    with pytest.raises(ImageError, match="repeats its scans"):
        open_source(data, Limits())
    with pytest.raises(ImageTooLarge, match="110 scans"):
        open_source(claiming(data, 10_000, 9_000), Limits())


def test_endless_segments_are_refused():
    with pytest.raises(ImageError, match="segments"):
        read(FILES["baseline"].replace(SCAN, b"\xff\xfe\0\2" * 10**6 + SCAN))


@pytest.mark.parametrize("sampling", ["420", "444"])
@pytest.mark.parametrize(
    "size", [(1024, 512), (1024, 513), (2999, 2001), (65_500, 33), (9, 65_500)]
)
def test_compressing_in_strips_changes_no_pixel(size, sampling):
    pixels = np.asarray(horse(size))
    whole = simplejpeg.encode_jpeg(pixels, 90, colorsubsampling=sampling)
    joined = compress(pixels, 90, subsampled=sampling == "420")
    assert np.array_equal(simplejpeg.decode_jpeg(joined, strict=True), opened(whole))
