"""`manifest.json`: what a bundle says about its model."""

import math
from typing import Annotated, Any

from pydantic import BaseModel, Field

FORMAT_VERSION = 1
LEAST_PSNR = 38
MOST_KID_CHANGE = 0.15

Side = Annotated[int, Field(gt=0, le=4096)]


class Architecture(BaseModel, frozen=True):
    name: str
    options: dict[str, Any] = {}


class Manifest(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    architecture: Architecture
    working_shapes: Annotated[list[tuple[Side, Side]], Field(min_length=1)]  # height, width
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    recipe: dict[str, Any] = {}
    scores: dict[str, float] = {}
    psnr: dict[str, float] = {}  # of each reduced precision against float32, in dB
    kid_change: dict[str, float] = {}  # likewise: its KID x100 less that of float32
    source: str | None = None  # the Hub commit that it was pulled from

    @property
    def precisions(self) -> set[str]:
        """The reduced precisions that the measurements allow. For int8, PSNR is not enough."""
        changes = {"int8": math.inf} | self.kid_change
        return {
            name
            for name, psnr in self.psnr.items()
            if psnr >= LEAST_PSNR and abs(changes.get(name, 0)) <= MOST_KID_CHANGE
        }
