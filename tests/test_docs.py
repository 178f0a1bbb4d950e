"""The manual's examples, run as they are written but for the port and the length of training."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import ImageOps

from mixergan.settings import Settings
from tests.support import ROOT, assert_has_pictures, horse, needs, serving

RUNNERS = {"sh": ["bash", "-euc"], "python": [sys.executable, "-c"]}
RUNNERS["js"] = ["node", "--input-type=module", "-e"]


@needs("curl")
@pytest.mark.parametrize(
    ("page", "made"),
    [
        ("README.md", ["zebra.jpg", "zebra.png", "winter/1.jpg", "zebras/1.jpg", "tiger.jpg"]),
        ("docs/api.md", ["zebra.webp", "one-zebra.jpg"]),
        ("docs/jobs.md", ["zebras.zip", "zebras/1.jpg"]),
    ],
)
def test_the_examples_work(page, made, home, tmp_path):
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    for folder in ("photos", "cats", "tigers"):
        (tmp_path / folder).mkdir()
        for number in (1, 2):
            photo = horse((320 + number, 208))
            (ImageOps.invert(photo) if folder == "tigers" else photo).save(
                tmp_path / folder / f"{number}.jpg"
            )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with serving() as client:
        text = (ROOT / page).read_text().replace(":8000", f":{client.base_url.port}")
        text = text.replace("--minutes 20", "--steps 2 --image-size 64")
        for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            if shutil.which(RUNNERS[language][0]):
                environment = os.environ | {"PATH": path}
                subprocess.run(
                    [*RUNNERS[language], code], cwd=tmp_path, env=environment, check=True
                )
    for name in made:
        assert_has_pictures(tmp_path / name)


def test_every_setting_is_documented():
    text = (ROOT / "docs" / "settings.md").read_text()
    assert not [name for name in Settings.model_fields if f"`MIXERGAN_{name.upper()}`" not in text]
