"""Reads PNG, still or animated."""

import struct
from collections.abc import Iterator
from contextlib import suppress

from isal import isal_zlib

from mixergan.imaging import exif
from mixergan.imaging.colour_codes import ColourCodes
from mixergan.imaging.formats import pillow, vips
from mixergan.imaging.formats.base import Samples, Source
from mixergan.imaging.formats.png_writer import SIGNATURE, chunk
from mixergan.imaging.photo import Shape

PIXEL_CHUNKS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"acTL", b"fcTL", b"fdAT"}
HEADER_CHUNKS = {b"IHDR", b"tRNS", b"acTL", b"pHYs", b"eXIf"}
HEADER_CHUNKS |= {b"cICP", b"iCCP", b"sRGB", b"gAMA", b"cHRM"}
CHANNELS = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}  # by the colour type; a palette gives three
MOST_CHUNKS = 2**18
LARGEST_PROFILE = 2**23  # bytes


def chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """The name of each chunk, and all of it from its length to its checksum."""
    view, at = memoryview(data), len(SIGNATURE)
    for _ in range(MOST_CHUNKS):
        size, name = int.from_bytes(data[at : at + 4]), data[at + 4 : at + 8]
        if name in (b"IEND", b""):
            return
        yield name, view[at : (at := at + 12 + size)]
    raise ValueError(f"it has over {MOST_CHUNKS} chunks")


def read_header(data: bytes) -> Source:
    found, pixels_start_animation = dict[bytes, bytes](), None
    for name, whole in chunks(data):
        # Like a browser, we do without a side chunk that is damaged.
        if name in HEADER_CHUNKS and isal_zlib.crc32(whole[4:-4]) == int.from_bytes(whole[-4:]):
            found.setdefault(name, bytes(whole[8:-4]))
        elif name in (b"fcTL", b"IDAT") and pixels_start_animation is None:
            pixels_start_animation = name == b"fcTL"
    if len(header := found.get(b"IHDR", b"")) != 13 or header[9] not in CHANNELS:
        raise ValueError("its header is unreadable")
    width, height, bits, colour_type, is_interlaced = struct.unpack(">IIBBxx?", header)
    count, plays = struct.unpack_from(">II", found.get(b"acTL", b"").ljust(8, b"\0"))

    def load(_: Shape) -> Iterator[Samples]:
        # Decoders would refuse damaged side chunks, and unpack text that we have no use for.
        kept = [whole for name, whole in chunks(data) if name in PIXEL_CHUNKS]
        bare = b"".join([SIGNATURE, *kept, *chunk(b"IEND", b"")])
        if count < 2:
            return vips.frames_of(vips.open_image("pngload", bare))
        first = 0 if pixels_start_animation else 1  # or they are a cover for older viewers
        return pillow.frames_of("PNG", bare, range(first, first + count))

    channels = CHANNELS[colour_type] + (b"tRNS" in found)
    memory = vips.decoding_bytes((height, width), channels, 2 if bits == 16 else 1)
    if count > 1:  # Pillow keeps the frame, the one before and the one to go back to
        memory = (4 * count + 24) * width * height
    elif is_interlaced:  # libvips needs the whole picture before it can give a row
        memory += channels * (2 if bits == 16 else 1) * width * height
    tags = exif.read_directory(found.get(b"eXIf", b"")).values
    across, down, in_metres = struct.unpack_from(">II?", found.get(b"pHYs", b"").ljust(9, b"\0"))
    dpi = exif.plausible(round(across * 0.0254, 1), round(down * 0.0254, 1)) if in_metres else None
    return Source(
        format="png",
        shape=(height, width),
        load=load,
        decoding_bytes=memory,
        has_alpha=channels in (2, 4, 5),
        frame_count=max(1, count),
        plays=plays,
        colours=colours_of(found),
        orientation=exif.orientation_of(tags),
        dpi=dpi,
    )


def colours_of(found: dict[bytes, bytes]) -> bytes | ColourCodes | None:
    """In the order of precedence that the PNG standard gives."""
    if len(codes := found.get(b"cICP", b"")) == 4:
        return ColourCodes.from_h273(codes[0], codes[1])
    if packed := found.get(b"iCCP", b"").partition(b"\0")[2][1:]:  # after its name and method
        with suppress(isal_zlib.error):  # type: ignore[arg-type]  # its stub is wrong
            return isal_zlib.decompressobj().decompress(packed, LARGEST_PROFILE)
    if b"sRGB" in found:
        return None
    gamma, points = int.from_bytes(found.get(b"gAMA", b"")[:4]) / 1e5, found.get(b"cHRM", b"")
    primaries = tuple(x / 1e5 for x in struct.unpack(">8I", points)) if len(points) == 32 else None
    return ColourCodes.from_png(gamma, primaries)
