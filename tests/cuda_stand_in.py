"""Checks that run in a process of their own, on the stand-in for CUDA's libraries in ../shared.

The real onnxruntime-gpu partitions, allocates, captures and replays there. Nothing is computed.
"""

import ctypes
import os
import sys
from pathlib import Path

import numpy as np
import pytest

from mixergan import Translator
from mixergan.errors import DeviceError
from mixergan.runtime.batching import SIZES
from mixergan.runtime.cuda.footprint import ALLOWANCE, estimate_bytes
from mixergan.runtime.cuda.session import Graph, Session
from mixergan.runtime.specialise import specialise
from mixergan.zoo.bundle import Bundle
from tests.support import wait_until

MEGABYTE = 2**20


def variable(name):
    return ctypes.c_long.in_dll(ctypes.CDLL("libstandin.so"), name)


def stale_copies():
    """How many recorded copies would read host memory that has changed or gone since."""
    return ctypes.CDLL("libstandin.so").check_pinned()


def every_network_is_captured(*folders):
    """A session is made with the CPU ruled out, so one that runs has no node there."""
    captures, replays, illegal, live = map(variable, ("captures", "replays", "bad", "live"))
    for number, bundle in enumerate(map(Bundle.open, map(Path, folders))):
        for stage, about in bundle.manifest.networks.items():
            model, shapes = bundle.read_network(stage), about.working_shapes
            half = "float16" in about.precisions
            trials = [(Graph(model, half), SIZES[1], shapes[-1])]
            if not number:  # the models' graphs differ in little but their weights
                trials += [(Graph(model, half), size, shapes[0]) for size in (1, SIZES[-1])]
                trials += [(Graph(model, half=False), 1, shapes[0])]
                trials += [(Graph(model, half, channels_last=True), 1, shapes[0])]
            for graph, size, sides in trials:
                shape = size, *sides, bundle.manifest.channels(stage)
                print(bundle.name, stage, shape, graph[1:], end=" ", flush=True)
                recorded, before, stale = captures.value, live.value, stale_copies()
                session = Session(graph, shape, 0)
                replays.value, used = 0, live.value - before
                assert len(session.run(np.zeros(shape, np.uint8))) == size
                assert (captures.value - recorded, replays.value, illegal.value) == (1, 1, 0)
                assert stale_copies() <= stale
                estimate = estimate_bytes(specialise(model, shape, half=graph.half))
                print(used // MEGABYTE, "MB, estimated at", (estimate - ALLOWANCE) // MEGABYTE)
                assert 0.7 * used < estimate < 3 * used + ALLOWANCE
                del session


def plan_in_both_precisions():
    painter = Translator.load("summer2winter", device="cpu").bundle.read_network("painter")
    for half in (True, False):
        print("Planning with half =", half, flush=True)
        Session(Graph(painter, half), (1, 64, 64, 3), 0)


def memory_is_bounded_and_given_back():
    live, peak, limit = map(variable, ("live", "peak", "limit"))
    os.environ["MIXERGAN_GPU_MEGABYTES"] = "130"
    painter = Translator.load("summer2winter", device="cuda").pipeline.painter
    pictures = [np.zeros((*shape, 3), np.uint8) for shape in painter.shapes]
    one = live.value
    for picture in pictures[:-1]:
        painter.run(picture)
    assert one < live.value <= peak.value < 130 * MEGABYTE

    del painter
    wait_until(lambda: live.value < one / 2)

    os.environ["MIXERGAN_GPU_MEGABYTES"] = "4000"
    painter = Translator.load("summer2winter", device="cuda").pipeline.painter
    limit.value = live.value + one  # as if another program had taken the rest
    for picture in pictures[:5]:
        painter.run(picture)
    limit.value = 0
    with pytest.raises(DeviceError, match="memory is full"):
        painter.run(pictures[-1])
    limit.value = 2**40
    painter.run(pictures[-1])
    assert not variable("bad").value


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
