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
        precisions = about.precisions
        if settings.precision != "auto":
            precisions &= {settings.precision}
        graph = bundle.read_network(stage)
        self.engine = open_engine(graph, self.shapes, self.channels, precisions, settings)

    def run(self, planes: Pixels) -> Inference:
        return self.engine.run(planes)

    def warm_up(self) -> None:
        self.run(np.zeros((*self.shapes[0], self.channels), np.uint8))
