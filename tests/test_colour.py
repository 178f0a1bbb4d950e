"""Colours come out in sRGB, however the file states them."""

import io
import re
import struct

import numpy as np
import pillow_heif
import pytest
import pyvips
from PIL import Image, ImageCms

from mixergan.imaging import read
from tests.pictures import chunk, with_chunks
from tests.support import SHARED, difference, horse, needs_shared, saved

SRGB = np.asarray(horse((96, 64)))
LIGHT = np.where(SRGB <= 10, SRGB / 255 / 12.92, ((SRGB / 255 + 0.055) / 1.055) ** 2.4)
# From sRGB's primaries. The second is as ITU-R BT.2087 prints it.
TO_P3 = [[0.8225, 0.1774, 0], [0.0332, 0.9669, 0], [0.0171, 0.0724, 0.9108]]
TO_BT2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
P3, BT2020 = LIGHT @ np.transpose(TO_P3), LIGHT @ np.transpose(TO_BT2020)


def srgb_signal(light):
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def pq_signal(light):
    power = (light * 203 / 10_000) ** (2610 / 16384)
    return ((3424 + 2413 * 32 * power) / (4096 + 2392 * 32 * power)) ** (2523 / 32)


def hlg_signal(light):
    display = light * 203 / 1000
    scene = display * (display @ [0.2627, 0.678, 0.0593] + 1e-9)[..., None] ** (-0.2 / 1.2)
    bright = 0.17883277 * np.log(np.maximum(12 * scene, 1) - 0.28466892) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


def deep(signal):
    return np.rint(signal.clip(0, 1) * 65_535).astype(np.uint16)


def by_vips(signal):
    return pyvips.Image.new_from_array(deep(signal), interpretation="rgb16")


def heic(signal, primaries, transfer):
    codes = {"color_primaries": primaries, "transfer_characteristics": transfer}
    codes |= {"matrix_coefficients": 9, "full_range_flag": 1, "chroma": 444, "quality": -1}
    pillow_heif.encode("RGB;16", (96, 64), deep(signal).tobytes(), file := io.BytesIO(), **codes)
    return file.getvalue()


def avif(signal, primaries, transfer):
    data = by_vips(signal).heifsave_buffer(compression="av1", lossless=True, bitdepth=10, effort=0)
    codes = b"nclx" + struct.pack(">HH", primaries, transfer)
    return re.sub(b"(?s)nclx....", lambda _: codes, data, count=1)


def png(signal, primaries, transfer):
    codes = chunk(b"cICP", bytes([primaries, transfer, 0, 1]))
    return with_chunks(by_vips(signal).pngsave_buffer(), codes)


@pytest.mark.parametrize("write", [heic, avif, png])
@pytest.mark.parametrize(
    ("signal", "primaries", "transfer"),
    [
        (srgb_signal(LIGHT), 2, 2),
        (srgb_signal(P3), 12, 13),
        (srgb_signal(BT2020), 9, 13),
        (pq_signal(BT2020), 9, 16),
        (hlg_signal(BT2020), 9, 18),
    ],
    ids=["unstated", "P3", "BT.2020", "PQ", "HLG"],
)
def test_colour_codes_are_applied(write, signal, primaries, transfer):
    assert difference(read(write(signal, primaries, transfer)).pixels, SRGB).mean() < 0.8


def test_highlights_keep_their_detail_and_shadows_their_level():
    ramp = np.broadcast_to(np.geomspace(0.01, 5, 96)[:, None], (64, 96, 3))
    result = read(png(pq_signal(ramp), 9, 16)).pixels[0, :, 1].astype(int)
    assert (np.diff(result) > 0).all() and result[-1] == 255
    assert difference(result[:40], 255 * srgb_signal(ramp[0, :40, 1])).max() <= 1


@needs_shared
def test_a_real_hdr_photo_is_close_to_its_sdr_version():
    expected = Image.open(SHARED / "faults" / "real_pq_reference.png")
    assert difference(read(SHARED / "faults" / "real_pq.avif").pixels, expected).mean() < 9


def test_the_gamma_and_primaries_of_a_png_are_applied():
    gamma = chunk(b"gAMA", struct.pack(">I", 62_500))
    points = 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000
    primaries = chunk(b"cHRM", struct.pack(">8I", *points))
    for light, chunks in ((LIGHT, [gamma]), (P3, [gamma, primaries])):
        data = saved(Image.fromarray(np.rint(255 * light.clip(0, 1) ** 0.625).astype(np.uint8)))
        assert difference(read(with_chunks(data, *chunks)).pixels, SRGB).mean() < 0.5
    usual = chunk(b"gAMA", struct.pack(">I", 45_455))
    for chunks in ([usual], [gamma, chunk(b"sRGB", b"\0")]):
        assert (read(with_chunks(saved(Image.fromarray(SRGB)), *chunks)).pixels == SRGB).all()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_a_colour_profile_is_applied(kind):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"tmp!").replace(b"bXYZ", b"rXYZ").replace(b"tmp!", b"bXYZ")
    data = saved(Image.new("RGB", (8, 8), (200, 90, 10)), kind, icc_profile=swapped)
    assert difference(read(data).pixels, (10, 90, 200)).max() <= 3


@needs_shared
@pytest.mark.parametrize("name", ["mpo_iphone13_p3_gainmap.jpg", "made_adobergb.jpg"])
def test_wide_gamuts_convert_as_little_cms_does(name):
    icc = Image.open(SHARED / "photos" / name).info["icc_profile"]
    noise = Image.fromarray(
        np.random.default_rng(0).integers(256, size=(1200, 1000, 3), dtype="u1")
    )
    expected = ImageCms.profileToProfile(noise, io.BytesIO(icc), ImageCms.createProfile("sRGB"))
    assert difference(read(saved(noise, "TIFF", icc_profile=icc)).pixels, expected).max() <= 2
