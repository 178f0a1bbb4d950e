import subprocess
import sys

import pytest
from PIL import Image

from app.cli import main
from tests.support import HORSE, horse, run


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
    for _ in range(2):  # the second run must not take the first one's results as inputs
        assert translate(source, "-o", out) == 1
        assert listing(out) == {"a.jpg", "a-2.jpg", "été 2026/b.JPEG", "c.png"}
        report = capsys.readouterr().err
        assert "broken.jpg: " in report and "4 translated, 1 failed, 2 skipped" in report
    assert Image.open(out / "a.jpg").width == 31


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


def test_a_wrong_setting_stops_the_start():
    result = run("serve", MIXERGAN_MAX_MEGAPIXELS="lots")
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1 and "max_megapixels" in result.stderr


def test_help_imports_nothing_heavy():
    code = "import sys, app.cli; app.cli.build_parser(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "torch", "pydantic", "fastapi", "PIL"} & set(modules)
