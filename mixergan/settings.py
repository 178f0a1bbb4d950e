"""Every setting. Each is read from a `MIXERGAN_*` environment variable."""

from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
from pydantic import BeforeValidator, Field
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from mixergan.errors import validated
from mixergan.imaging import Limits

Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "float32"]


def split_commas(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


CommaList = Annotated[list[str], NoDecode, BeforeValidator(split_commas)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MIXERGAN_", env_ignore_empty=True, frozen=True)

    home: Annotated[Path, BeforeValidator(lambda path: Path(path).expanduser())] = Field(
        default_factory=lambda: platformdirs.user_data_path("mixergan", appauthor=False)
    )
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    device: Device = "auto"
    precision: Precision = "auto"
    max_megabytes: float = Field(64, gt=0)
    max_megapixels: float = Field(100, gt=0, allow_inf_nan=False)
    megapixels_in_flight: float = Field(100, gt=0)
    megabytes_in_flight: float = Field(512, gt=0)
    models: CommaList = []
    preload: CommaList = ["horse2zebra"]
    max_loaded_models: int = Field(8, gt=0)

    @property
    def limits(self) -> Limits:
        return Limits(self.max_megabytes, self.max_megapixels)


def load_settings(**flags: Any) -> Settings:
    """The environment's settings, overridden by each flag that is not None."""
    return validated(Settings, **{name: flag for name, flag in flags.items() if flag is not None})
