"""The options of one translation, which are the same through HTTP, the command line and Python."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from mixergan.naming import Format


def format_name(name: Any) -> Any:
    return name.lower().replace("jpg", "jpeg") if isinstance(name, str) else name


class Options(BaseModel, frozen=True, extra="forbid"):
    format: Annotated[Format | None, BeforeValidator(format_name)] = Field(
        None, description="By default the input's, or else JPEG, or PNG if it has transparency."
    )
    quality: int | None = Field(None, ge=1, le=100, description="For JPEG and WebP. Default 95.")
    strength: float = Field(1, ge=0, le=1, description="How much of the edit to apply.")
    max_side: int | None = Field(None, ge=1, description="Shrinks a picture with a longer side.")
