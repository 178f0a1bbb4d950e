"""JPEG."""

import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial

import numpy as np
import simplejpeg

from mixergan.errors import ImageTooLarge, UnsupportedImage
from mixergan.imaging import exif
from mixergan.imaging.formats import jpeg_structure as structure
from mixergan.imaging.formats import pillow
from mixergan.imaging.formats.base import Output, Samples, Source
from mixergan.imaging.formats.jpeg_structure import END_MARKER, SCAN, Segment
from mixergan.imaging.formats.jpeg_writer import compress
from mixergan.imaging.photo import Photo, Shape
from mixergan.imaging.profiles import conversion_from_profile

# Each scan is a pass over the whole picture. Encoders write about ten, and 18 for CMYK.
USUAL_SCANS, MOST_SCANNED_PIXELS = 20, 2e9
# Those that simplejpeg is sure to read: grey, 4:4:4, 4:2:2, 4:4:0 and 4:2:0.
USUAL_SAMPLING = {b"\x11", b"\x22", *(bytes([luma, 0x11, 0x11]) for luma in b"\x11\x21\x12\x22")}

# libjpeg's words for data that ends early or makes no sense, which it then paints grey.
DAMAGE = ("premature end", "bad huffman code", "bad arithmetic code", "instead of rst")
# Arbitrary data for a scan, with each restart marker that a decoder may be waiting for.
FILLER = b"".join(bytes(range(1, 255, 3)) * 9 + structure.restart(n) for n in range(8))


def read_header(data: bytes) -> Source:
    head = structure.header(data)
    frame = next((segment for segment in head if segment.marker in structure.FRAMES), None)
    if not frame or head[-1].marker != SCAN:
        raise ValueError("its header is unreadable")
    bits, height, width, channels = struct.unpack_from(">BHHB", frame.body)
    if bits != 8:
        raise UnsupportedImage(f"This JPEG has {bits} bits a sample. Save it with 8, or as PNG.")
    sampling = [(byte >> 4) * (byte & 15) for byte in frame.body[7::3]]
    is_usual = channels != 4 and frame.body[7::3] in USUAL_SAMPLING
    memory, scan_count = 4.0 if is_usual else 8.0, 1
    if frame.marker in structure.PROGRESSIVE or head[-1].body[0] < channels:
        scan_count = count_scans(frame, list(structure.segments(data)), width * height)
        memory += 2 * sum(sampling) / max(sampling)  # every coefficient is held, in 16 bits

    def bodies(marker: int, prefix: bytes) -> list[bytes]:
        found = (x.body for x in head if x.marker == marker and x.body.startswith(prefix))
        return [body[len(prefix) :] for body in found]

    tags = exif.read_directory(b"".join(bodies(structure.EXIF, exif.PREFIX)[:1])).values
    profile = b"".join(part[2:] for part in sorted(bodies(structure.ICC, b"ICC_PROFILE\0")))
    space = "CMYK" if channels == 4 else "GRAY" if channels == 1 and profile else "RGB"
    is_rgb = frame.body[6::3] == b"RGB" or b"\0" in (
        x[6:7] for x in bodies(structure.ADOBE, b"Adobe")
    )
    is_plain = (
        space == "RGB" and not is_rgb and not (profile and conversion_from_profile(profile, space))
    )
    return Source(
        format="jpeg",
        shape=(height, width),
        load=partial(load, data, frame, scan_count, space),
        decoding_bytes=memory * width * height,
        colours=profile or None,
        orientation=exif.orientation_of(tags),
        dpi=jfif_dpi(b"".join(bodies(structure.JFIF, b"JFIF\0")[:1])) or exif.dpi_of(tags),
        subsampled=channels == 1 or min(sampling) < max(sampling),
        copy=partial(copy, data, scan_count) if is_plain else None,
    )


def jfif_dpi(body: bytes) -> exif.Dpi | None:
    unit, across, down = struct.unpack_from(">2xBHH", body.ljust(7, b"\0"))
    scale = exif.UNITS_AN_INCH.get(unit + 1, 0)  # JFIF counts its units from one lower
    return exif.plausible(scale * across, scale * down)


