"""The package as users get it: outside the checkout, and without torch."""

import json
import os
import re
import subprocess
import sys
import venv
import zipfile

import pytest

from mixergan import Client
from tests.support import HORSE, ROOT, difference, opened, serving

DOCKERFILE = ROOT / "docker" / "Dockerfile"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Of an environment that has what the cpu image has before MixerGAN is added."""
    folder = tmp_path_factory.mktemp("venv")
    venv.create(folder, with_pip=True)
    install = [folder / "bin" / "pip", "install", "-q", "--no-compile", "--no-deps"]
    subprocess.run([*install, "-r", ROOT / "docker" / "lock" / "cpu.txt"], check=True)
    return folder / "bin"


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ROOT]
    subprocess.run(build, check=True)
    return next(folder.glob("*.whl"))


def test_git_ignores_nothing_that_the_package_needs(package):
    """Or it would be missing from a `pip install git+...`."""
    if not (ROOT / ".git").exists():
        pytest.skip("this checkout lacks the history")
    with zipfile.ZipFile(package) as wheel:
        paths = [re.sub(r"^mixergan/(?=app/|weights/)", "", name) for name in wheel.namelist()]
    assert "weights/horse2zebra/model.onnx" in paths
    ignored = subprocess.run(["git", "check-ignore", *paths], cwd=ROOT, capture_output=True)
    assert (ignored.returncode, ignored.stdout) == (1, b"")


def test_an_installed_package_serves_horse2zebra(package, programs, tmp_path, home):
    subprocess.run(
        [programs / "pip", "install", "-q", "--no-compile", "--no-deps", package], check=True
    )
    subprocess.run([programs / "pip", "check"], check=True)

    with serving(
        [programs / "mixergan"], tmp_path, MIXERGAN_DEVICE="auto", PYTHONPATH=""
    ) as client:
        response = client.post("/translate/horse2zebra", content=HORSE.read_bytes())
        assert Client(client.url).submit("horse2zebra", HORSE).wait().succeeded == 1
        for page in ("/", "/static/sample.jpg", "/swagger/swagger-ui.css"):
            assert client.get(page).is_success
        check = json.loads(re.search(r"HEALTHCHECK .* CMD (.*)", DOCKERFILE.read_text())[1])
        environment = os.environ | {"MIXERGAN_PORT": str(client.base_url.port)}
        assert subprocess.run(check, env=environment).returncode == 0
    assert subprocess.run(check, env=environment, capture_output=True).returncode == 1
    assert difference(opened(response.content), opened(HORSE.read_bytes())).mean() > 2

    train = [programs / "mixergan", "train", tmp_path, "--out", tmp_path / "run"]
    assert "[train]" in subprocess.run(train, cwd=tmp_path, capture_output=True, text=True).stderr
