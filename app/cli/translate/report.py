"""What `mixergan translate` says at its end."""

from collections import Counter
from enum import Enum


class Outcome(Enum):
    TRANSLATED = "translated"
    FAILED = "failed"
    COPIED = "copied"
    SKIPPED = "skipped as not pictures"
    EXCLUDED = "excluded"
    ALREADY_DONE = "already done"


class Report:
    def __init__(self) -> None:
        self._counts, self._lines = Counter[Outcome](), list[str]()

    def count(self, outcome: Outcome) -> None:
        self._counts[outcome] += 1

    def fail(self, file: object, cause: object) -> None:
        self.count(Outcome.FAILED)
        self._lines.append(f"{file}: {cause}")

    @property
    def is_success(self) -> bool:
        """Finding no picture at all is more likely a mistake than a success."""
        done = self._counts[Outcome.TRANSLATED] + self._counts[Outcome.ALREADY_DONE]
        return bool(done) and not self._counts[Outcome.FAILED]

    def __str__(self) -> str:
        always = Outcome.TRANSLATED, Outcome.FAILED
        shown = [outcome for outcome in Outcome if outcome in always or self._counts[outcome]]
        counts = ", ".join(f"{self._counts[outcome]} {outcome.value}" for outcome in shown)
        return "\n".join([*self._lines, counts])
