import pytest
from PIL import ImageOps

from tests.support import horse


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """A tiny data set: crops of the sample photo, and their negatives."""
    root, photo = tmp_path_factory.mktemp("data"), horse((256, 166))
    for shift, name in enumerate(["trainA", "trainB", "testA", "testB"]):
        (root / name).mkdir()
        for n in range(4):
            crop = photo.crop((30 * n + shift, 20, 30 * n + 110 + 10 * n, 140))
            (ImageOps.invert(crop) if name[-1] == "B" else crop).save(root / name / f"{n}.png")
    return root
