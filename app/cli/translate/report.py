"""What `mixergan translate` says at its end."""

from collections import Counter
from enum import Enum
from typing import NamedTuple


class Outcome(Enum):
    TRANSLATED = "translated"
    FAILED = "failed"
    COPIED = "copied"
    SKIPPED = "skipped as not pictures"
    EXCLUDED = "excluded"
    ALREADY_DONE = "already done"


class Done(NamedTuple):
    outcome: Outcome
    lacks_subject: bool = False


class Report:
    def __init__(self) -> None:
        self._counts, self._failures, self._unchanged = Counter[Outcome](), list[str](), list[str]()

    def add(self, file: object, done: Done) -> None:
        self._counts[done.outcome] += 1
        if done.lacks_subject:
            self._unchanged.append(f"{file}: no subject was found")

    def fail(self, file: object, cause: object) -> None:
        self._counts[Outcome.FAILED] += 1
        self._failures.append(f"{file}: {cause}")

    @property
    def is_success(self) -> bool:
        """Finding no picture at all is more likely a mistake than a success."""
        done = self._counts[Outcome.TRANSLATED] + self._counts[Outcome.ALREADY_DONE]
        return bool(done) and not self._counts[Outcome.FAILED]

    def __str__(self) -> str:
        always = Outcome.TRANSLATED, Outcome.FAILED
        shown = [outcome for outcome in Outcome if outcome in always or self._counts[outcome]]
        counts = ", ".join(f"{self._counts[outcome]} {outcome.value}" for outcome in shown)
        if self._unchanged:
            counts += f" ({len(self._unchanged)} with no subject)"
        return "\n".join([*self._unchanged, *self._failures, counts])
