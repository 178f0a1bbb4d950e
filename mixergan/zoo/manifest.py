"""`manifest.json`: what a bundle says about its model."""

import hashlib
import math
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, Field

FORMAT_VERSION = 6
LEAST_PSNR = 38
MOST_KID_CHANGE = 0.15

Side = Annotated[int, Field(gt=0, le=4096)]
Stage = Literal["finder", "painter", "detail"]
STAGES: tuple[Stage, ...] = get_args(Stage)


class Architecture(BaseModel, frozen=True):
    name: str
    options: dict[str, Any] = {}


class Network(BaseModel, frozen=True):
    """One ONNX file."""

    architecture: Architecture
    # Heights and widths. A painter may have a second, larger size, which it uses on large photos.
    working_shapes: Annotated[list[tuple[Side, Side]], Field(min_length=1)]
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    psnr: dict[str, float] = {}  # of each reduced precision against float32, in dB

    @property
    def precisions(self) -> set[str]:
        """The reduced precisions that the measurements allow."""
        return {name for name, psnr in self.psnr.items() if psnr >= LEAST_PSNR}


class FinderNetwork(Network, frozen=True):
    @property
    def precisions(self) -> set[str]:
        """No float16: CUDA takes seconds to prepare it for each shape, while requests wait."""
        return super().precisions - {"float16"}


class Manifest(Network, frozen=True):
    """Its own network is the painter, which is all that format 1 has."""

    format_version: int = FORMAT_VERSION
    kid_change: dict[str, float] = {}  # each reduced precision's KID x100, less that of float32
    finder: FinderNetwork | None = None  # with one, the painter takes a mask as its fourth channel
    detail: Network | None = None
    style: bool = False  # its strokes replace the photo's detail
    recipe: dict[str, Any] = {}
    scores: dict[str, float] = {}
    source: str | None = None  # the Hub commit that it was pulled from

    @property
    def networks(self) -> dict[Stage, Network]:
        stages = zip(STAGES, (self.finder, self, self.detail), strict=True)
        return {stage: network for stage, network in stages if network}

    @property
    def hides_a_pattern(self) -> bool:
        """Whether it paints over a pattern, such as stripes. Only then is `ghost` trained on."""
        return bool(self.recipe.get("loss_weights", {}).get("ghost"))

    def channels(self, stage: Stage) -> int:
        """Of that network's input."""
        return 4 if stage == "painter" and self.finder else 3

    @property
    def revision(self) -> str:
        """Changes when any network does."""
        digests = [network.sha256 for network in self.networks.values()]
        return hashlib.sha256("".join(digests).encode()).hexdigest() if digests[1:] else self.sha256

    @property
    def precisions(self) -> set[str]:
        """For a painter in int8, PSNR is not enough: its KID has to have been measured too."""
        changes = {"int8": math.inf} | self.kid_change
        return {name for name in super().precisions if abs(changes.get(name, 0)) <= MOST_KID_CHANGE}
