import csv
import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from mixergan.errors import ImageError, ImageTooLarge, UnsupportedImage
from mixergan.imaging import Limits, open_source, read
from tests.support import SHARED, difference, horse, needs_shared, opened, saved

PICTURE = horse((96, 64))
FILES = {kind: saved(PICTURE, kind) for kind in "JPEG PNG WEBP AVIF GIF TIFF BMP".split()}  # noqa: SIM905
FILES["progressive"] = saved(PICTURE, "JPEG", progressive=True)
FILES["CMYK"] = saved(PICTURE.convert("CMYK"), "JPEG")
FILES["MPO"] = saved(PICTURE, "MPO", save_all=True, append_images=[ImageOps.invert(PICTURE)])

PHOTOS = SHARED / "photos"


def expected_photos():
    table = PHOTOS / "expected.tsv"
    return (
        list(csv.DictReader(table.read_text().splitlines(), delimiter="\t"))
        if table.exists()
        else []
    )


def png(width, height, bits, colour_type, rows, key=None):
    def chunk(name, body):
        return (
            struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, bits, colour_type, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows)))
    return (
        b"\x89PNG\r\n\x1a\n"
        + header
        + (chunk(b"tRNS", key) if key else b"")
        + pixels
        + chunk(b"IEND", b"")
    )


@needs_shared
@pytest.mark.parametrize("row", expected_photos(), ids=lambda row: row["file"])
def test_ordinary_files_match_their_references(translator, row):
    result = opened(translator.translate(PHOTOS / row["file"], strength=0).data)
    assert result.size == (int(row["upright_width"]), int(row["upright_height"]))
    reference = Image.open(PHOTOS / "ref" / f"{row['file']}.png").convert("RGBA")
    shrunk = result.convert("RGBA").resize(reference.size, Image.Resampling.LANCZOS)
    white = Image.new("RGBA", reference.size, "white")
    ours, theirs = (Image.alpha_composite(white, x).convert("RGB") for x in (shrunk, reference))
    assert difference(ours, theirs).mean() <= 3
    assert result.has_transparency_data == (row["has_alpha"] == "1")


@pytest.mark.parametrize("kind", FILES)
def test_every_format_is_told_by_content(kind, tmp_path):
    (tmp_path / "picture.txt").write_bytes(FILES[kind])
    assert difference(read(tmp_path / "picture.txt").pixels, PICTURE).mean() < 7


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_come_out_upright(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = (
        saved(PICTURE, kind, exif=exif, quality=95)
        if kind != "TIFF"
        else saved(PICTURE, kind, exif=exif)
    )
    expected = ImageOps.exif_transpose(opened(data))
    assert expected.size == ((64, 96) if orientation > 4 else (96, 64))
    assert difference(read(data).pixels, expected).mean() < 1
    assert difference(read(opened(data)).pixels, expected).mean() < 1


def test_a_colour_profile_is_applied():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"tmp!").replace(b"bXYZ", b"rXYZ").replace(b"tmp!", b"bXYZ")
    for kind in ("JPEG", "PNG"):
        data = saved(Image.new("RGB", (8, 8), (200, 90, 10)), kind, icc_profile=swapped)
        assert difference(read(data).pixels, (10, 90, 200)).max() <= 3


@needs_shared
@pytest.mark.parametrize("name", ["mpo_iphone13_p3_gainmap.jpg", "made_adobergb.jpg"])
def test_wide_gamuts_convert_as_little_cms_does(name):
    icc = Image.open(PHOTOS / name).info["icc_profile"]
    noise = Image.fromarray(
        np.random.default_rng(0).integers(256, size=(1200, 1000, 3), dtype="u1")
    )
    expected = ImageCms.profileToProfile(noise, io.BytesIO(icc), ImageCms.createProfile("sRGB"))
    assert difference(read(saved(noise, "TIFF", icc_profile=icc)).pixels, expected).max() <= 2


