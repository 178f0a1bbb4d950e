import statistics
import time
from collections.abc import Callable


def milliseconds(*calls: Callable[[], object], rounds: int = 9, repeat: int = 1) -> list[float]:
    """Each call's median time. They take turns, so that a busy moment affects them alike."""
    times: list[list[float]] = [[] for _ in calls]
    for call in calls:
        call()
    for _ in range(rounds):
        for call, record in zip(calls, times, strict=True):
            for _ in range(repeat):
                start = time.perf_counter()
                call()
                record.append(1000 * (time.perf_counter() - start))
    return [statistics.median(record) for record in times]


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: object) -> None:
    texts = [
        f"{cell:.{0 if cell >= 100 else 1}f}" if isinstance(cell, float) else cell for cell in cells
    ]
    print("|", " | ".join(map(str, texts)), "|", flush=True)
