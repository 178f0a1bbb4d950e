"""docs/research.md, run as it is written."""

import re
import shlex
import shutil

import torch
from mixergan.app.cli import main

from tests.support import ROOT


def test_its_code_runs_and_prints_what_it_says(data, home, tmp_path, monkeypatch, capsys):
    shutil.copytree(data / "trainA", tmp_path / "cats")
    shutil.copytree(data / "trainB", tmp_path / "tigers")
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs" / "research.md").read_text(), {}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        if language == "sh":
            assert main(shlex.split(code)[1:]) == 0
        else:
            exec(code, names)
    printed = capsys.readouterr().out
    for promised in re.findall(r"print\(.*# (\d+|torch.*)", page):
        assert promised in printed
    assert names["losses"]["brightness/AtoB"] > 0
    assert names["trained"](torch.zeros(1, 3, 64, 64)).isfinite().all()

    rows = re.findall(r"^(\| \d+x\d+ \| \d+ \|)( \S+ \| \S+ \|)(.*)", page, re.MULTILINE)
    assert len(rows) == 6
    for sizes, activations, parameters in rows:
        assert sizes + activations in printed and sizes + parameters in printed
