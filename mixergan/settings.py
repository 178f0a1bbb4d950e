"""Every setting. Each is read from a `MIXERGAN_*` environment variable."""

import os
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import loky
import platformdirs
from pydantic import BeforeValidator, Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from mixergan.errors import OptionError
from mixergan.limits import Limits
from mixergan.setting_types import (
    CommaList,
    HostNames,
    Hosts,
    Keys,
    ListeningAddress,
    NamedKeys,
    Origins,
    Port,
    WebhookSecret,
    is_service_link,
)

Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "int8", "bfloat16", "float16", "float32"]

JPEG_BYTES_A_MEGAPIXEL = 7e6  # the memory that translating a large JPEG takes
GPU_MEGABYTES = 4096


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MIXERGAN_", env_ignore_empty=True, frozen=True)

    home: Annotated[Path, BeforeValidator(lambda path: Path(path).expanduser())] = Field(
        default_factory=lambda: platformdirs.user_data_path("mixergan", appauthor=False)
    )
    host: ListeningAddress = "127.0.0.1"
    port: Port = 8000
    device: Device = "auto"
    precision: Precision = "auto"
    gpu_megabytes: float = Field(GPU_MEGABYTES, gt=0)
    workers: int = Field(1, gt=0)
    threads: int | None = Field(None, gt=0)
    max_queue: int = Field(128, gt=0)
    max_megabytes: float = Field(Limits.megabytes, gt=0)
    max_megapixels: float = Field(Limits.megapixels, gt=0, allow_inf_nan=False)
    working_megabytes: float = Field(Limits.working_megabytes, gt=0)
    megapixels_in_flight: float | None = Field(None, gt=0)
    megabytes_in_flight: float = Field(256, gt=0)
    models: CommaList = []
    preload: CommaList = ["horse2zebra"]
    max_loaded_models: int = Field(12, gt=0)

    api_keys: Keys = Field([], repr=False)
    named_keys: NamedKeys = Field({}, repr=False)
    allow_anonymous: bool = False
    allowed_hosts: HostNames = []
    cors_origins: Origins = []
    upload_timeout: float = Field(30, gt=0, allow_inf_nan=False)
    log_format: Literal["auto", "json", "text"] = "auto"

    database_url: str | None = Field(None, pattern="^postgres(ql)?://", repr=False)
    storage_url: str | None = Field(None, pattern="^s3://[^/]+")
    run_jobs: bool = True
    worker_timeout: float = Field(10, gt=0, allow_inf_nan=False)
    job_retention_days: float | None = Field(None, gt=0, allow_inf_nan=False)
    max_job_files: int = Field(1_000_000, gt=0)
    max_upload_gigabytes: float = Field(16, gt=0, allow_inf_nan=False)
    webhook_hosts: Hosts = []
    webhook_secret: WebhookSecret = Field("", repr=False)

    @model_validator(mode="after")
    def check_webhooks_can_be_signed(self) -> Self:
        if self.webhook_hosts and not self.webhook_secret:
            raise ValueError("MIXERGAN_WEBHOOK_HOSTS needs MIXERGAN_WEBHOOK_SECRET to be set too")
        return self

    @property
    def cores(self) -> int:
        """The cores that one process may use, given a container's quota and the CPU affinity."""
        return self.threads or max(1, loky.cpu_count() // self.workers)

    @property
    def working_bytes(self) -> float:
        """The memory that the pictures being worked on share."""
        if self.megapixels_in_flight:
            return self.megapixels_in_flight * JPEG_BYTES_A_MEGAPIXEL
        return self.working_megabytes * 2**20

    @property
    def limits(self) -> Limits:
        return Limits(self.max_megabytes, self.max_megapixels, self.working_megabytes)


def check_spelling() -> None:
    """Refuses a misspelt variable. Ignoring it would silently drop a limit or a key."""
    known = [f"MIXERGAN_{name.upper()}" for name in [*Settings.model_fields, "api_key"]]
    for name, value in os.environ.items():
        if (
            name.startswith("MIXERGAN_")
            and name.upper() not in known
            and not is_service_link(value)
        ):
            for meant in get_close_matches(name, known, n=1, cutoff=0.9):
                raise OptionError(f"There is no setting {name}. Did you mean {meant}?")


def load_settings(**flags: Any) -> Settings:
    """The environment's settings, overridden by each flag that is not None."""
    given = {name: flag for name, flag in flags.items() if flag is not None}
    try:
        return Settings(**given)
    except ValidationError as error:
        faults = []
        for fault in error.errors():  # never with the value, which may be a secret
            names = (str(x) if x in given else f"MIXERGAN_{x}".upper() for x in fault["loc"][:1])
            faults.append(": ".join([*names, fault["msg"].removeprefix("Value error, ")]))
        raise OptionError("; ".join(faults)) from None
