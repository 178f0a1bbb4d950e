"""Two pretrained networks that label pictures: DETR draws boxes, and SAM 2.1 outlines them.

They take about half a second a picture, so their answers are kept in the user's home folder, by
the picture's content, and every later run reuses them.
"""

import io
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from mixergan.files import write_atomically
from mixergan.imaging import Pixels, resize
from mixergan.nn.layers import standardise
from mixergan.pipeline.boxes import Box
from mixergan.settings import load_settings
from mixergan.training.backbones import fetching, to_tensor
from mixergan.training.hardware import Hardware

DETR = "facebook/detr-resnet-50"
SAM = "facebook/sam2.1-hiera-tiny"
FULL_SIZE = 1024  # what SAM was trained at
SIZE = 512  # several times as fast, and as good on a subject that stands in the open
LEAST_SCORE = 0.3

Floats = NDArray[np.float32]


class Detections(NamedTuple):
    scores: Floats
    kinds: NDArray[np.int64]  # COCO's category numbers
    boxes: Floats  # left, top, right and bottom, as shares of the picture


class Outliner:
    def __init__(self, hardware: Hardware) -> None:
        self.cache, self.hardware = load_settings().home / "outlines", hardware
        self._sams: dict[int, Any] = {}  # by size
        self.cache.mkdir(parents=True, exist_ok=True)

    def detect(self, name: str, picture: Pixels) -> Detections:
        """`name` identifies the picture's content."""

        def compute() -> dict[str, np.ndarray]:
            scale = SIZE / math.sqrt(picture.shape[0] * picture.shape[1])
            height, width = (32 * min(48, max(1, round(n * scale / 32))) for n in picture.shape[:2])
            found = self._run(self._detr, resize(picture, (height, width)))
            scores, kinds = found.logits[0].float().softmax(1)[:, :-1].max(1)
            centres, sides = found.pred_boxes[0].float().chunk(2, dim=1)
            boxes = torch.cat([centres - sides / 2, centres + sides / 2], dim=1).clamp(0, 1)
            kept = (values[scores > LEAST_SCORE].cpu().numpy() for values in (scores, kinds, boxes))
            return Detections(*kept)._asdict()

        return Detections(**self._cached(name, compute))

    def outline(self, name: str, picture: Pixels, window: Box, boxes: Floats, size: int) -> Floats:
        """For each box, `size` / 4 logits a side that span the window. Boxes are shares of it."""

        def compute() -> dict[str, np.ndarray]:
            prompts = size * torch.from_numpy(boxes)[None].to(self.hardware.device)
            crop = resize(picture[window.slices], (size, size))
            if size not in self._sams:
                self._sams[size] = self._load_sam(size)
            found = self._run(self._sams[size], crop, input_boxes=prompts, multimask_output=False)
            return {"logits": found.pred_masks[0, :, 0].half().cpu().numpy()}

        return self._cached(f"{name}-{size}", compute)["logits"].astype(np.float32)

    def _cached(self, name: str, compute: Callable[[], dict[str, np.ndarray]]) -> dict[str, Any]:
        path = self.cache / f"{name}.npz"
        if not path.exists():
            np.savez(buffer := io.BytesIO(), allow_pickle=False, **compute())
            write_atomically(path, buffer.getvalue())
        with np.load(path) as arrays:
            return dict(arrays)

    @torch.no_grad()
    def _run(self, network: Any, picture: Pixels, **prompts: Any) -> Any:
        pixels = standardise(to_tensor([picture]).to(self.hardware.device))
        with self.hardware.autocast():
            return network(pixel_values=pixels, **prompts)

    @cached_property
    def _detr(self) -> Any:
        network = self._load(quiet_transformers().DetrForObjectDetection, DETR)
        return network.to(memory_format=torch.channels_last)

    def _load_sam(self, size: int) -> Any:
        transformers = quiet_transformers()
        with fetching(SAM):
            config = transformers.Sam2Config.from_pretrained(SAM)
        config.prompt_encoder_config.image_size = size
        config.vision_config.backbone_config.image_size = [size, size]
        config.vision_config.backbone_feature_sizes = [[size // n] * 2 for n in (4, 8, 16)]
        return self._load(transformers.Sam2Model, SAM, config=config)

    def _load(self, kind: Any, repository: str, **options: Any) -> Any:
        with fetching(repository), torch.random.fork_rng(devices=[]):
            # By default it would also ask the Hub for compiled kernels.
            network = kind.from_pretrained(repository, use_kernels=False, **options)
        return network.eval().to(self.hardware.device)


def quiet_transformers() -> Any:
    """It is slow to import, and a run whose labels are all cached never needs it."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers
