"""Every error that the package raises on purpose. Each message names the cause and the remedy."""

from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:  # the command line imports this module before it needs pydantic
    from pydantic import BaseModel, ValidationError

Model = TypeVar("Model", bound="BaseModel")


class MixerGANError(Exception):
    pass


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


class DeviceError(MixerGANError):
    """The device that was asked for cannot run the model."""


class TrainingError(MixerGANError):
    """Training, export, import or scoring cannot go on."""


def explain(error: "ValidationError") -> str:
    """Pydantic's report, on one line."""
    return "; ".join(": ".join([*map(str, e["loc"]), e["msg"]]) for e in error.errors())


def validated(model: type[Model], **values: Any) -> Model:
    from pydantic import ValidationError

    try:
        return model(**values)
    except ValidationError as error:
        raise OptionError(explain(error)) from None
