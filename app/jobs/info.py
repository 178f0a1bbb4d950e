"""What a job is asked to do, and what the API says about it."""

from datetime import datetime
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from mixergan.options import Options

Status = Literal["queued", "running", "completed", "cancelled", "failed"]


class JobSpec(Options, frozen=True):
    model: str = Field(description="NAME, or NAME@REVISION.", examples=["horse2zebra"])
    open: bool = Field(False, description="Whether the job takes more files until it is closed.")
    webhook: str | None = Field(
        None, max_length=2000, description="An address that gets a signed POST when the job ends."
    )

    @property
    def options(self) -> dict[str, object]:
        return self.model_dump(include=set(Options.model_fields))

    @property
    def identity(self) -> dict[str, object]:
        """The fields that a repeated Idempotency-Key has to match.

        Their hash is stored with old jobs, so a newer option counts only when it is given.
        """
        always = {"format", "quality", "strength", "max_side", "model", "open"}
        return self.model_dump(include=always | self.model_fields_set)


class Failure(BaseModel):
    name: str
    cause: str


class JobSummary(BaseModel):
    id: str
    model: str
    revision: str
    options: Options
    status: Status
    open: bool
    total: int
    succeeded: int
    failed: int
    skipped: int = Field(description="Files that are not pictures. They are not part of `total`.")
    without_subject: int = Field(
        description="Of those that succeeded, how many came back unchanged."
    )
    created: datetime
    finished: datetime | None
    error: str | None = Field(description="Why the job has failed, or is held up.")


class JobInfo(JobSummary):
    failures: list[Failure] = Field(description="One page of the pictures that failed.")
    no_subject: list[str] = Field(
        description="One page of the pictures in which no subject was found."
    )


class Totals(NamedTuple):
    """Counts over all the stored jobs that have one model and status."""

    model: str
    status: Status
    jobs: int
    pictures: dict[str, int]  # by outcome
