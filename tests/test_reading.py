import base64
import csv
import gzip
import struct

import numpy as np
import pytest
import pyvips
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from mixergan.errors import ImageError, UnsupportedImage
from mixergan.imaging import read
from tests.pictures import chunk, png, with_chunks
from tests.support import SHARED, difference, horse, needs_shared, opened, saved

PICTURE = horse((96, 64))
KINDS = "JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "TIFF", "BMP"
FILES = {kind: saved(PICTURE, kind) for kind in KINDS}
FILES["progressive"] = saved(PICTURE, "JPEG", progressive=True)
FILES["CMYK"] = saved(PICTURE.convert("CMYK"), "JPEG")
FILES["MPO"] = saved(PICTURE, "MPO", save_all=True, append_images=[ImageOps.invert(PICTURE)])

PHOTOS, FAULTS = SHARED / "photos", SHARED / "faults"


def expected_photos():
    table = PHOTOS / "expected.tsv"
    return (
        list(csv.DictReader(table.read_text().splitlines(), delimiter="\t"))
        if table.exists()
        else []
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


@needs_shared
@pytest.mark.parametrize(
    "name",
    [
        "no_end_marker.jpg",
        "no_end_marker_video_trailer.jpg",
        "bad_checksum_side_chunk.png",
        "nclx_p3.heic",
        "nclx_pq.heic",
        "nclx_hlg.heic",
        "gamma_chunk.png",
        "cmyka.tif",
        "float32.tif",
        "lab16.tif",
        "greyalpha16.tif",
        "greyassoc8.tif",
    ],
)
def test_awkward_files_match_their_reference(name):
    photo = read(FAULTS / name)
    reference = Image.open(FAULTS / "reference.png").resize(photo.shape[::-1], Image.LANCZOS)
    expected = reference.convert("L" if name.startswith("grey") else "RGB").convert("RGB")
    assert difference(photo.pixels, expected).mean() < 2.5


def test_broken_metadata_does_not_spoil_a_picture():
    data = saved(PICTURE, "JPEG", icc_profile=b"not a profile", exif=b"Exif\0\0not exif")
    assert (read(data).pixels == read(FILES["JPEG"]).pixels).all()


@pytest.mark.parametrize("name", [b"tEXt", b"gAMA", b"iCCP", b"pHYs", b"eXIf", b"prVt"])
def test_a_damaged_side_chunk_is_left_out(name):
    damaged = chunk(name, b"\0\0\x20\0")[:-4] + b"oops"
    assert difference(read(with_chunks(FILES["PNG"], damaged)).pixels, PICTURE).max() == 0


def test_a_png_needs_all_of_its_pixels_and_nothing_after_them():
    assert difference(read(FILES["PNG"][:-12]).pixels, PICTURE).max() == 0
    for damaged in (
        png(4, 4, 8, 0, [b"abcd"] * 2),
        FILES["PNG"][:999] + b"!" + FILES["PNG"][1000:],
    ):
        with pytest.raises(ImageError, match="PNG file is cut off or damaged"):
            read(damaged)


def tiff(values, interpretation, **options):
    image = pyvips.Image.new_from_array(values, interpretation=interpretation)
    return image.tiffsave_buffer(**options)


RGB = np.asarray(PICTURE)
GREY, OPACITY = np.asarray(PICTURE.convert("L")), np.full((64, 96), 204, np.uint8)
LAB = pyvips.Image.new_from_array(RGB, interpretation="srgb").colourspace("labs")


@pytest.mark.parametrize(
    ("data", "colour", "opacity"),
    [
        (tiff(np.dstack([PICTURE.convert("CMYK"), OPACITY]), "cmyk"), RGB, 204),
        (tiff(RGB / np.float32(255), "scrgb"), RGB, None),
        (tiff(np.dstack([RGB, OPACITY]) / np.float32(255), "scrgb"), RGB, 204),
        (tiff(RGB * np.uint32(0x01010101), "srgb"), RGB, None),
        (LAB.tiffsave_buffer(), RGB, None),
        (tiff(np.dstack([GREY, OPACITY]) * np.uint16(257), "grey16"), GREY, 204),
        (tiff(np.dstack([GREY, OPACITY]), "b-w", premultiply=True), GREY, 204),
        (tiff(GREY * np.uint16(257), "grey16", miniswhite=True), GREY, None),
        (tiff(RGB, "srgb", tile=True, bigtiff=True, compression="lzw"), RGB, None),
        (saved(PICTURE, "TIFF", compression="zstd"), RGB, None),
    ],
    ids="cmyka float float-alpha 32-bit lab grey-alpha premultiplied inverted big zstd".split(),  # noqa: SIM905
)
def test_every_tiff_layout_is_read(data, colour, opacity):
    photo = read(data)
    assert difference(photo.pixels, np.atleast_3d(colour)).mean() < 1
    assert photo.alpha is None if opacity is None else (photo.alpha == opacity).all()


def test_a_tiff_whose_tags_claim_gigabytes_is_refused():
    entries = [struct.pack("<HHII", tag, 4, 1, 1) for tag in (256, 257)]
    entries += [struct.pack("<HHII", 40_000 + tag, 7, 10**6, 8) for tag in range(9_000)]
    with pytest.raises(ImageError, match="tags claim"):
        read(b"II*\0" + struct.pack("<IH", 8, len(entries)) + b"".join(entries) + bytes(10**6))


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
    ("data", "words"),
    [
        (b"hello", "not a picture"),
        (b"BMW,12,40,300,200\nFiat,1,2,3,4", "not a picture"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n", "not a picture"),
        (b"P6 1 1 255 abc", "not a picture"),
        (b'<?xml version="1.0"?>\n<svg/>', "SVG"),
        (b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom", "video"),
        (b"\0\0\0\x14ftypqt  \0\0\0\0qt  ", "video"),
        (b"\x1a\x45\xdf\xa3\x9f\x42\x86\x81", "video"),
        (b"RIFF\0\0\0\0AVI LIST", "video"),
        (gzip.compress(FILES["JPEG"]), "gzip"),
        (base64.b64encode(FILES["JPEG"]), "base64"),
        (base64.encodebytes(FILES["HEIF"]), "base64"),
        (b"data:image/png;base64," + base64.b64encode(FILES["PNG"]), "base64"),
        (b'{"image": "%s"}' % base64.b64encode(FILES["PNG"]), "base64"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_picture_is_named(data, words):
    with pytest.raises(UnsupportedImage, match=words):
        read(data)
