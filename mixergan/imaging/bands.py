"""Large pictures are worked on in bands, which stay in the cache and spread over the cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import cv2

Part = TypeVar("Part")
Result = TypeVar("Result")

BAND_PIXELS = 2**17
MOST_THREADS = 8


def map_on_cores(
    work: Callable[[Part], Result],
    parts: Sequence[Part],
    least_each: int = 1,
    most: int = MOST_THREADS,
) -> Iterator[Result]:
    """Like `map`. A thread is worth starting only for `least_each` of the parts."""
    threads = min(cv2.getNumberOfCPUs(), most, len(parts) // least_each)
    if threads < 2:
        yield from map(work, parts)
    else:
        with ThreadPoolExecutor(threads) as pool:
            yield from pool.map(work, parts)


def map_bands(height: int, row_pixels: int, work: Callable[[slice], Result]) -> Iterator[Result]:
    """What `work` gives for each band of rows, from the top down."""
    rows = max(1, BAND_PIXELS // row_pixels)
    bands = [slice(top, min(top + rows, height)) for top in range(0, height, rows)]
    return map_on_cores(work, bands, least_each=4)


def for_each_band(height: int, row_pixels: int, work: Callable[[slice], None]) -> None:
    list(map_bands(height, row_pixels, work))
