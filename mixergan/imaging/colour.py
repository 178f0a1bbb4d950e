"""From any pixel layout and colour profile to 8-bit sRGB and opacity."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

from mixergan.imaging.photo import Pixels, bands

PROFILE_MODES = {"RGB ": "RGB", "GRAY": "L", "CMYK": "CMYK", "Lab ": "LAB"}


@lru_cache(maxsize=16)
def srgb_transform(profile: bytes | None, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if there is nothing to do. Like a browser, ignores a broken or mismatched profile."""
    if not profile:
        return None
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if PROFILE_MODES.get(source.profile.xcolor_space) != mode:
            return None
        srgb = ImageCms.createProfile("sRGB")
        transform = ImageCms.buildTransform(source, srgb, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
    except (OSError, ImageCms.PyCMSError):
        return None
    if mode == "RGB":  # sRGB goes by many names, so tell it by what it does
        colours = np.mgrid[:256:17, :256:17, :256:17].T.reshape(1, -1, 3).astype(np.uint8)
        converted = np.asarray(transform.apply(Image.fromarray(colours)), np.int16)
        if np.abs(converted - colours).max() <= 1:
            return None
    return transform


def apply_profile(pixels: Pixels, profile: bytes | None) -> None:
    """Converts RGB pixels in place."""
    if transform := srgb_transform(profile, "RGB"):
        for rows in bands(pixels.shape[1], pixels.shape[0]):
            pixels[rows] = np.asarray(transform.apply(Image.fromarray(pixels[rows])))


def white_level(image: Image.Image) -> float:
    """The value of white in a grey picture of more than 8 bits, which Pillow would clip at 255."""
    if image.mode.startswith("I;16"):
        return 2 ** getattr(image, "tag_v2", {}).get(258, (16,))[0] - 1  # TIFF's BitsPerSample
    brightest = float(np.nanmax(np.asarray(image)))
    levels = (255, 2**16 - 1, 2**31 - 1) if image.mode == "I" else (1, 255, 2**16 - 1)
    return next((level for level in levels if brightest < 1.5 * level), brightest)


def to_eight_bits(band: Image.Image, white: float) -> Image.Image:
    values = np.asarray(band)
    grey = Image.fromarray(
        np.nan_to_num(values * (255 / white) + 0.5).clip(0, 255).astype(np.uint8)
    )
    if "transparency" in band.info:
        grey.putalpha(Image.fromarray(values != band.info["transparency"]).convert("L"))
    return grey


def to_srgb(image: Image.Image) -> tuple[Pixels, Pixels | None]:
    width, height = image.size
    pixels = np.empty((height, width, 3), np.uint8)
    alpha = np.empty((height, width), np.uint8) if image.has_transparency_data else None
    white = white_level(image) if image.mode[0] in "IF" else None
    grey = Image.getmodebase(image.mode) == "L"
    mode = "L" if grey else "CMYK" if image.mode == "CMYK" else "RGB"
    transform = srgb_transform(image.info.get("icc_profile"), mode)

    for rows in bands(width, height):
        band = image.crop((0, rows.start, width, rows.stop))
        if white:
            band = to_eight_bits(band, white)
        if alpha is not None:
            band = band.convert("RGBA")
            alpha[rows] = np.asarray(band.getchannel("A"))
        band = transform.apply(band.convert(mode)) if transform else band.convert("RGB")
        pixels[rows] = np.asarray(band)
    return pixels, alpha if alpha is not None and alpha.min() < 255 else None
