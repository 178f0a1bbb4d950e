"""From any pixel layout and colour profile to 8-bit sRGB and opacity."""

import numpy as np
from PIL import Image, ImageOps

from mixergan.imaging.bands import for_each_band
from mixergan.imaging.photo import Pixels
from mixergan.imaging.profiles import srgb_conversion


def apply_profile(pixels: Pixels, profile: bytes | None) -> None:
    """Converts RGB pixels in place."""
    if convert := srgb_conversion(profile, "RGB"):
        height, width, _ = pixels.shape
        for_each_band(height, width, lambda rows: np.copyto(pixels[rows], convert(pixels[rows])))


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
    convert = srgb_conversion(image.info.get("icc_profile"), mode)

    def fill(rows: slice) -> None:
        band = image.crop((0, rows.start, width, rows.stop))
        if white:
            band = to_eight_bits(band, white)
            if getattr(image, "tag_v2", {}).get(262) == 0:  # TIFF's WhiteIsZero
                band = ImageOps.invert(band)
        if alpha is not None:
            band = band.convert("RGBA")
            alpha[rows] = np.asarray(band.getchannel("A"))
        values = np.asarray(band.convert(mode if convert else "RGB"))
        pixels[rows] = convert(values) if convert else values

    for_each_band(height, width, fill)
    return pixels, alpha if alpha is not None and alpha.min() < 255 else None
