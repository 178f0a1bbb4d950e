"""What `GET /models` and `mixergan models` say about a model."""

from typing import Self

from pydantic import BaseModel

from mixergan.zoo.bundle import Bundle


class ModelInfo(BaseModel):
    name: str
    source: str
    revision: str | None = None
    architecture: str | None = None
    scores: dict[str, float] = {}
    loaded: bool = False
    device: str | None = None
    precision: str | None = None
    error: str | None = None

    def with_bundle(self, bundle: Bundle) -> Self:
        facts = {
            "revision": bundle.revision,
            "architecture": bundle.manifest.architecture.name,
            "scores": bundle.manifest.scores,
        }
        return self.model_copy(update=facts)
