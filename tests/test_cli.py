import hashlib
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from mixergan.app.cli import main
from PIL import Image

from mixergan.files import walk
from tests.support import HORSE, copy_bundle, difference, free_port, horse, run, serving


def translate(*arguments):
    return main(["translate", "horse2zebra", *map(str, arguments)])


def listing(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def test_the_suffix_of_one_output_sets_its_format(tmp_path, translator):
    options = ["--strength", 0.5, "--max-side", 200, "--quality", 40]
    assert translate(HORSE, "-o", tmp_path / "zebra.webp", *options) == 0
    expected = translator.translate(HORSE, format="webp", strength=0.5, max_side=200, quality=40)
    assert (tmp_path / "zebra.webp").read_bytes() == expected.data


def test_a_folder_is_mirrored_and_no_result_is_lost(tmp_path, capsys):
    source, out = tmp_path / "in", tmp_path / "in" / "out"
    (source / "été 2026").mkdir(parents=True)
    for width, name in enumerate(["a.bmp", "a.jpg", "été 2026/b.JPEG", "c.png"], start=30):
        horse((width, 20)).save(source / name)
    for name in (".DS_Store", "._a.jpg", "broken.jpg"):
        (source / name).write_bytes(b"junk")
    for count in (4, 0):  # the second run must not take the first one's results as inputs
        assert translate(source, "-o", out) == 1
        assert listing(out) == {"a.jpg", "a-2.jpg", "été 2026/b.JPEG", "c.png"}
        report = capsys.readouterr().err
        assert "broken.jpg: " in report and f"{count} translated, 1 failed, 2 skipped" in report
    assert Image.open(out / "a.jpg").width == 31


def test_a_result_is_skipped_only_for_the_same_input_revision_and_options(tmp_path, home, capsys):
    source, out = tmp_path / "in", tmp_path / "out"
    source.mkdir()
    for name in "ab":
        horse((40, 30)).save(source / f"{name}.jpg")

    def translated(*flags):
        assert translate(source, "-o", out, *flags) == 0
        return int(capsys.readouterr().err.splitlines()[-1].split()[0])

    assert [translated(), translated()] == [2, 0]
    horse((50, 30)).save(source / "a.jpg")
    assert translated() == 1 and Image.open(out / "a.jpg").width == 50
    (out / "b.jpg").write_bytes(b"")
    assert translated() == 1
    assert [translated("--strength", 0.5), translated()] == [2, 2]
    copy_bundle(home / "models" / "horse2zebra", "another revision")
    assert translated() == 2


def test_a_server_gives_what_this_process_does(tmp_path, monkeypatch, capsys, translator):
    (source := tmp_path / "in" / "deep").mkdir(parents=True)
    (source / "a.jpg").write_bytes(HORSE.read_bytes())
    (source / "cut.jpg").write_bytes(HORSE.read_bytes()[:5000])
    with serving(MIXERGAN_API_KEYS="secret") as client:
        arguments = source.parent, "-o", tmp_path / "out", "--server", client.url
        assert translate(*arguments) == 1 and "API key" in capsys.readouterr().err
        monkeypatch.setenv("MIXERGAN_API_KEY", "secret")
        for counts in ("1 translated, 1 failed", "0 translated, 1 failed, 1 already done"):
            assert translate(*arguments) == 1
            report = capsys.readouterr().err
            assert counts in report and "cut.jpg: The JPEG file is cut off" in report
    assert (tmp_path / "out/deep/a.jpg").read_bytes() == translator.translate(HORSE).data


def test_originals_in_an_output_folder_inside_the_input_are_kept(tmp_path):
    (tmp_path / "2023").mkdir()
    for name in ("a.jpg", "2023/a.jpg"):
        (tmp_path / name).write_bytes(HORSE.read_bytes())
    for strength in (1, 0.5):
        assert translate(tmp_path, "-o", tmp_path / "2023", "--strength", strength) == 0
    assert listing(tmp_path / "2023") == {"a.jpg", "a-2.jpg"}
    assert (tmp_path / "2023/a.jpg").read_bytes() == HORSE.read_bytes()


@pytest.fixture
def photos(tmp_path, monkeypatch, home):
    """photos/1.jpg and photos/2023/1.jpg in the current folder, 30 and 40 px wide."""
    (tmp_path / "photos/2023").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    horse((30, 20)).save("photos/1.jpg")
    horse((40, 20)).save("photos/2023/1.jpg")
    return tmp_path / "photos"


def widths(folder):
    return {name: Image.open(folder / name).width for name in listing(folder)}


def test_a_result_elsewhere_in_the_output_does_not_count_as_done(photos, tmp_path):
    assert translate("photos/2023", "-o", "out") == translate("photos", "-o", "out") == 0
    assert widths(tmp_path / "out") == {"1.jpg": 30, "2023/1.jpg": 40}


def test_only_what_the_command_made_is_replaced_unless_it_is_told_to(photos, tmp_path, capsys):
    unrelated = (photos / "1.jpg").read_bytes()
    assert translate("photos/2023", "-o", "photos") == 1
    assert "--overwrite" in capsys.readouterr().err and (photos / "1.jpg").read_bytes() == unrelated

    assert translate("photos/2023", "-o", "out/2023") == 0  # as part of another output
    assert translate("photos", "-o", "out", "--quality", 50) == 0
    (tmp_path / "out/1.jpg").write_bytes(b"retouched")
    assert translate("photos", "-o", "out") == 1
    assert "1 translated, 1 failed" in capsys.readouterr().err
    assert (tmp_path / "out/1.jpg").read_bytes() == b"retouched"
    assert translate("photos", "-o", "out", "--overwrite") == 0
    assert widths(tmp_path / "out") == {"1.jpg": 30, "2023/1.jpg": 40}


def test_results_are_recognised_after_their_folder_has_moved(photos, tmp_path):
    assert translate("photos", "-o", "out") == 0
    (tmp_path / "out").rename("moved")
    assert translate("photos", "-o", "moved") == 0
    assert translate("photos", "-o", "moved", "--quality", 50) == 0


def test_a_new_file_does_not_take_the_name_of_an_earlier_result(photos, tmp_path):
    horse((50, 20)).save("photos/2.tif")
    assert translate("photos", "-o", "out") == 0
    horse((60, 20)).save("photos/2.bmp")
    assert translate("photos", "-o", "out") == 0
    assert widths(tmp_path / "out").items() >= {"2.jpg": 50, "2-2.jpg": 60}.items()


def test_a_ledger_of_release_0_2_is_read_whole(photos, tmp_path, home, translator, capsys):
    (out := tmp_path / "out" / "2023").mkdir(parents=True)
    recipe, lines = b'{"format":null,"quality":null,"strength":1.0,"max_side":null}', []
    for name, revision in (("1.jpg", translator.bundle.revision), ("2023/1.jpg", "0" * 64)):
        (result := out.parent / name).write_bytes(b"a result")
        work = hashlib.sha256(recipe + hashlib.sha256((photos / name).read_bytes()).digest())
        mark = [result.stat().st_size, result.stat().st_mtime_ns]
        lines += [json.dumps([str(photos / name), revision + work.hexdigest(), str(result), mark])]
    (home / "translated").mkdir(parents=True)
    name = hashlib.sha256(bytes(out.parent)).hexdigest()[:32]
    (home / "translated" / f"{name}.v1.jsonl").write_text("\n".join(["", *lines, '["cut o']))
    assert translate("photos", "-o", "out") == 0
    assert "1 translated, 0 failed, 1 already done" in capsys.readouterr().err
    assert Image.open(out / "1.jpg").width == 40


def test_links_are_followed_and_what_cannot_be_read_is_named(photos, tmp_path, monkeypatch, capsys):
    for name, target in {"0-latest": "2023", "2023/up": "../..", "gone.jpg": "nothing"}.items():
        (photos / name).symlink_to(target)
    (photos / "private").mkdir()

    def scandir(path, scandir=os.scandir):  # permissions would not stop root
        if str(path).endswith("private"):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        assert translate("photos", "-o", "out") == 1
    report = capsys.readouterr().err
    assert "private: Permission denied" in report and "gone.jpg: The link leads to" in report
    assert widths(tmp_path / "out") == {"1.jpg": 30, "2023/1.jpg": 40, "0-latest/1.jpg": 40}
    assert walk(photos) == [photos / "1.jpg", photos / "2023/1.jpg"]  # training sees each once


def test_an_animation_can_be_written_to_a_gif(tmp_path):
    first, *others = (horse((40, 30)).rotate(angle) for angle in (0, 10, 20))
    first.save(tmp_path / "in.gif", append_images=others)
    assert translate(tmp_path / "in.gif", "-o", tmp_path / "out.gif") == 0
    assert (result := Image.open(tmp_path / "out.gif")).format == "GIF" and result.n_frames == 3


@pytest.fixture(scope="module", params=["in this process", "on a server"])
def where(request):
    if request.param == "in this process":
        yield []
    else:
        with serving() as client:
            yield ["--server", client.url]


def test_a_mask_and_a_box_say_where_to_edit(where, tmp_path, monkeypatch, translator):
    monkeypatch.chdir(tmp_path)
    (photo := horse((200, 120))).save("a.png")
    mask = np.zeros((120, 200), np.uint8)
    for top in (20, 60):  # another mask is other work
        mask[:top], mask[top:] = 0, 255
        Image.fromarray(mask).save("mask.png")
        arguments = "a.png", "--mask", "mask.png", "--box", "0,0,100,120", *where
        assert translate(*arguments, "-o", "out") == 0
        expected = translator("a.png", mask="mask.png", box=(0, 0, 100, 120))
        change = difference(result := Image.open("out/a.png"), photo)
        assert np.array_equal(result, expected) and change.any()
        assert not change[:top].any() and not change[:, 100:].any()

    assert translate(*arguments, "-o", "found.png", "--result", "mask") == 0
    mask[:, 100:] = 0
    assert np.array_equal(Image.open("found.png"), mask)
    assert translate(*arguments, "-o", "mask.png") == 1 and Image.open("mask.png").mode == "L"


def test_pictures_with_no_subject_are_named_on_every_run(where, photos, tmp_path, capsys):
    Image.new("L", (30, 20)).save("black.png")
    for counts in ("1 translated, 1 failed", "0 translated, 1 failed, 1 already done"):
        assert translate("photos", "-o", "out", "--mask", "black.png", *where) == 1
        *_, unchanged, failure, summary = capsys.readouterr().err.splitlines()
        assert unchanged == "photos/1.jpg: no subject was found"
        assert failure.startswith("photos/2023/1.jpg: The mask is 30x20")
        assert summary == f"{counts} (1 with no subject)"
    assert np.array_equal(Image.open("out/1.jpg"), Image.open("photos/1.jpg"))

    Image.new("L", (30, 20), 255).save("white.png")
    flags = "--mask", "white.png", "--result", "mask", *where
    assert translate("photos/1.jpg", "-o", "masks", *flags) == 0
    assert "no subject" not in capsys.readouterr().err and listing(tmp_path / "masks") == {"1.png"}


def test_an_input_is_never_overwritten(tmp_path, capsys):
    photo = tmp_path / "a.jpg"
    photo.write_bytes(HORSE.read_bytes())
    for arguments in ([photo, "-o", photo], [photo, "-o", tmp_path], [tmp_path, "-o", tmp_path]):
        assert translate(*arguments, "--overwrite") == 1
        assert "overwrite" in capsys.readouterr().err
    assert photo.read_bytes() == HORSE.read_bytes()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere.jpg", "-o", "out"], "does not exist"),
        ([HORSE, "-o", "out.gif"], "has to end in"),
        ([HORSE, "-o", "out.png", "--format", "jpeg"], "--format"),
        ([HORSE, HORSE, "-o", "out.png"], "give -o a folder"),
        ([HORSE, "-o", "out", "--strength", "7"], "strength"),
        ([HORSE, "-o", "gs://bucket/out"], "s3://bucket/prefix"),
        ([HORSE, "-o", "s3:/bucket/out"], "s3://bucket/prefix"),
        ([HORSE, "-o", "out", "--dataset"], "one folder"),
        ([HORSE.parent, "-o", "out", "--dataset", "--format", "png"], "keeps formats"),
        ([".", "-o", "out"], "0 translated"),
        ([HORSE, "-o", "out", "--mask", "nowhere.png"], "nowhere.png does not exist"),
        ([HORSE, "-o", "out", "--box", "1,2,3"], "LEFT,TOP,RIGHT,BOTTOM"),
        ([HORSE, "-o", "out.jpg", "--result", "mask"], "--result"),
        ([HORSE.parent, "-o", "out", "--dataset", "--result", "mask"], "keeps formats"),
    ],
)
def test_mistakes_get_one_line(arguments, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert translate(*arguments) == 1
    assert words in capsys.readouterr().err.splitlines()[-1]
    assert not listing(tmp_path)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("MAX_MEGAPIXELS", "lots", "MIXERGAN_MAX_MEGAPIXELS"),
        ("MAX_MEGAPIXEL", "5", "Did you mean MIXERGAN_MAX_MEGAPIXELS"),
        ("HOST", "0.0.0.0", "--allow-anonymous"),
        ("DATABASE_URL", "mysql://me:hush@127.0.0.1/jobs", "MIXERGAN_DATABASE_URL"),
        ("DATABASE_URL", f"postgresql://me:hush@127.0.0.1:{free_port()}/jobs", "refused"),
    ],
    ids=["number", "spelling", "exposure", "scheme", "database"],
)
def test_a_wrong_setting_stops_the_start(name, value, words):
    result = run("serve", "--port", 0, **{f"MIXERGAN_{name}": value})
    assert result.returncode == 1 and "hush" not in result.stderr
    assert result.stderr.count("\n") == 1 and words in result.stderr


def test_help_imports_nothing_heavy():
    code = "import sys, mixergan.app.cli; mixergan.app.cli.build_parser(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "torch", "fastapi", "PIL"} & set(modules)
