"""The address of a bundle on the Hugging Face Hub."""

import re
from dataclasses import dataclass

from mixergan.errors import OptionError

SCHEME = "hf://"

PATTERN = re.compile(r"(?:hf://)?(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w./-]*))?", re.ASCII)


@dataclass(frozen=True)
class Reference:
    repository: str
    revision: str = "main"

    @classmethod
    def parse(cls, text: str) -> "Reference":
        if not (match := PATTERN.fullmatch(text)) or ".." in text:
            raise OptionError(f"{text!r} is not a Hub repository. Write owner/repo[@revision].")
        return cls(match[1], match[2] or "main")

    @property
    def name(self) -> str:
        return self.repository.partition("/")[2]

    def __str__(self) -> str:
        return f"{SCHEME}{self.repository}@{self.revision}"
