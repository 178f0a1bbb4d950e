"""A server under overload, and its memory over many requests."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.load import crops, load, megabytes, plain_requests, request, server
from benchmarks.open_loop import open_loop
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
    header("Load", "Pictures a second", "Statuses", "Broken connections", "Slowest /healthz (ms)")
    with server() as client, ThreadPoolExecutor(1) as pool:
        target = client.url, plain_requests()
        capacity = [load(*target, 8, 3) for _ in range(2)][-1].rate
        floods = {
            f"{clients} clients": partial(load, *target, clients)
            for clients in (8, 80, 400, 10 * Settings().max_queue)
        }
        floods["Ten times its capacity"] = partial(open_loop, *target, 10 * capacity)
        for name, send in floods.items():
            time.sleep(2)
            flood, checks = pool.submit(send, 8), []
            while not flood.done():
                checks.append(client.get("/healthz").raise_for_status().elapsed.total_seconds())
                time.sleep(0.25)
            result = flood.result()
            row(name, result.rate, dict(result.statuses), result.broken, 1000 * max(checks))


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
