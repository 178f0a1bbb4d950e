"""One of a bundle's networks, loaded."""

import numpy as np

from mixergan.imaging import Pixels
from mixergan.runtime import Inference, open_engine
from mixergan.settings import Settings
from mixergan.zoo.bundle import Bundle
from mixergan.zoo.manifest import Stage


class Network:
    def __init__(self, bundle: Bundle, stage: Stage, settings: Settings) -> None:
        about = bundle.manifest.networks[stage]
        self.shapes, self.channels = about.working_shapes, bundle.manifest.channels(stage)
        self.options = about.architecture.options
        precisions = about.precisions
        if settings.precision != "auto":
            precisions &= {settings.precision}
        graph = bundle.read_network(stage)
        # The first shape is square. Few photos are, but a subject model cuts squares out of any.
        first_is_rare = len(self.shapes) > 1 and not bundle.manifest.finder
        self.engine = open_engine(
            graph, self.shapes, self.channels, precisions, settings, first_is_rare=first_is_rare
        )

    def run(self, planes: Pixels) -> Inference:
        return self.engine.run(planes)

    def warm_up(self) -> None:
        self.run(np.zeros((*self.shapes[0], self.channels), np.uint8))
