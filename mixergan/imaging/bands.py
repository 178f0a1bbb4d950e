"""Large pictures are worked on in bands, which stay in the cache and spread over the cores."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import cv2

Result = TypeVar("Result")

BAND_PIXELS = 2**17
MOST_THREADS = 8


def map_bands(height: int, row_pixels: int, work: Callable[[slice], Result]) -> Iterator[Result]:
    """What `work` gives for each band of rows, from the top down."""
    rows = max(1, BAND_PIXELS // row_pixels)
    bands = [slice(top, min(top + rows, height)) for top in range(0, height, rows)]
    threads = min(cv2.getNumberOfCPUs(), MOST_THREADS, len(bands) // 4)
    if threads < 2:
        yield from map(work, bands)
    else:
        with ThreadPoolExecutor(threads) as pool:
            yield from pool.map(work, bands)


def for_each_band(height: int, row_pixels: int, work: Callable[[slice], None]) -> None:
    list(map_bands(height, row_pixels, work))
