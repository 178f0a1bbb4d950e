"""Our generator against CycleGAN's in eager PyTorch, on one 256 px picture."""

import numpy as np
import torch

from benchmarks import plain_cyclegan
from benchmarks.timing import header, milliseconds, row
from mixergan import Translator
from tests.support import horse


@torch.inference_mode()
def main() -> None:
    engine = Translator.load("horse2zebra", device="cpu").engine
    picture = np.array(horse().convert("RGBA"))  # the fourth channel is the subject's mask
    peer, x = plain_cyclegan.generator().eval(), torch.rand(1, 3, 256, 256)
    ours, theirs = milliseconds(lambda: engine.run(picture), lambda: peer(x), rounds=3, repeat=11)
    header(f"mixergan-lite, {engine.precision} (ms)", "CycleGAN, eager float32 (ms)", "Ratio")
    row(ours, theirs, theirs / ours)
