"""The app developer's and the operator's guides, each run from top to bottom on other ports."""

import json
import os
import re
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support import ROOT, assert_has_pictures, free_port, horse, needs, running

pytestmark = [needs("curl"), needs("openssl")]


@pytest.fixture
def follow(home, tmp_path):
    """Runs a guide's shell blocks as one script. A block that starts with `# NAME` is that file."""

    def follow(page):
        (tmp_path / "photos").mkdir()
        horse((96, 64)).save(tmp_path / "photos" / "1.jpg")
        ports, script = {"8000": free_port(), "9000": free_port()}, ""
        text = (ROOT / "docs" / page).read_text()
        text = re.sub(r"\b[89]000\b", lambda port: str(ports[port[0]]), text)
        for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            if language == "sh":
                script += code
            else:
                (tmp_path / code.split()[1]).write_text(code)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = {"PATH": path, "MIXERGAN_PORT": ports["8000"]}
        with running(["bash", "-euxc", script], environment, cwd=tmp_path) as shell:
            assert shell.wait(300) == 0

    return follow


def test_the_app_developers_guide(follow, tmp_path):
    follow("building-an-app.md")
    for name in ("zebra.jpg", "album/1.jpg", "generated.jpg", "generated.zip"):
        assert_has_pictures(tmp_path / name)
    refusal = json.loads((tmp_path / "refusal.json").read_text())
    assert "not a picture" in refusal["cause"] and refusal["request"]


def test_the_operators_guide(follow, tmp_path):
    follow("operating.md")
    assert json.loads((tmp_path / "refusal.json").read_text())["status"] == 401
    bad, pinned, good = ((tmp_path / f"{n}.jpg").read_bytes() for n in ("bad", "pinned", "good"))
    assert bad != pinned == good == zipfile.Path(tmp_path / "results.zip", "1.jpg").read_bytes()
    assert '"caller": "ann"' in (tmp_path / "server.log").read_text()
