"""The two facts that we take from EXIF data: which way up a picture is, and its resolution."""

import struct
from contextlib import suppress
from typing import Any, NamedTuple

import cv2
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import Base as Tag

Dpi = tuple[float, float]  # across, down

PREFIX = b"Exif\0\0"
LAYOUTS = {3: "H", 4: "I", 5: "II", 16: "Q"}  # of TIFF's unsigned types; "II" is a fraction
UNITS_AN_INCH = {2: 1, 3: 2.54}  # by ResolutionUnit
MIRRORED_AXES = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}  # by Orientation, in OpenCV's terms


class Directory(NamedTuple):
    """The first table of tags in a TIFF file, which is also what EXIF data is."""

    values: dict[int, float]  # the first value of each tag that holds numbers
    number_count: int  # how many numbers those tags claim to hold
    other_count: int  # and how many values the other tags do


def read_directory(data: bytes) -> Directory:
    """As much as can be read. Pillow would load all that the tags claim, which may be gigabytes."""
    data = data.removeprefix(PREFIX)
    order, is_big = "<" if data[:2] == b"II" else ">", b"+" in data[2:4]
    pointer, length = ("Q", "Q") if is_big else ("I", "H")
    word, values, numbers, others = struct.calcsize(pointer), {}, 0, 0

    def at(offset: int, layout: str) -> tuple[int, ...]:
        return struct.unpack_from(order + layout, data, offset)

    with suppress(struct.error, OverflowError):
        (start,) = at(word, pointer)
        for index in range(min(at(start, length)[0], 2**16)):
            entry = start + struct.calcsize(length) + index * (4 + 2 * word)
            tag, kind, count, offset = at(entry, "HH" + 2 * pointer)
            if not (layout := LAYOUTS.get(kind)):
                others += count
                continue
            numbers += count
            is_inline = count * struct.calcsize(layout) <= word
            value, divisor, *_ = *at(entry + 4 + word if is_inline else offset, layout), 1
            values[tag] = value / (divisor or 1)
    return Directory(values, numbers, others)


def orientation_of(tags: dict[int, Any]) -> int:
    return int(tags[Tag.Orientation]) if tags.get(Tag.Orientation) in range(1, 9) else 1


def dpi_of(tags: dict[int, float]) -> Dpi | None:
    scale = UNITS_AN_INCH.get(int(tags.get(Tag.ResolutionUnit, 2)), 0)
    return plausible(*(scale * tags.get(tag, 0) for tag in (Tag.XResolution, Tag.YResolution)))


def plausible(across: float, down: float) -> Dpi | None:
    """Programs write 0 or 1 for "unknown", and a JPEG holds no more than 16 bits."""
    return (across, down) if 1 < across <= 65_535 and 1 < down <= 65_535 else None


def make_exif(orientation: int, dpi: Dpi | None = None) -> bytes:
    """Nothing, if there are only EXIF's defaults to state."""
    exif = Image.Exif()
    if orientation != 1:
        exif[Tag.Orientation] = orientation
    if dpi not in (None, (72, 72)):
        exif[Tag.XResolution], exif[Tag.YResolution], exif[Tag.ResolutionUnit] = *dpi, 2
    return exif.tobytes() if exif else b""


def turn_upright(stored: NDArray[Any], orientation: int) -> NDArray[Any]:
    """It may change the array that it is given."""
    pixels = cv2.transpose(stored) if orientation > 4 else stored
    if orientation in MIRRORED_AXES:
        cv2.flip(pixels, MIRRORED_AXES[orientation], dst=pixels)
    return pixels


def turn_as_stored(upright: NDArray[Any], orientation: int) -> NDArray[Any]:
    return turn_upright(upright, {6: 8, 8: 6}.get(orientation, orientation))
