"""From pixels to a file. Only pixels are written, so no metadata can leak."""

import io

import cv2
import simplejpeg

from mixergan.errors import OptionError
from mixergan.imaging.photo import Photo
from mixergan.imaging.png import encode_png
from mixergan.naming import Format

KEPT: dict[str | None, Format] = {"JPEG": "jpeg", "PNG": "png", "WEBP": "webp"}
LONGEST_SIDE = {"jpeg": 65_500, "webp": 16_383, "png": 1_000_000}
DEFAULT_QUALITY = 95


def choose_format(photo: Photo, asked: Format | None) -> Format:
    side = max(photo.pixels.shape)
    fits_jpeg = photo.alpha is None and side <= LONGEST_SIDE["jpeg"]
    chosen = asked or KEPT.get(photo.format, "jpeg" if fits_jpeg else "png")
    if side > LONGEST_SIDE[chosen]:
        raise OptionError(
            f"A {chosen} file holds at most {LONGEST_SIDE[chosen]} px a side, and this picture has "
            f"{side}. Set max_side, or another format."
        )
    return chosen


def encode(photo: Photo, format: Format, quality: int | None = None) -> bytes:
    lossless, quality = photo.lossless and quality is None, quality or DEFAULT_QUALITY
    if format == "jpeg":
        sampling = "420" if photo.subsampled else "444"
        return simplejpeg.encode_jpeg(photo.flattened(), quality, colorsubsampling=sampling)
    if format == "png":
        opaque = photo.alpha is None
        return encode_png(photo.pixels if opaque else cv2.merge([photo.pixels, photo.alpha]))
    buffer = io.BytesIO()
    # For lossless WebP, "quality" is the effort spent on a smaller file.
    effort = {"quality": 0, "method": 1} if lossless else {"quality": quality, "method": 2}
    photo.to_image().save(buffer, "WEBP", lossless=lossless, **effort)
    return buffer.getvalue()
