"""Every error that the package raises on purpose. Each message names the cause and the remedy."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

if TYPE_CHECKING:  # the client imports this module, and has no need of pydantic
    from pydantic import BaseModel

Model = TypeVar("Model", bound="BaseModel")


class MixerGANError(Exception):
    """`status` and `request_id` are set when the client raises it for a server's answer."""

    status: int | None = None
    request_id: str | None = None  # finds the request in the server's log


class ImageError(MixerGANError):
    """The input is empty, cut off or damaged."""


class UnsupportedImage(ImageError):
    """The input is not a picture in a format that we read."""


class ImageTooLarge(ImageError):
    """The input is past a limit."""


class OptionError(MixerGANError):
    """An option or setting has a value that cannot be used."""


class ModelNotFound(MixerGANError):
    pass


class BundleError(MixerGANError):
    """A model's folder is incomplete, damaged or from a newer release."""


class HubError(MixerGANError):
    """The Hub could not be reached, or refused."""


class Busy(MixerGANError):
    """The server has no room for the request at the moment."""


class Unauthorized(MixerGANError):
    """The API key is missing or wrong."""


class JobNotFound(MixerGANError):
    pass


class JobTooLarge(MixerGANError):
    """An upload is past a limit on its size or on the job's count of files."""


class JobConflict(MixerGANError):
    """The job is not in a state that allows this."""


class JobFailed(MixerGANError):
    """The job as a whole cannot be run."""


class StorageError(MixerGANError):
    """The jobs' files or database cannot be reached."""


class StorageFull(StorageError):
    pass


class DataLost(MixerGANError):
    """A file that a job had stored is missing or damaged."""


class ServerError(MixerGANError):
    """The server cannot be reached, or failed."""


class DeviceError(MixerGANError):
    """The device that was asked for cannot run the model."""


class TrainingError(MixerGANError):
    """Training, export, import or scoring cannot go on."""


def check_format_version(what: str, version: int, newest: int, error: type[MixerGANError]) -> None:
    """Refuses what a later release has stored."""
    if version > newest:
        raise error(
            f"{what} has format version {version}, and this release reads up to {newest}. "
            "Upgrade MixerGAN."
        )


class ValidationReport(Protocol):
    """Pydantic's ValidationError, or FastAPI's RequestValidationError."""

    def errors(self) -> Sequence[Any]: ...


def explain(error: ValidationReport) -> str:
    """Pydantic's report, on one line."""
    return "; ".join(": ".join([*map(str, e["loc"]), e["msg"]]) for e in error.errors())


def validated(model: type[Model], /, **values: Any) -> Model:
    """Builds the pydantic model, or raises an OptionError that names the bad values."""
    from pydantic import ValidationError

    try:
        return model(**values)
    except ValidationError as error:
        raise OptionError(explain(error)) from None