def count_scans(frame: Segment, segments: list[Segment], pixels: int) -> int:
    """Refuses scans that would take minutes to decode, and ones that stop short of the picture."""
    scans = [segment for segment in segments if segment.marker == SCAN]
    if len(scans) > USUAL_SCANS and len(scans) * pixels > MOST_SCANNED_PIXELS:
        raise ImageTooLarge(
            f"This JPEG has {len(scans)} scans, where about ten are usual, and would take too long "
            "to decode. Save it anew."
        )
    sent: set[tuple[int, int, int]] = set()
    for scan in scans:
        contents = structure.scan_contents(scan, frame.marker in structure.PROGRESSIVE)
        if contents <= sent:
            raise ValueError("it repeats its scans")
        sent |= contents
    whole = {(component, index, 0) for component in frame.body[6::3] for index in range(64)}
    if segments[-1].marker != structure.END and not whole <= sent:
        raise ValueError("its last scans are missing")
    return len(scans)


def load(
    data: bytes, frame: Segment, scan_count: int, space: str, shape: Shape
) -> Iterator[Samples]:
    """simplejpeg decodes straight into an array, and reports damage that Pillow does not."""

    def decode(file: bytes, *, strict: bool) -> Samples:
        size = {"min_height": shape[0], "min_width": shape[1]}
        values = simplejpeg.decode_jpeg(file, space, strict=strict, **size)
        is_cmyk = space == "CMYK"  # which JPEG stores as the paper that each ink leaves bare
        return Samples(np.invert(values, out=values) if is_cmyk else values, is_cmyk=is_cmyk)

    if scan_count == 1 and frame.marker not in structure.PROGRESSIVE:
        with suppress(ValueError):
            return iter([decode(data, strict=True)])

    # Arithmetic coding may leave out its last bytes, so only the marker shows that it is whole.
    if frame.marker in structure.ARITHMETIC and data.find(END_MARKER, frame.end) < 0:
        raise ValueError("it has no end")
    cleaned = structure.without_quirks(data, scan_count)
    try:
        return iter([decode(cleaned, strict=True)])
    except ValueError as error:
        if any(words in str(error).lower() for words in DAMAGE):
            raise

    # It has padding after some of its data, or unusual sampling. Either can hide damage.
    if structure.skips_restarts(data):
        raise ValueError("part of its data is missing")
    check_whole(cleaned)
    with suppress(ValueError):
        return iter([decode(cleaned, strict=False)])
    return pillow.frames_of("JPEG", cleaned)


def check_whole(data: bytes) -> None:
    """A whole picture does not depend on what comes after its data."""

    def thumbnail(file: bytes) -> bytes:
        with closing(pillow.open_image("JPEG", file)) as image:
            image.draft(None, (1, 1))
            return image.tobytes()

    if thumbnail(data) != thumbnail(b"".join([memoryview(data)[:-2], FILLER, END_MARKER])):
        raise ValueError("its data ends early")


def write(frames: list[Photo], output: Output) -> bytes:
    data = compress(frames[0].flattened(), output.quality, subsampled=output.subsampled)
    return with_header(data, output)


def copy(data: bytes, scan_count: int, output: Output) -> bytes:
    """For a file in sRGB, stored as YCbCr. Its metadata is dropped."""
    return with_header(structure.without_quirks(data, scan_count), output)


def with_header(data: bytes, output: Output) -> bytes:
    """Puts the resolution and orientation in place of the file's first JFIF segment."""
    first = next(structure.segments(data))
    density = (1, *map(round, output.dpi)) if output.dpi else (0, 1, 1)
    pieces = [
        structure.START_MARKER,
        struct.pack(">BBH5sBBBHH2x", 0xFF, structure.JFIF, 16, b"JFIF", 1, 1, *density),
    ]
    if tags := exif.make_exif(output.orientation):
        pieces.append(structure.packed(structure.EXIF, tags))
    rest = first.end if first.marker == structure.JFIF else 2
    return b"".join([*pieces, memoryview(data)[rest:]])
