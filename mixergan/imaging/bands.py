"""Large pictures are worked on in bands, which stay in the cache and spread over the cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import cv2

BAND_PIXELS = 2**17
MOST_THREADS = 8


def for_each_band(height: int, row_pixels: int, work: Callable[[slice], None]) -> None:
    rows = max(1, BAND_PIXELS // row_pixels)
    bands = [slice(top, min(top + rows, height)) for top in range(0, height, rows)]
    threads = min(cv2.getNumberOfCPUs(), MOST_THREADS, len(bands) // 4)
    if threads < 2:
        for band in bands:
            work(band)
    else:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(work, bands))
