"""Which workers are alive. Each is judged by the judge's own clock, so clocks need not agree."""

import time
from contextlib import suppress

from mixergan.errors import StorageError

from .database import Database
from .tables import workers


class Heartbeat:
    def __init__(self, database: Database, worker: str, timeout: float) -> None:
        self._begin, self.worker, self._timeout = database.begin, worker, timeout
        self._seen: dict[tuple[str, int], float] = {}  # when each worker's count was first read

    def beat(self) -> None:
        with self._begin() as connection:
            mine = workers.update().where(workers.c.id == self.worker)
            if not connection.execute(mine.values(beats=workers.c.beats + 1)).rowcount:
                connection.execute(workers.insert().values(id=self.worker, beats=0))

    def resign(self) -> None:
        with suppress(StorageError), self._begin() as connection:
            connection.execute(workers.delete().where(workers.c.id == self.worker))

    def living(self) -> set[str]:
        """Strikes off those whose count has stood still for the timeout."""
        now, seen, self._seen = time.monotonic(), self._seen, {}  # an outage restarts the wait
        with self._begin() as connection:
            counts = [(row.id, row.beats) for row in connection.execute(workers.select())]
            seen = {count: seen.get(count, now) for count in counts}
            dead = {name for (name, _), since in seen.items() if now - since > self._timeout}
            if dead := dead - {self.worker}:
                connection.execute(workers.delete().where(workers.c.id.in_(dead)))
        self._seen = seen
        return {name for name, _ in counts} - dead | {self.worker}
