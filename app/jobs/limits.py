"""How large a job and its uploads may be."""

from dataclasses import dataclass

from mixergan.errors import JobTooLarge
from mixergan.settings import Settings


@dataclass(frozen=True)
class JobLimits:
    files: int
    gigabytes: float

    def check_files(self, count: int) -> None:
        if count > self.files:
            raise JobTooLarge(
                f"A job holds at most {self.files} files. Split it, or raise "
                "MIXERGAN_MAX_JOB_FILES."
            )

    def check_bytes(self, count: int) -> None:
        if count > self.gigabytes * 2**30:
            raise JobTooLarge(
                f"An upload is at most {self.gigabytes:g} GB, packed or unpacked. Send several to "
                "a job made with open=true, or raise MIXERGAN_MAX_UPLOAD_GIGABYTES."
            )

    @classmethod
    def of(cls, settings: Settings) -> "JobLimits":
        return cls(settings.max_job_files, settings.max_upload_gigabytes)
