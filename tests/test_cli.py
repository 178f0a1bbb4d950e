import subprocess
import sys

import pytest
from mixergan.app.cli import main
from PIL import Image

from tests.support import HORSE, copy_bundle, free_port, horse, run, serving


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


def test_an_input_is_never_overwritten(tmp_path, capsys):
    photo = tmp_path / "a.jpg"
    photo.write_bytes(HORSE.read_bytes())
    for arguments in ([photo, "-o", photo], [photo, "-o", tmp_path], [tmp_path, "-o", tmp_path]):
        assert translate(*arguments) == 1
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
