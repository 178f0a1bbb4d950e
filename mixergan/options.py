"""The options of one translation, which are the same through HTTP, the command line and Python."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from mixergan.naming import Format


def format_name(name: Any) -> Any:
    return name.lower().replace("jpg", "jpeg") if isinstance(name, str) else name


def box_text(box: Any) -> str | None:
    """Python callers may give four numbers. Text is what a query, a form and a flag can hold."""
    if box is None:
        return None
    text = ",".join(map(str, box)) if isinstance(box, list | tuple) else str(box).replace(" ", "")
    if not re.fullmatch(r"[0-9]{1,9}(,[0-9]{1,9}){3}", text):
        raise ValueError("give LEFT,TOP,RIGHT,BOTTOM as four whole numbers of pixels, from 0")
    left, top, right, bottom = map(int, text.split(","))
    if right <= left or bottom <= top:
        raise ValueError("it is empty: RIGHT has to be beyond LEFT, and BOTTOM beyond TOP")
    return text


class Options(BaseModel, frozen=True, extra="forbid"):
    format: Annotated[Format | None, BeforeValidator(format_name)] = Field(
        None, description="By default the input's, or else JPEG, or PNG if it has transparency."
    )
    quality: int | None = Field(None, ge=1, le=100, description="For JPEG and WebP. Default 95.")
    strength: float = Field(1, ge=0, le=1, description="How much of the edit to apply.")
    max_side: int | None = Field(None, ge=1, description="Shrinks a picture with a longer side.")
    box: Annotated[str | None, BeforeValidator(box_text)] = Field(
        None,
        description="LEFT,TOP,RIGHT,BOTTOM in pixels of the upright picture: edits only there.",
    )
    result: Literal["picture", "mask"] = Field(
        "picture", description="With mask, a grey PNG that is white on the subject."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.result == "mask" and self.format not in (None, "png"):
            raise ValueError("a mask is always a PNG, so leave the format out")
        return self

    @property
    def corners(self) -> tuple[int, ...] | None:
        return tuple(map(int, self.box.split(","))) if self.box else None
