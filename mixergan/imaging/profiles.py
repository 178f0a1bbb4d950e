"""ICC profiles."""

import io
from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageCms

from mixergan.imaging.photo import Pixels

Conversion = Callable[[Pixels], Pixels]

MODES = {"RGB ": "RGB", "GRAY": "L", "CMYK": "CMYK"}
PROBES = np.mgrid[:256:17, :256:17, :256:17].T.reshape(1, -1, 3).astype(np.uint8)
WHITE = 2**14  # in linear light, leaving room in 16 bits for colours outside sRGB


@lru_cache(maxsize=16)
def srgb_conversion(icc: bytes | None, mode: str) -> Conversion | None:
    """None if there is nothing to do. Like a browser, ignores a broken or mismatched profile."""
    if not icc:
        return None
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
    matrix = np.linalg.solve(*primaries)

    codes = np.arange(256)
    curve = np.where(codes <= 10, codes / 255 / 12.92, ((codes / 255 + 0.055) / 1.055) ** 2.4)
    to_light = np.rint(WHITE * curve).astype(np.uint16)
    to_code = np.rint(np.interp(np.arange(2**16), WHITE * curve, codes)).astype(np.uint8)
    return lambda pixels: cv2.LUT(cv2.transform(cv2.LUT(pixels, to_light), matrix), to_code)
