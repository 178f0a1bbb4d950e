"""Gathers a run's networks, and pictures to measure them on, for the export."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from mixergan.errors import OptionError, TrainingError
from mixergan.imaging import Pixels, resize
from mixergan.nn import build_generator
from mixergan.pipeline.detail import MOST_ENLARGED, TILE, brightness
from mixergan.pipeline.style import LARGER, with_noise
from mixergan.training.data.crops import colours, painter_inputs
from mixergan.training.export.bundles import MEASURED, Trained, export
from mixergan.training.export.onnx_weights import load_network
from mixergan.training.recipe import Direction, finder_shapes, working_shapes
from mixergan.training.run import Checkpoint, Run
from mixergan.zoo.bundle import Bundle
from mixergan.zoo.manifest import Stage

FEW = 16  # pictures: enough for the finder and the detail network, whose KID is not measured


class Mix(NamedTuple):
    """Takes a fine-tuned painter part of the way back to the model that it started from."""

    base: Bundle
    share: float  # of the base's weights

    @torch.no_grad()
    def apply(self, painter: nn.Module) -> None:
        if not 0 < self.share < 1:
            raise OptionError("--mix-share has to be between 0 and 1.")
        ours, theirs = painter.state_dict(), load_network(self.base).state_dict()
        if {k: w.shape for k, w in ours.items()} != {k: w.shape for k, w in theirs.items()}:
            raise OptionError(
                f"The painter of {self.base.name!r} has other layers than this run's. "
                "--mix takes the model that the run was trained --from."
            )
        for name, weight in ours.items():
            weight.lerp_(theirs[name], self.share)


def export_run(
    run: Run,
    folder: Path,
    *,
    direction: Direction | None = None,
    checkpoint: Checkpoint = "best",
    mix: Mix | None = None,
) -> Bundle:
    """`checkpoint` is the painter's. The other networks only get better, so theirs is the last."""
    description = run.description()
    recipe, size = description.recipe, description.recipe.image_size
    way = direction or recipe.direction
    if way not in recipe.directions:
        raise TrainingError(f"{run.folder} trained only {recipe.direction}.")
    if mix and not recipe.start_from:
        raise OptionError(
            f"--mix needs a run that was trained --from a model. {run.folder} was not."
        )

    masked = description.architecture.options.get("masked", False)
    sources = painter_inputs(run.domain(way[0]), 2 * MEASURED, size, masked=masked)
    targets = colours(painter_inputs(run.domain(way[-1]), MEASURED, size, masked=masked))
    networks: dict[Stage, Trained] = {}
    lengths = []
    for stage in description.stages:
        saved, is_painter = run.checkpoints(stage), stage == "painter"
        architecture = description.architecture_of(stage)
        network, chosen = build_generator(architecture), checkpoint if is_painter else "last"
        network.load_state_dict(saved.load_weights(chosen, way))
        notes = saved.notes(chosen, way)
        length = f"{notes['step']} steps, in {notes['seconds'] / 60:.1f} minutes"
        lengths.append(f"- {stage.capitalize()}: {length if notes['step'] else 'kept as it was'}.")
        if is_painter and mix:
            mix.apply(network)
            lengths[-1] += f" Exported with `--mix {mix.base.name} --mix-share {mix.share:g}`."

        sources = sources or run.checkpoints("painter").load_samples(way)
        if is_painter:
            sizes = recipe.subject_sizes if masked else [size]
            if recipe.scope == "style":
                sizes, sources = [size, LARGER * size], [with_noise(one) for one in sources]
            shapes = [shape for one in sizes for shape in working_shapes(architecture, one)]
            networks[stage] = Trained(network, architecture, shapes, sources, targets)
            step = notes["step"]
        elif stage == "finder":
            networks[stage] = Trained(
                network, architecture, finder_shapes(size), colours(sources[:FEW])
            )
        else:
            tiles = [detail_input(picture) for picture in colours(sources[:FEW])]
            networks[stage] = Trained(network, architecture, [(TILE, TILE)], tiles)

    origin = (
        f"It was trained by\n\n    {description.command}\n\n"
        f"in the direction {way}, on {description.hardware}. These are the averaged weights.\n\n"
    )
    details = recipe.model_dump(exclude={"architecture"}) | {
        "direction": way,
        "scope": description.scope,
        "step": step,
    }
    return export(networks, folder, origin + "\n".join(lengths), details)


def detail_input(picture: Pixels) -> Pixels:
    """The picture, with its own blurred mirror image for paint."""
    photo = resize(brightness(picture), (TILE, TILE))
    coarse = resize(resize(photo, (TILE // MOST_ENLARGED,) * 2), (TILE, TILE))
    return np.dstack([coarse[:, ::-1], photo, coarse])
