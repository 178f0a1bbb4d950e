"""Masks, animations, the two clients, `--dataset` and S3, on small and large inputs."""

import asyncio
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from mixergan.app.buckets import open_bucket
from PIL import Image
from pytest import MonkeyPatch

from benchmarks.jobs import time_translate
from benchmarks.load import server
from benchmarks.photos import SUBJECT, WHOLE, photo
from benchmarks.timing import header, milliseconds, row
from mixergan import AsyncClient, Client, Translator
from tests.jobs.helpers import CREDENTIALS, s3_server
from tests.support import horse, opened, saved


def animation(size: tuple[int, int], format: str) -> bytes:
    first, *rest = (horse(size).rotate(angle) for angle in range(10))
    return saved(first, format, save_all=True, append_images=rest)


def by_request() -> None:
    cases = []
    for name, data in (("256 px", photo(0.07)), ("12 MP", photo(12))):
        mask = saved(
            Image.radial_gradient("L").point(lambda n: 255 * (n < 90)).resize(opened(data).size)
        )
        cases += [
            (f"{name}, plain", data, {}),
            (f"{name}, `result=mask`", data, {"result": "mask"}),
            (f"{name}, with a `mask`", data, {"mask": mask}),
        ]
    cases += [
        ("A GIF of ten 256 px frames", animation((256, 256), "GIF"), {}),
        ("A WebP of ten 1 MP frames", animation((1224, 816), "WEBP"), {}),
    ]
    header("Request", "Python (ms)", "Client (ms)", "AsyncClient (ms)")
    translator = Translator.load(SUBJECT)
    with server() as http, Client(http.url) as client, asyncio.Runner() as runner:
        waiting = AsyncClient(http.url)
        for name, data, options in cases:
            send = partial(waiting.translate_file, SUBJECT, data, **options)
            times = milliseconds(
                partial(translator.translate, data, **options),
                partial(client.translate_file, SUBJECT, data, **options),
                lambda send=send: runner.run(send()),
                rounds=3,
            )
            row(name, *times)
        runner.run(waiting.close())


def by_folder() -> None:
    """The command line. With `--dataset` it also copies each picture's file of labels."""
    header("Pictures", "A folder (s)", "With --dataset (s)", "With --dataset, S3 to S3 (s)")
    with (
        TemporaryDirectory() as root,
        s3_server(mkdtemp(dir=root)) as endpoint,
        MonkeyPatch.context() as patch,
    ):
        for variable, value in (CREDENTIALS | {"AWS_ENDPOINT_URL": endpoint}).items():
            patch.setenv(variable, value)
        bucket = open_bucket("s3://photos")
        for name, data, count in (("256 px", photo(0.07), 1000), ("12 MP", photo(12), 40)):
            folder = Path(mkdtemp(dir=root))
            for number in range(count):
                for file, content in ((f"{number}.jpg", data), (f"{number}.txt", b"0 1 1 9 9")):
                    (folder / file).write_bytes(content)
                    bucket.put(f"{count}/{file}", content)
            times = [
                time_translate(WHOLE, folder, "-o", mkdtemp(dir=root)),
                time_translate(WHOLE, folder, "-o", mkdtemp(dir=root), "--dataset"),
                time_translate(
                    WHOLE, f"s3://photos/{count}", "-o", f"s3://photos/out{count}", "--dataset"
                ),
            ]
            row(f"{count} of {name}", *times)


def main() -> None:
    by_request()
    by_folder()
