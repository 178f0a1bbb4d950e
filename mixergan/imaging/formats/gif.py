"""GIF."""

from collections.abc import Iterator

from mixergan.imaging.formats import vips
from mixergan.imaging.formats.base import Output, Samples, Source
from mixergan.imaging.photo import Photo

EXTENSION, FRAME = b"!", b","


def read_header(data: bytes) -> Source:
    image = vips.open_image("gifload", data)
    count = vips.field(image, "n-pages", 1)
    all_frames = vips.decoding_bytes((count * image.height, image.width), 4)
    return Source(
        format="gif",
        shape=(image.height, image.width),
        load=lambda _: load(data),
        # The decoder draws on a canvas, and keeps the one before.
        decoding_bytes=all_frames + 8 * image.width * image.height,
        has_alpha=image.bands == 4,
        frame_count=count,
        plays=vips.field(image, "loop", 1),
    )


def load(data: bytes) -> Iterator[Samples]:
    if is_cut_off(data):  # the decoder would leave out the last frames, and say nothing
        raise ValueError("its last frame is incomplete")
    return vips.frames_of(vips.open_image("gifload", data, n=-1))


def is_cut_off(data: bytes) -> bool:
    """Whether the file ends inside a block."""

    def palette_size(flags: int) -> int:
        return 6 << (flags & 7) if flags & 0x80 else 0

    try:
        at = 13 + palette_size(data[10])
        while (kind := data[at : at + 1]) in (EXTENSION, FRAME):
            at += 2 if kind == EXTENSION else 11 + palette_size(data[at + 9])
            while size := data[at]:  # its content comes in pieces, of which the last is empty
                at += 1 + size
            at += 1
    except IndexError:
        return True
    return False


def write(frames: list[Photo], output: Output) -> bytes:
    image = vips.join_frames(frames, output)
    return image.gifsave_buffer(effort=3, keep_duplicate_frames=True, keep="none")
