"""From a file to its translation: decode, run the pipeline, encode."""

import os
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

from PIL import Image

from mixergan.errors import validated
from mixergan.imaging import (
    ImageInput,
    Output,
    Photo,
    Source,
    choose_format,
    decode,
    encode,
    open_source,
    plan_mirror,
    plan_output,
)
from mixergan.imaging.bands import map_on_cores
from mixergan.imaging.formats.pillow import open_image
from mixergan.imaging.memory import frames_at_once, peak_bytes
from mixergan.naming import FileFormat
from mixergan.options import Options
from mixergan.pipeline import Pipeline, draw_mask
from mixergan.pipeline.region import check_box, decode_region, open_mask
from mixergan.pipeline.stopwatch import Stopwatch
from mixergan.runtime import Engine
from mixergan.runtime.scheduler import Scheduler
from mixergan.settings import Device, Settings, load_settings
from mixergan.zoo.bundle import Bundle
from mixergan.zoo.registry import Registry


@dataclass(frozen=True)
class Translation:
    data: bytes
    format: FileFormat
    milliseconds: dict[str, float]  # by stage
    revision: str  # of the model
    converted: bool  # whether the input was in another format
    batch_size: int  # of the painter's inference; 0 if it needed none
    subject_area: float  # the share of the picture that is subject; 0 if none was found


class Task(NamedTuple):
    """What to do, with every header read and found to be within the limits."""

    source: Source
    options: Options
    mask: Source | None = None
    mirror: bool = False  # whether the result has the input's format and stored orientation

    def output(self, *, transparent: bool) -> Output:
        source, options = self.source, self.options
        if options.result == "mask":
            return plan_output(source, "png")
        if self.mirror:
            return plan_mirror(source, options.quality)
        side = max(source.shrunk_shape(options.max_side))
        format = choose_format(source, options.format, side, transparent=transparent)
        return plan_output(source, format, options.quality)

    def can_copy(self, output: Output) -> bool:
        """Whether a result with no edit can do without being compressed again."""
        source, options = self.source, self.options
        is_whole = source.shrunk_shape(options.max_side) == source.shape
        is_alike = (output.format, output.orientation) == (source.format, source.orientation)
        return is_whole and is_alike and options.quality is None and options.result == "picture"


class Edited(NamedTuple):
    frames: list[Photo]
    subject_area: float
    batch_size: int


class Translator:
    """A loaded model. Any number of threads may use it at once."""

    def __init__(self, bundle: Bundle, settings: Settings) -> None:
        self.bundle, self.limits = bundle, settings.limits
        self.pipeline = Pipeline(bundle, settings)

    @classmethod
    def load(cls, model: str | os.PathLike[str], *, device: Device | None = None) -> "Translator":
        """`model` is a name in the zoo, a bundle's folder or `hf://owner/repo[@revision]`."""
        settings = load_settings(device=device)
        return cls(Registry(settings).locate(model), settings)

    @property
    def engine(self) -> Engine:
        """The painter's."""
        return self.pipeline.painter.engine

    def warm_up(self) -> Self:
        """Proves that the model runs, and spares the first picture the wait for a compilation."""
        for network in self.pipeline.networks.values():
            network.warm_up()
        return self

    def __call__(
        self, image: ImageInput, *, mask: ImageInput | None = None, **options: Any
    ) -> Image.Image:
        """Like `translate`, but the picture is compressed only if the options ask for that."""
        chosen = validated(Options, **options)
        task = self._open(image, chosen, mask)
        if chosen.format or chosen.quality or task.source.frame_count > 1:
            self._admit(task)
            result = self.run(task)
            picture, area = open_image(result.format.upper(), result.data), result.subject_area
        else:
            self._admit(task._replace(options=chosen.model_copy(update={"format": "png"})))
            (photo,), area, _ = self._edit(task, Stopwatch())
            picture = photo.to_image()
        picture.subject_area = area
        return picture

    def translate(
        self, image: ImageInput, *, mask: ImageInput | None = None, **options: Any
    ) -> Translation:
        """`options` are the fields of `Options`. The white of a `mask` is taken for the subject."""
        task = self._open(image, validated(Options, **options), mask)
        self._admit(task)
        return self.run(task)

    def submit(
        self,
        scheduler: Scheduler,
        data: bytes,
        options: Options,
        *,
        mask: bytes | None = None,
        background: bool = False,
        mirror: bool = False,
    ) -> Future[Translation]:
        """`translate` on the scheduler's threads, once there is memory for the picture.

        The header is read in the calling thread, so a file that is no picture or is past a limit
        raises here, and does not wait for a turn.
        """
        task = self._open(data, options, mask)._replace(mirror=mirror)
        return scheduler.submit(partial(self.run, task), self._admit(task), background=background)

    def _open(self, image: ImageInput, options: Options, mask: ImageInput | None) -> Task:
        source = open_source(image, self.limits)
        check_box(source, options)
        return Task(
            source, options, None if mask is None else open_mask(mask, source, options, self.limits)
        )

    def _admit(self, task: Task) -> float:
        """The bytes of memory that the picture will take. Raises if that is over the limit."""
        source = task.source
        needed = peak_bytes(
            source, task.output(transparent=source.has_alpha), task.options.max_side
        )
        needed += task.mask.decoding_bytes if task.mask else 0
        if needed > source.decoding_bytes and not task.mirror:
            self.limits.check_memory(needed, "Set max_side or another format")
        self.limits.check_memory(needed)
        return needed

    def run(self, task: Task) -> Translation:
        """The work itself, for a picture that has been admitted."""
        frames, area, batch_size = self._edit(task, watch := Stopwatch())
        source = task.source
        output = task.output(transparent=any(photo.alpha is not None for photo in frames))
        with watch.timing("encode"):
            copy = source.copy if not area and task.can_copy(output) else None
            data = copy(output) if copy else encode(frames, output)
        revision, converted = self.bundle.revision, output.format != source.format
        return Translation(
            data, output.format, watch.milliseconds, revision, converted, batch_size, area
        )

    def _edit(self, task: Task, watch: Stopwatch) -> Edited:
        options = task.options
        with watch.timing("decode"):
            region = decode_region(task.source, options, task.mask)
            frames = decode(task.source, options.max_side)

        def edit(photo: Photo) -> tuple[float, int]:
            subjects, batch_size = self.pipeline.find(photo, region, watch), 0
            area = sum(subject.area for subject in subjects) / (photo.shape[0] * photo.shape[1])
            if options.result == "mask":
                photo.pixels, photo.alpha = draw_mask(subjects, photo), None
            elif options.strength:
                for subject in subjects:
                    size = self.pipeline.paint(photo, subject, options.strength, watch)
                    batch_size = max(batch_size, size)
            return area, batch_size

        at_once = frames_at_once(len(frames), frames[0].shape)
        areas, batch_sizes = zip(*map_on_cores(edit, frames, most=at_once), strict=True)
        return Edited(frames, min(1.0, sum(areas) / len(frames)), max(batch_sizes))
