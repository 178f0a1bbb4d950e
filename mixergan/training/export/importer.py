"""Turns another project's generator into a bundle: from its checkpoint, or from an ONNX file."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torch import nn

from mixergan.errors import OptionError, TrainingError
from mixergan.nn import IMPORTED_GRAPH
from mixergan.training.export.bundles import Trained, export
from mixergan.training.export.checkpoints import read_checkpoint
from mixergan.training.export.layouts import load_generator
from mixergan.training.export.onnx_import import ForeignGraph, Range
from mixergan.training.recipe import working_shapes
from mixergan.zoo.bundle import Bundle, read_card
from mixergan.zoo.card import with_section
from mixergan.zoo.manifest import Architecture, Manifest

USUAL_SIZE, LARGEST_SIZE = 256, 2048
RECIPE = {"name": "import"}


@contextmanager
def refusing(path: Path) -> Iterator[None]:
    """The modules that read the file give their reasons as ValueError."""
    try:
        yield
    except OSError as error:
        raise TrainingError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as reason:
        raise TrainingError(f"Cannot import {path}: {str(reason).rstrip('.')}.") from None


def origin(path: Path) -> str:
    return f"Imported from `{path.name}`. The licence of that file applies to this model."


def choose_size(asked: int | None, multiple: int = 16) -> int:
    size = max(USUAL_SIZE, multiple) if asked is None else asked
    if size % multiple or not 0 < size <= LARGEST_SIZE:
        raise OptionError(f"--image-size has to be a multiple of {multiple}, up to {LARGEST_SIZE}.")
    return size


def load_checkpoint(
    path: Path, *, picture_statistics: bool = False
) -> tuple[nn.Module, Architecture]:
    with refusing(path):
        return load_generator(read_checkpoint(path), picture_statistics=picture_statistics)


def import_checkpoint(
    path: Path, folder: Path, *, image_size: int | None = None, picture_statistics: bool = False
) -> Bundle:
    generator, architecture = load_checkpoint(path, picture_statistics=picture_statistics)
    if architecture.name == "unet":  # it halves a picture too often to take our other shapes
        size = choose_size(image_size, 2 ** len(architecture.options["widths"]))
        shapes = [(size, size)]
    else:
        shapes = working_shapes(architecture, choose_size(image_size))
    return export(
        {"painter": Trained(generator, architecture, shapes)}, folder, origin(path), RECIPE
    )


def import_onnx(
    path: Path,
    folder: Path,
    input_range: Range,
    output_range: Range | None = None,
    *,
    image_size: int | None = None,
) -> Bundle:
    """By default the output's range is the input's."""
    ranges = {"input_range": input_range, "output_range": output_range or input_range}
    if not all(abs(black) + abs(white) < 1e6 and black < white for black, white in ranges.values()):
        raise OptionError("A range is black's number and then white's, which has to be larger.")
    architecture = Architecture(name=IMPORTED_GRAPH, options=ranges)
    with refusing(path):
        foreign = ForeignGraph(path, **ranges)
        fixed = foreign.input.shape
        if fixed and image_size and fixed != (image_size, image_size):
            raise ValueError(
                f"its size is fixed at {fixed[1]} x {fixed[0]} px. Leave out --image-size"
            )
        if fixed and max(fixed) > LARGEST_SIZE:
            raise ValueError(f"it works at {max(fixed)} px, and the most is {LARGEST_SIZE}")
        shapes = [fixed] if fixed else working_shapes(architecture, choose_size(image_size))
        shapes = foreign.checked_shapes(graph := foreign.on_bytes(), shapes)
    digest = hashlib.sha256(graph).hexdigest()
    manifest = Manifest(
        architecture=architecture, working_shapes=shapes, sha256=digest, recipe=RECIPE
    )
    card = with_section(read_card(folder, folder.name), "Origin", origin(path))
    return Bundle.write(folder, manifest, {"painter": graph}, card)
