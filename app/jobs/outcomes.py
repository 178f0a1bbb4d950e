"""What has become of a chunk's pictures, until it is saved."""

import time
import uuid
from concurrent.futures import CancelledError, Future
from typing import Any

from mixergan.errors import BundleError, DeviceError, MixerGANError
from mixergan.options import Options
from mixergan.translator import Translation

from .packs import PACK_BYTES
from .progress import Progress
from .store import JobStore

MOST_TRIES = 2  # alone, after the crash that cast suspicion on its chunk
SAVE_SECONDS = 1  # how stale a job's counts can be, and how much work a crash can lose


class Unexplained(Exception):
    """A failure that may be the picture's, or the machine's."""


class Outcomes:
    def __init__(self, store: JobStore, progress: Progress, options: Options) -> None:
        self._store, self._progress, self._options = store, progress, options
        self._reset()

    def _reset(self) -> None:
        self._key = f"{self._progress.job.id}/results/{uuid.uuid4().hex}"
        self._outcomes: dict[int, dict[str, Any]] = {}
        self._content, self._since = bytearray(), time.monotonic()

    def add(self, item: Any, outcome: Future[Translation]) -> None:
        row: dict[str, Any] = dict.fromkeys(["error", "output", "output_start", "output_size"])
        try:
            result = outcome.result()
        except (BundleError, DeviceError, CancelledError):
            raise  # these say nothing about the picture
        except Exception as error:
            last_try = self._progress.crashed and item.tries + 1 >= MOST_TRIES
            if not (isinstance(error, MixerGANError) or last_try):
                raise Unexplained from error
            cause = str(error) if isinstance(error, MixerGANError) else repr(error)
            row |= {"error": cause.replace("\0", ""), "format": None}
        else:
            row |= {"output": self._key, "output_start": len(self._content)}
            row["output_size"] = len(result.data)
            row["format"] = result.format if result.converted else self._options.format
            self._content += result.data
        self._outcomes[item.position] = row

    @property
    def due(self) -> bool:
        return len(self._content) >= PACK_BYTES or time.monotonic() > self._since + SAVE_SECONDS

    def save(self) -> bool:
        """The files first, then the rows that point to them. Says whether to go on."""
        if self._content:
            self._store.storage.put(self._key, bytes(self._content))
        going = self._progress.record(self._outcomes)
        self._reset()
        return going
