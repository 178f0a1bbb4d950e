"""`mixergan translate --dataset`, `--exclude` and `s3://`, and their guide."""

import re
import signal
import subprocess
from pathlib import PurePath

import numpy as np
import pytest
from mixergan.app.buckets import open_bucket
from mixergan.app.cli.translate.plan import matches
from mixergan.app.cli.translate.s3 import PIECE_BYTES, bucket_at
from PIL import Image

from mixergan.imaging import read
from tests.jobs.conftest import bucket  # noqa: F401
from tests.jobs.helpers import CREDENTIALS, SLOW, photos
from tests.support import (
    MIXERGAN,
    ROOT,
    difference,
    free_port,
    horse,
    needs,
    opened,
    patched,
    running,
    saved,
    serving,
    wait_until,
)
from tests.test_cli import listing, translate

PICTURE = horse((96, 64))
KINDS = {"jpg": "JPEG", "png": "PNG", "webp": "WEBP", "tif": "TIFF", "avif": "AVIF"}
OTHER_KINDS = {"bmp": "BMP", "gif": "GIF", "heic": "HEIF"}


def turned(kind, orientation):
    (exif := Image.Exif())[0x0112] = orientation
    return saved(PICTURE, kind, exif=exif)


PICTURES = {f"images/7.{suffix}": saved(PICTURE, kind) for suffix, kind in OTHER_KINDS.items()}
PICTURES |= {f"images/7.{suffix}": turned(kind, 6) for suffix, kind in KINDS.items()}
PICTURES |= {
    "images/été #1 [50%].JPG": turned("JPEG", 7),
    "images/misnamed.jpg": saved(PICTURE),
}
OTHERS = {
    "masks/deep/7.png": saved(PICTURE.convert("P")),
    "labels/7.txt": b"0 0.5 0.5 0.2 0.2\n",
    "labels/none.txt": b"",
    "images/._7.jpg": b"macOS",
    "classes.txt": b"horse\n",
    "_SUCCESS": b"",
}


def contents(folder):
    return {name: (folder / name).read_bytes() for name in listing(folder)}


