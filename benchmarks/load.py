"""Load on a server, from `wrk`, and the pictures that it is made of."""

import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import httpx2
import numpy as np
from PIL import Image

from tests.support import HORSE, saved, serving

MODEL = "horse2zebra"
ROUTE = f"/translate/{MODEL}"


class Load(NamedTuple):
    seconds: float
    statuses: Counter[int]
    broken: int  # connections that failed or timed out

    @property
    def rate(self) -> float:
        return self.statuses[200] / self.seconds


@cache
def crops(size: tuple[int, int] = (256, 256), count: int = 32) -> list[bytes]:
    """Different JPEGs, cut from the sample."""
    photo, random = Image.open(HORSE), np.random.default_rng(0)
    corners = random.integers((524, 164), size=(count, 2)).tolist()
    boxes = [(x, y, x + 500, y + 500) for x, y in corners]
    return [saved(photo.crop(box).resize(size), "JPEG", quality=90) for box in boxes]


def request(path: str, **body: Any) -> bytes:
    built = httpx2.Request("POST", f"http://localhost{path}", **body)
    headers = "".join(f"{name}: {value}\r\n" for name, value in built.headers.items())
    return f"POST {path} HTTP/1.1\r\n{headers}\r\n".encode() + built.read()


def plain_requests() -> list[bytes]:
    return [request(ROUTE, content=picture) for picture in crops()]


def load(url: str, requests: list[bytes], clients: int, seconds: int, threads: int = 1) -> Load:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / str(number) for number in range(len(requests))]
        for file, content in zip(files, requests, strict=True):
            file.write_bytes(content)
        command = ["wrk", f"-t{threads}", f"-c{clients}", f"-d{seconds}", "--timeout=60"]
        command += ["-s", Path(__file__).with_suffix(".lua"), url, "--", *files]
        lines = [line.split() for line in subprocess.check_output(command, text=True).splitlines()]
    statuses = Counter[int]()
    for _, status, count in (words for words in lines if words[0] == "status"):
        statuses[int(status)] += int(count)
    ((_, duration, broken),) = (words for words in lines if words[0] == "result")
    return Load(float(duration), statuses, int(broken))


@contextmanager
def server(**options: Any) -> Iterator[httpx2.Client]:
    """One of ours, with a home of its own and its log, as in service, going to a file."""
    with (
        tempfile.TemporaryDirectory() as home,
        tempfile.TemporaryFile() as log,
        serving(log=log, MIXERGAN_HOME=home, **options) as client,
    ):
        yield client


def megabytes(client: httpx2.Client, measure: str = "VmRSS") -> float:
    """The server's resident memory; with VmHWM, its peak."""
    status = Path(f"/proc/{client.process.pid}/status").read_text()
    return int(status.partition(f"{measure}:")[2].split()[0]) / 1024


def latencies(client: httpx2.Client, count: int, pause: float = 0) -> list[float]:
    """Those of lone requests, in milliseconds, from a client with little cost of its own."""
    connection, times = HTTPConnection(client.base_url.host, client.base_url.port), []
    for picture in islice(cycle(crops()), count):
        start = time.perf_counter()
        connection.request("POST", ROUTE, picture)
        (answer := connection.getresponse()).read()
        times.append(1000 * (time.perf_counter() - start))
        assert answer.status == 200
        time.sleep(pause)
    connection.close()
    return times
