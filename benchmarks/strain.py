"""A server under overload, and its memory over many requests."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.load import crops, load, megabytes, plain_requests, request, server
from benchmarks.timing import header, row
from mixergan.settings import Settings
from mixergan.zoo.registry import Registry

SIZES = [
    (256, 256),
    (320, 240),
    (240, 320),
    (200, 133),
    (120, 180),
    (384, 216),
    (144, 256),
    (90, 90),
]
LARGE = [(1024, 768), (1080, 1920), (2000, 500)]
MINUTES = 1


def overload() -> None:
    header(
        "Clients", "Pictures a second", "Statuses", "Broken connections", "Slowest /healthz (ms)"
    )
    with server() as client, ThreadPoolExecutor(1) as pool:
        load(client.url, plain_requests(), 8, 2)
        for clients in (8, 80, 400, 10 * Settings().max_queue):
            time.sleep(1)
            flood, checks = pool.submit(load, client.url, plain_requests(), clients, 8), []
            while not flood.done():
                checks.append(client.get("/healthz").raise_for_status().elapsed.total_seconds())
                time.sleep(0.25)
            result = flood.result()
            row(clients, result.rate, dict(result.statuses), result.broken, 1000 * max(checks))


def endurance() -> None:
    """Every model at every size, with one large picture for each 40 small ones."""
    models = Registry(Settings()).names()
    pictures = [p for size in SIZES for p in crops(size, 15)] + [
        crops(size, 1)[0] for size in LARGE
    ]
    requests = [request(f"/translate/{model}", content=p) for model in models for p in pictures]
    random.Random(0).shuffle(requests)
    header("Mixed requests", "Memory (MB)", "Pictures a second")
    with server(MIXERGAN_PRELOAD=",".join(models)) as client:
        row(done := 0, megabytes(client), "")
        for _ in range(2 * MINUTES):
            result = load(client.url, requests, 8, 30)
            assert result.statuses.keys() == {200}
            row(done := done + result.statuses[200], megabytes(client), result.rate)


def main() -> None:
    overload()
    endurance()
