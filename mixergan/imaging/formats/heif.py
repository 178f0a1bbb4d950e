"""HEIC and AVIF, which are two codecs in one container."""

from collections.abc import Iterator

import numpy as np
import pillow_heif

from mixergan.imaging import exif
from mixergan.imaging.colour_codes import ColourCodes
from mixergan.imaging.formats import pillow, vips
from mixergan.imaging.formats.base import Output, Samples, Source
from mixergan.imaging.photo import Photo, Shape

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def open_primary(data: bytes) -> pillow_heif.HeifImage:
    file = pillow_heif.open_heif(data, convert_hdr_to_8bit=False, remove_stride=True)
    return file[file.primary_index]


def read_heic_header(data: bytes) -> Source:
    """libheif turns the picture upright by itself."""
    image = open_primary(data)
    (width, height), info = image.size, image.info

    def load(_: Shape) -> Iterator[Samples]:
        primary = open_primary(data)
        yield Samples(np.asarray(primary), is_premultiplied=primary.premultiplied_alpha)

    return Source(
        format="heif",
        shape=(height, width),
        load=load,
        decoding_bytes=decoding_bytes(image),
        has_alpha=image.has_alpha,
        colours=pillow.colours_of(info),
        dpi=exif.dpi_of(exif.read_directory(info["exif"] or b"").values),
        subsampled=True,
    )


def decoding_bytes(image: pillow_heif.HeifImage) -> float:
    """The codec's planes, and then RGB and our copy. A tile needs the codec's working memory."""
    info, area = image.info, image.size[0] * image.size[1]
    depth = 1 if info["bit_depth"] <= 8 else 2
    planes = depth * ({420: 1.5, 422: 2}.get(info.get("chroma"), 3) + image.has_alpha)
    tile = info.get("tiling") or {"tile_width": image.size[0], "tile_height": image.size[1]}
    in_codec = min(area, 4 * tile["tile_width"] * tile["tile_height"])
    return area * (planes + depth * (3 + image.has_alpha) + 1.5) + in_codec * (planes + 3)


def read_avif_header(data: bytes) -> Source:
    image = pillow.open_image("AVIF", data)
    count, area = image.n_frames, image.width * image.height
    primary = open_primary(data)  # Pillow does not tell the colour codes or the depth
    colours = pillow.colours_of(primary.info)
    tags = exif.read_directory(image.info.get("exif", b"")).values
    # Pillow's decoder is the faster, but it gives 8 bits, and those leave steps in HDR.
    needs_depth = count == 1 and isinstance(colours, ColourCodes) and colours.is_hdr

    def load(_: Shape) -> Iterator[Samples]:
        if needs_depth:
            return vips.frames_of(vips.open_image("heifload", data))
        return pillow.frames_of("AVIF", data, range(count))

    return Source(
        format="avif",
        shape=primary.size[::-1] if needs_depth else (image.height, image.width),
        load=load,
        decoding_bytes=decoding_bytes(primary) * min(count, 4) + 4 * area * (count + 1),
        has_alpha=image.has_transparency_data,
        frame_count=count,
        colours=colours,
        orientation=1 if needs_depth else exif.orientation_of(tags),
        dpi=exif.dpi_of(tags),
        subsampled=True,
    )


def write_heic(frames: list[Photo], output: Output) -> bytes:
    tags = exif.make_exif(1, output.dpi) or None
    # x265 spends ever more bytes on noise above 80. Tiles keep its memory small.
    return pillow.save(frames, "HEIF", quality=output.quality * 4 // 5, exif=tags, tile_size=512)


def write_avif(frames: list[Photo], output: Output) -> bytes:
    tags, durations = exif.make_exif(output.orientation, output.dpi), [x.duration for x in frames]
    return pillow.save(
        frames, "AVIF", quality=output.quality, speed=8, exif=tags, duration=durations
    )
