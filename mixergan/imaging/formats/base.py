"""What the formats' readers give, and what their writers take."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

from mixergan.imaging.colour_codes import ColourCodes
from mixergan.imaging.exif import Dpi
from mixergan.imaging.photo import Shape
from mixergan.naming import FileFormat


class Samples(NamedTuple):
    """One frame as its decoder gives it: grey, RGB or CMYK, and then perhaps opacity."""

    values: NDArray[Any]  # [height, width, channels]
    duration: float = 0  # milliseconds
    is_cmyk: bool = False
    is_premultiplied: bool = False


@dataclass(frozen=True, kw_only=True)
class Source:
    """What a file's header says. It holds no decoder, so it is cheap to keep in a queue."""

    format: FileFormat | None  # a PIL image may have none
    shape: Shape  # as stored, before it is turned upright
    load: Callable[[Shape], Iterator[Samples]]  # may shrink the frames towards the shape given
    decoding_bytes: float  # the most memory in use on the way to 8-bit sRGB, the result included
    has_alpha: bool = False
    frame_count: int = 1
    plays: int = 0  # how many times an animation runs; 0 is for ever
    colours: bytes | ColourCodes | None = None  # bytes are an ICC profile
    orientation: int = 1  # as EXIF numbers it
    dpi: Dpi | None = None
    subsampled: bool = False  # whether its colour is stored at a lower resolution
    lossless: bool = False  # whether it is a lossless WebP
    copy: "Callable[[Output], bytes] | None" = None  # writes the same pixels, with no new loss

    @property
    def pixel_count(self) -> int:
        return self.shape[0] * self.shape[1] * self.frame_count

    def shrunk_shape(self, max_side: int | None) -> Shape:
        scale = min(max_side, max(self.shape)) / max(self.shape) if max_side else 1
        return max(1, round(self.shape[0] * scale)), max(1, round(self.shape[1] * scale))


@dataclass(frozen=True, kw_only=True)
class Output:
    """How a file is to be written. A format ignores what it has no place for."""

    format: FileFormat
    quality: int
    lossless: bool = False
    subsampled: bool = False
    dpi: Dpi | None = None
    plays: int = 0
    orientation: int = 1
