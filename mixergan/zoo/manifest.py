"""`manifest.json`: what a bundle says about its model."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

FORMAT_VERSION = 1
LEAST_PSNR = 38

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
    source: str | None = None  # the Hub commit that it was pulled from

    def allows(self, precision: str) -> bool:
        return self.psnr.get(precision, 0) >= LEAST_PSNR
