"""Which workers are alive. Each counts up in the database, so that clocks need not agree."""

import math
import time
import uuid

from ..store.database import Database
from ..store.tables import workers


class Heartbeat:
    def __init__(self, database: Database, timeout: float) -> None:
        self._begin, self.worker, self._timeout = database.begin, uuid.uuid4().hex, timeout
        self._seen: dict[tuple[str, int], float] = {}  # when each worker's count was first read
        self._last_beat = -math.inf

    def beat(self) -> None:
        with self._begin() as connection:
            mine = workers.update().where(workers.c.id == self.worker)
            if not connection.execute(mine.values(beats=workers.c.beats + 1)).rowcount:
                connection.execute(workers.insert().values(id=self.worker, beats=0))
        self._last_beat = time.monotonic()

    def is_recent(self) -> bool:
        """Whether the other workers take this one to be alive."""
        return time.monotonic() - self._last_beat < self._timeout

    def live_workers(self) -> set[str]:
        """Deletes the workers whose count has not moved for the timeout, and returns the rest."""
        now, seen, self._seen = time.monotonic(), self._seen, {}  # an outage restarts the wait
        with self._begin() as connection:
            counts = [(row.id, row.beats) for row in connection.execute(workers.select())]
            seen = {count: seen.get(count, now) for count in counts}
            dead = {name for (name, _), since in seen.items() if now - since > self._timeout}
            if dead := dead - {self.worker}:
                connection.execute(workers.delete().where(workers.c.id.in_(dead)))
        self._seen = seen
        return {name for name, _ in counts} - dead | {self.worker}
