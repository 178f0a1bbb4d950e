"""From a source to upright sRGB pixels. Of several frames, the first."""

from contextlib import suppress

import cv2
import simplejpeg
from PIL import ExifTags, Image, JpegImagePlugin

from mixergan.imaging.colour import apply_profile, to_srgb
from mixergan.imaging.photo import Photo, Pixels, Shape
from mixergan.imaging.source import ImageInput, Source, blaming_the_file, open_source
from mixergan.limits import Limits

# libjpeg's words for data that ends early or makes no sense, which it then paints grey.
JPEG_DAMAGE = ("premature end", "bad huffman code", "instead of rst")


def read(image: ImageInput, limits: Limits | None = None) -> Photo:
    return decode(open_source(image, limits or Limits()))


def decode(source: Source, max_side: int | None = None) -> Photo:
    image = source.image
    kind = "JPEG" if image.format == "MPO" else image.format
    with blaming_the_file(kind):
        pixels = alpha = None
        if source.data and kind == "JPEG":
            pixels = decode_jpeg(source.data, image, max_side)
        if pixels is None:
            if source.data and kind == "PNG":
                scale_colour_key(image, source.data)
            image.load()
            pixels, alpha = to_srgb(image)

    photo = Photo(pixels, alpha, kind, subsampled=kind in ("HEIF", "AVIF"))
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        photo.subsampled = JpegImagePlugin.get_sampling(image) > 0 or image.mode == "L"
    elif source.data and kind == "WEBP":
        photo.lossless = is_lossless_webp(source.data)
    photo.shrink(shrunk_shape(image, max_side))
    turn = orientation(image)
    if source.data:
        image.close()  # frees Pillow's copy of the pixels
    photo.pixels = upright(photo.pixels, turn)
    photo.alpha = None if photo.alpha is None else upright(photo.alpha, turn)
    return photo


def shrunk_shape(image: Image.Image, max_side: int | None) -> Shape:
    scale = min(max_side, max(image.size)) / max(image.size) if max_side else 1
    return max(1, round(image.height * scale)), max(1, round(image.width * scale))


def decode_jpeg(data: bytes, image: Image.Image, max_side: int | None) -> Pixels | None:
    """Straight into an array, with no copy, and noticing damage that Pillow does not report.

    None leaves the file to Pillow: it has inks, odd sampling or a harmless quirk.
    """
    height, width = shrunk_shape(image, max_side)
    try:
        pixels = simplejpeg.decode_jpeg(data, min_height=height, min_width=width, strict=True)
    except ValueError as error:
        if any(words in str(error).lower() for words in JPEG_DAMAGE):
            raise
        return None
    profile = image.info.get("icc_profile")
    if image.mode == "CMYK" or (image.mode == "L" and profile):
        return None
    apply_profile(pixels, profile)
    return pixels


def scale_colour_key(image: Image.Image, png: bytes) -> None:
    """Pillow scales a PNG's samples to 8 bits, but not the one colour that means transparent."""
    key, bits = image.info.get("transparency"), png[24]
    if key is not None and image.mode == "L":
        image.info["transparency"] = key * 255 // (2**bits - 1)
    elif key is not None and image.mode == "RGB" and bits == 16:
        image.info["transparency"] = tuple(value >> 8 for value in key)


def is_lossless_webp(data: bytes) -> bool:
    at = 12
    while (chunk := data[at : at + 4]) in (b"VP8X", b"ICCP"):
        at += 8 + (int.from_bytes(data[at + 4 : at + 8], "little") + 1) // 2 * 2
    return chunk == b"VP8L"


def orientation(image: Image.Image) -> object:
    with suppress(Exception):  # broken EXIF data does not spoil the picture
        return image.getexif().get(ExifTags.Base.Orientation)
    return None


def upright(pixels: Pixels, orientation: object) -> Pixels:
    if orientation in (5, 6, 7, 8):
        pixels = cv2.transpose(pixels)
    for orientations, axis in (((2, 6), 1), ((3, 7), -1), ((4, 8), 0)):
        if orientation in orientations:
            cv2.flip(pixels, axis, dst=pixels)
    return pixels
