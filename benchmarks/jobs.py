"""Batch jobs and folders, beside the HTTP path."""

import statistics
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from benchmarks.load import MODEL, crops, latencies, load, megabytes, plain_requests, server
from benchmarks.timing import header, row
from mixergan import Client
from tests.support import run


def fill(folder: Path, count: int) -> Path:
    folder.mkdir()
    for number, picture in enumerate(islice(cycle(crops()), count)):
        (folder / f"{number}.jpg").write_bytes(picture)
    return folder


def time_translate(*arguments: str | Path) -> float:
    """The seconds that `mixergan translate` takes, start-up included."""
    start = time.perf_counter()
    run("translate", *arguments).check_returncode()
    return time.perf_counter() - start


def main() -> None:
    with server() as ours, tempfile.TemporaryDirectory() as name:
        client, root = Client(ours.url), Path(name)
        folders = {count: fill(root / str(count), count) for count in (1_000, 10_000)}
        client.submit(MODEL, fill(root / "warm", 300)).wait()
        http = load(ours.url, plain_requests(), 8, 10).rate

        header("Pictures", "Upload and run (s)", "A second", "Of HTTP's", "Download (s)", "Peak MB")
        for count, folder in folders.items():
            start = time.perf_counter()
            job = client.submit(MODEL, folder).wait()
            seconds = time.perf_counter() - start
            assert len(job.download(root / "out")) == count
            rate, download = count / seconds, time.perf_counter() - start - seconds
            row(count, seconds, rate, f"{rate / http:.0%}", download, megabytes(ours, "VmHWM"))

        header("A lone request (ms)", "Median", "95th percentile")
        times = {"Idle": latencies(ours, 150, 0.03)}
        job = client.submit(MODEL, folders[10_000])
        times["During a job"] = latencies(ours, 150, 0.03)
        assert job.cancel().status == "cancelled"
        for label, values in times.items():
            row(label, statistics.median(values), statistics.quantiles(values, n=20)[-1])

        header("mixergan translate, 1,000 pictures", "Seconds")
        for label, flags in (("Here", []), ("Again", []), ("On a server", ["--server", ours.url])):
            out = root / f"out{len(flags)}"
            row(label, time_translate(MODEL, folders[1_000], "-o", out, *flags))
