"""Replays a training step as a CUDA graph.

A step launches thousands of kernels, each of which takes Python longer to start than a GPU to run.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

Tensors = dict[str, Tensor]

WARM_UP = 2  # plain steps, in which cuDNN chooses its kernels and the optimisers make their state


class Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: Tensors
    outputs: Tensors


class Replayed:
    """`step` is recorded once for each set of shapes, so all that varies must be in its input."""

    def __init__(self, step: Callable[[Tensors], Tensors]) -> None:
        self._step, self._stream = step, torch.cuda.Stream()
        self._memory = torch.cuda.graph_pool_handle()  # the recordings take turns in it
        self._seen: Counter[tuple[torch.Size, ...]] = Counter()
        self._recordings: dict[tuple[torch.Size, ...], Recording] = {}

    def __call__(self, inputs: Tensors) -> Tensors:
        """The results last until the next call."""
        self._stream.wait_stream(caller := torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            outputs = self._run(inputs)
        caller.wait_stream(self._stream)
        return outputs

    def _run(self, inputs: Tensors) -> Tensors:
        shapes = tuple(x.shape for x in inputs.values())
        self._seen[shapes] += 1
        if self._seen[shapes] <= WARM_UP:
            return self._step({name: x.cuda() for name, x in inputs.items()})
        if shapes not in self._recordings:
            graph, fixed = torch.cuda.CUDAGraph(), {name: x.cuda() for name, x in inputs.items()}
            with torch.cuda.graph(graph, self._memory, self._stream, "thread_local"):
                self._recordings[shapes] = Recording(graph, fixed, self._step(fixed))
        graph, fixed, outputs = self._recordings[shapes]
        for name, x in inputs.items():
            fixed[name].copy_(x, non_blocking=True)
        graph.replay()
        return outputs
