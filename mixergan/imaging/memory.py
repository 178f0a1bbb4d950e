"""The most memory that translating a picture takes, worked out from its header.

The figures here and in the formats' readers are checked by `python -m benchmarks.memory`.
"""

from mixergan.imaging.bands import MOST_THREADS
from mixergan.imaging.formats.base import Output, Source
from mixergan.imaging.photo import Shape

# Editing one frame holds a painted copy, and beside it first the networks' work and then the
# paint's opacity. A transparent frame also has a copy on white.
COPY_BYTES_A_PIXEL, OPACITY_BYTES_A_PIXEL = 3, 1
MODEL_BYTES_A_PIXEL, MOST_MODEL_BYTES = 75, 150e6

# Bytes a pixel that a writer takes for the frame in hand, and for every frame, at worst: for noise.
WRITER_BYTES = {
    "gif": (26, 2.5),
    "webp": (22, 5),
    "tiff": (10, 5),
    "bmp": (5, 5),
    "heif": (12, 4),
    "avif": (40, 8),
}
# These take far more for opacity. WebP takes the same for a lossless picture.
WRITER_BYTES_WITH_ALPHA = WRITER_BYTES | {"webp": (31, 8), "heif": (44, 4)}


def frames_at_once(count: int, shape: Shape) -> int:
    """Small frames are edited side by side, in the memory that one large picture would take."""
    room = int(MOST_MODEL_BYTES / (MODEL_BYTES_A_PIXEL * shape[0] * shape[1]))
    return max(1, min(count, room, MOST_THREADS))


def peak_bytes(source: Source, output: Output, max_side: int | None) -> float:
    (height, width), channels = source.shrunk_shape(max_side), 3 + source.has_alpha
    area = height * width
    held = channels * area * source.frame_count
    # Shrinking or turning a frame makes a copy of it.
    decoding = max(source.decoding_bytes, channels * (source.pixel_count + area))
    beside = max(min(MODEL_BYTES_A_PIXEL * area, MOST_MODEL_BYTES), OPACITY_BYTES_A_PIXEL * area)
    editing = COPY_BYTES_A_PIXEL * (1 + source.has_alpha) * area + beside
    editing *= frames_at_once(source.frame_count, (height, width))
    return max(decoding, held + editing, held + area * writer_bytes(source, output))


def writer_bytes(source: Source, output: Output) -> float:
    if output.format == "jpeg":  # the file is held twice, and a transparent picture is flattened
        file = (1.3 if output.subsampled else 2.5) * (1.7 if output.quality > 95 else 1)
        return 2 * file + 3 * source.has_alpha
    if output.format == "png":
        return 1.2 * (3 + source.has_alpha) * source.frame_count
    is_costly = source.has_alpha or output.lossless
    in_hand, each = (WRITER_BYTES_WITH_ALPHA if is_costly else WRITER_BYTES)[output.format]
    return in_hand + each * source.frame_count