def test_broken_metadata_does_not_spoil_a_picture():
    data = saved(PICTURE, "JPEG", icc_profile=b"not a profile", exif=b"Exif\0\0not exif")
    assert (read(data).pixels == read(FILES["JPEG"]).pixels).all()


def test_harmless_padding_in_a_jpeg_is_accepted():
    data = FILES["JPEG"].replace(b"\xff\xda", b"\0\0\0\xff\xda", 1) + b"a trailer"
    assert difference(read(data).pixels, read(FILES["JPEG"]).pixels).max() <= 1


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bit_grey_is_scaled(kind):
    ramp = np.arange(256, dtype=np.uint16)[None]
    assert (read(saved(Image.fromarray(ramp * 257), kind)).pixels[..., 0] == ramp).all()


@pytest.mark.parametrize(
    ("bits", "colour_type", "row", "key"),
    [
        (1, 0, b"\x80", b"\0\1"),
        (2, 0, b"\x90", b"\0\2"),
        (4, 0, b"\xf3", b"\0\x0f"),
        (8, 0, b"\x07\x08", b"\0\7"),
        (16, 0, b"\x12\x34\x12\x35", b"\x12\x34"),
        (8, 2, b"abcdef", b"\0a\0b\0c"),
        (16, 2, b"aAbBcCdDeEfF", b"aAbBcC"),
    ],
)
def test_a_colour_key_is_transparent_at_every_depth(bits, colour_type, row, key):
    assert read(png(2, 1, bits, colour_type, [row], key)).alpha.tolist() == [[0, 255]]


def test_a_raw_file_is_not_answered_with_its_thumbnail():
    with pytest.raises(UnsupportedImage, match="raw"):
        read(saved(PICTURE, "TIFF", tiffinfo={254: 1}))


def test_of_several_frames_the_first_is_read():
    frames = [Image.new("RGB", (8, 8), colour) for colour in ("red", "blue")]
    for kind in ("GIF", "PNG", "WEBP", "TIFF"):
        data = saved(frames[0], kind, save_all=True, append_images=frames[1:])
        assert difference(read(data).pixels, (255, 0, 0)).max() <= 3


@given(st.sampled_from(sorted(FILES.keys() - {"MPO"})), st.floats(0.001, 0.95))
def test_a_cut_off_file_is_refused(kind, share):
    with pytest.raises(ImageError):
        read(FILES[kind][: int(share * len(FILES[kind]))])


def test_a_cut_off_jpeg_is_refused_even_with_an_end_marker():
    with pytest.raises(ImageError, match="JPEG file is cut off"):
        read(FILES["JPEG"][:-600] + b"\xff\xd9")


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(sorted(FILES)), st.randoms(use_true_random=False))
def test_damage_gives_a_picture_or_an_image_error(kind, random):
    data = bytearray(FILES[kind])
    for _ in range(4):
        data[random.randrange(300)] = random.randrange(256)
    try:
        photo = read(bytes(data))
    except ImageError as error:
        assert "." in str(error)
    else:
        assert photo.pixels.shape[2] == 3


@pytest.mark.parametrize(
    "data", [b"hello", b"%!PS-Adobe-3.0 EPSF-3.0\n", b"<svg/>", b"P6 1 1 255 abc"]
)
def test_other_formats_are_refused(data):
    with pytest.raises(UnsupportedImage):
        read(data)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_limits_are_checked_from_the_header_alone():
    with pytest.raises(ImageTooLarge, match=r"10001x10000.*100 megapixels"):
        open_source(png(10_001, 10_000, 8, 2, [b""]), Limits())
    assert open_source(png(10_000, 10_000, 8, 2, [b""]), Limits()).pixel_count == 10**8
    with pytest.raises(ImageTooLarge, match=r"0\.001 MB"):
        open_source(FILES["BMP"], Limits(megabytes=0.001))
