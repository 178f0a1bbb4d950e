"""Colours that a file states by an ICC profile."""

import io
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageCms

from mixergan.imaging.colour_codes import Conversion, through_light
from mixergan.imaging.photo import Pixels

MODES = {"RGB ": "RGB", "GRAY": "L", "CMYK": "CMYK"}
PROBES = np.mgrid[:256:17, :256:17, :256:17].T.reshape(1, -1, 3).astype(np.uint8)
LARGEST_REMEMBERED = 2**20  # bytes of a profile. Cameras and screens have far smaller ones


def conversion_from_profile(icc: bytes, mode: str) -> Conversion | None:
    """None if there is nothing to do. Like a browser, ignores a broken or mismatched profile."""
    return (remembered if len(icc) <= LARGEST_REMEMBERED else build_conversion)(icc, mode)


def build_conversion(icc: bytes, mode: str) -> Conversion | None:
    try:
        source, srgb = ImageCms.ImageCmsProfile(io.BytesIO(icc)), ImageCms.createProfile("sRGB")
        if MODES.get(source.profile.xcolor_space) != mode:
            return None
        transform = ImageCms.buildTransform(source, srgb, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None

    def exact(pixels: Pixels) -> Pixels:
        size = pixels.shape[1], pixels.shape[0]
        return np.asarray(transform.apply(Image.frombuffer(mode, size, pixels, "raw", mode, 0, 1)))

    def agrees(pixels: Pixels) -> bool:
        return cv2.absdiff(pixels, exact(PROBES)).max() <= 1

    if mode != "RGB":
        return exact
    if agrees(PROBES):  # sRGB goes by many names, so it is told by what it does
        return None
    quick = by_matrix(source.profile, srgb)
    return quick if quick and agrees(quick(PROBES)) else exact


remembered = lru_cache(maxsize=16)(build_conversion)


def by_matrix(
    source: ImageCms.core.CmsProfile, srgb: ImageCms.core.CmsProfile
) -> Conversion | None:
    """Faster than Little CMS, for other primaries with sRGB's tone curve: every iPhone photo."""
    primaries = []
    for profile in (srgb, source):
        colours = profile.red_colorant, profile.green_colorant, profile.blue_colorant
        primaries.append(np.transpose([colour[0] for colour in colours if colour]))
    if primaries[1].shape != (3, 3):
        return None
    return through_light("srgb", np.linalg.solve(*primaries))