@pytest.fixture
def stable(tmp_path, monkeypatch, home):
    monkeypatch.chdir(tmp_path)
    for name, data in (PICTURES | OTHERS).items():
        (path := tmp_path / "stable" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return tmp_path / "stable"


@pytest.fixture
def s3(bucket, monkeypatch):  # noqa: F811
    for name, value in (CREDENTIALS | {"AWS_ENDPOINT_URL": bucket}).items():
        monkeypatch.setenv(name, value)
    bucket_at.cache_clear()
    return open_bucket("s3://photos")


def assert_is_mirror(files):
    assert files.keys() == (PICTURES | OTHERS).keys() and files.items() >= OTHERS.items()
    for name, data in PICTURES.items():
        before, after = opened(data), opened(files[name])
        assert (after.format, after.size) == (before.format, before.size), name
        assert after.getexif().get(0x0112, 1) == before.getexif().get(0x0112, 1), name
        assert files[name] != data or after.format == "JPEG"  # one with no horse keeps its data


def test_a_mirror_keeps_names_formats_and_where_each_pixel_is_stored(stable, tmp_path, translator):
    (stable / "empty").mkdir()
    assert translate("stable", "-o", "out", "--dataset", "--exclude", "masks") == 0
    assert_is_mirror(files := contents(tmp_path / "out"))
    assert (tmp_path / "out/empty").is_dir()
    for name, data in PICTURES.items():
        assert difference(read(files[name]).pixels, translator(data)).mean() < 4, name


def test_a_server_makes_the_same_mirror(stable, tmp_path):
    Image.new("L", PICTURE.size[::-1]).save("nothing.png")
    with serving() as client:
        for flags in (["--exclude", "masks"], ["--exclude", "*.[a-z]*", "--mask", "nothing.png"]):
            for out, where in (("local", []), ("remote", ["--server", client.url])):
                assert translate("stable", "-o", out, "--dataset", *flags, *where) == 0
            assert contents(tmp_path / "remote") == contents(tmp_path / "local")


def test_a_second_run_does_what_has_changed(stable, tmp_path, capsys):
    def summary(*flags):
        translate("stable", "-o", "out", *flags, "--exclude", "*.heic", "--exclude", "*.avif")
        return capsys.readouterr().err.splitlines()[-1].partition(" (")[0]

    assert summary("--dataset") == "9 translated, 0 failed, 7 copied"
    (stable / "classes.txt").write_text("horse\npony\n")
    (stable / "images/cut.jpg").write_bytes(PICTURES["images/7.jpg"][:-300])
    excluding = "--dataset", "--exclude", "masks"
    assert summary(*excluding) == "0 translated, 1 failed, 2 copied, 14 already done"
    assert contents(tmp_path / "out")["masks/deep/7.png"] == OTHERS["masks/deep/7.png"]
    assert summary("--dataset") == "1 translated, 1 failed, 15 already done"


def test_without_dataset_excluded_files_are_left_out(stable, tmp_path, capsys, caplog):
    assert translate("stable", "-o", "out", "--exclude", "images", "--exclude", "stable/masks") == 0
    assert "4 skipped as not pictures, 11 excluded" in capsys.readouterr().err
    assert listing(tmp_path / "out") == {"masks/deep/7.png"}
    assert "stable/masks matches nothing" in caplog.text


def test_globs():
    name = PurePath("train/masks/a/7_mask.png")
    matching = ["train", "./train/masks/", "train/masks/*", "*/masks", "**/masks/**", "*_mask.png"]
    matching += ["**/train/**/masks/**/*.png"]
    assert all(matches(glob, name) for glob in matching)
    assert not any(matches(glob, name) for glob in ["masks/*", "train/mask", "*.jpg", "."])


@needs("weed")
def test_the_guide_works(stable, s3, tmp_path):
    guide = (ROOT / "docs" / "datasets.md").read_text()
    for code in re.findall(r"^```sh\n(.*?)^```", guide, re.MULTILINE | re.DOTALL):
        define = f'mixergan() {{ {" ".join(MIXERGAN)} "$@"; }}\n'
        subprocess.run(["bash", "-euc", define + code], check=True)
    assert_is_mirror(contents(tmp_path / "zebras"))
    assert_is_mirror(contents(tmp_path / "winter"))
    for name, data in contents(tmp_path / "zebras").items():
        assert s3.get(f"zebras/{name}").bytes() == data
    assert not (tmp_path / "s3:").exists()


@needs("weed")
def test_a_killed_run_between_buckets_goes_on_and_loses_nothing(s3, home, tmp_path, capsys):
    video = np.random.default_rng(0).bytes(PIECE_BYTES + 5)  # it is copied in two parts
    files = photos(60) | {"video.mp4": video}
    for name, data in files.items():
        s3.put(f"in/{name}", data)
    s3.put("in-other/1.jpg", files["0/1.jpg"])
    s3.put("out/1/59.jpg", b"mine")
    arguments = "s3://photos/in/", "-o", "s3://photos/out", "--dataset"

    def results():
        return {entry["path"].removeprefix("out/") for entry in s3.list("out").collect()}

    command = [*patched(SLOW), "translate", "horse2zebra", *arguments]
    with running(command, {"MIXERGAN_THREADS": 1}) as process:
        wait_until(lambda: len(results()) > 12)
        process.send_signal(signal.SIGKILL)
    assert translate(*arguments) == 1
    report = capsys.readouterr().err
    assert "out/1/59.jpg is in the way" in report and s3.get("out/1/59.jpg").bytes() == b"mine"
    assert 0 < int(re.search(r"1 failed.* (\d+) already done", report)[1]) < 59
    assert results() == files.keys() and s3.get("out/video.mp4").bytes() == video

    s3.put("in/0/0.jpg", saved(PICTURE, "JPEG"))
    assert translate(*arguments, "--overwrite") == 0
    assert "2 translated, 0 failed, 59 already done" in capsys.readouterr().err
    assert translate("s3://photos/in/0/0.jpg", "-o", "s3://photos/one.png") == 0
    assert opened(bytes(s3.get("one.png").bytes())).size == PICTURE.size
    for wrong, words in (("s3://photos/i", "does not exist"), ("s3://photos/in", "overwrite")):
        assert translate(wrong, "-o", "s3://photos/in") == 1 and words in capsys.readouterr().err


def test_a_bucket_that_cannot_be_reached_stops_the_run(stable, monkeypatch, capsys):
    endpoint = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}"}
    for name, value in (CREDENTIALS | endpoint).items():
        monkeypatch.setenv(name, value)
    bucket_at.cache_clear()
    assert translate("stable", "-o", "s3://photos/out") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "s3://photos/out cannot be reached" in line
