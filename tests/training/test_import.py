import io
import zipfile
from functools import partial

import numpy as np
import pytest
import torch
from mixergan.app.cli import main
from PIL import Image
from torch import nn

from mixergan import Translator
from mixergan.errors import TrainingError
from mixergan.training.export.importer import load_checkpoint
from mixergan.training.export.onnx_weights import load_network
from tests.support import SHARED, difference, horse, needs_shared
from tests.training.foreign import resnet, unet

cut = partial(resnet, down=True, up=True)

GENERATORS = {
    "CycleGAN": partial(resnet, 9),
    "CycleGAN with dropout": partial(resnet, 6, dropout=True),
    "batch norms": partial(resnet, norm=nn.BatchNorm2d),
    "batch norms and dropout": partial(resnet, norm=nn.BatchNorm2d, dropout=True),
    "no norms": partial(resnet, norm=nn.Identity),
    "CUT": cut,
    "CUT with strides down": partial(cut, down=False),
    "CUT with strides up and batch norms": partial(cut, up=False, norm=nn.BatchNorm2d),
    "pix2pix's U-Net": partial(unet, dropout=True),
    "CycleGAN's U-Net": partial(unet, norm=nn.InstanceNorm2d),
    "a U-Net with no norms": partial(unet, norm=nn.Identity),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def saved(content, **options):
    torch.save(content, buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def zipped(*names):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, b"")
    return buffer.getvalue()


def convolutions(*widths):
    layers = nn.Sequential(*map(nn.Conv2d, widths, widths[1:], [3] * 9))
    return nn.ModuleDict({"model": layers}).state_dict()


def assert_alike(generator, original, shape=(2, 3, 64, 96)):
    x = 2 * torch.rand(shape) - 1
    torch.testing.assert_close(generator(x), original(x), atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", GENERATORS)
def test_every_variant_computes_what_it_did(name, tmp_path):
    original = GENERATORS[name]()
    torch.save(original.state_dict(), tmp_path / "G.pth")
    assert_alike(load_checkpoint(tmp_path / "G.pth")[0], original)


def test_an_old_checkpoint_with_stale_statistics_computes_what_it_did(tmp_path):
    original = resnet()
    stale = {"model.2.running_mean": torch.ones(4), "model.2.running_var": torch.ones(4)}
    state = {f"module.{key}": value for key, value in (original.state_dict() | stale).items()}
    torch.save(state, tmp_path / "G.pth", _use_new_zipfile_serialization=False)
    assert_alike(load_checkpoint(tmp_path / "G.pth")[0], original)


@pytest.mark.parametrize(
    ("make", "flags"),
    [
        (partial(cut, 1, norm=nn.BatchNorm2d), []),
        (partial(unet, (4, 8, 8)), ["--picture-statistics"]),
    ],
    ids=["CUT", "U-Net"],
)
def test_an_imported_model_serves_what_the_original_gives(make, flags, home, tmp_path):
    original, picture = make(), horse((64, 64))
    torch.save(original.state_dict(), tmp_path / "G.pth")
    assert main(["import", str(tmp_path / "G.pth"), "--name=g", "--image-size=64", *flags]) == 0

    translator = Translator.load("g")
    x = torch.tensor(np.asarray(picture)).permute(2, 0, 1)[None] / 127.5 - 1
    for network in (original.train(bool(flags)), load_network(translator.bundle)):
        expected = 127.5 * (network(x)[0].permute(1, 2, 0).detach().numpy() + 1)
        assert expected.std() > 5 and difference(translator(picture), expected).max() <= 2


def test_a_size_that_a_unet_cannot_halve_is_refused(home, tmp_path, capsys):
    torch.save(unet().state_dict(), tmp_path / "G.pth")
    assert main(["import", str(tmp_path / "G.pth"), "--name=g", "--image-size=80"]) == 1
    assert "a multiple of 32" in capsys.readouterr().err


REFUSALS = {
    "1 channels to 3": saved(resnet(channels=1).state_dict()),
    "extra is not expected": saved(resnet().state_dict() | {"extra": torch.ones(1)}),
    "unexpected shape": saved(resnet().state_dict() | {"model.1.bias": torch.ones(9)}),
    "resampling filters": saved(cut().state_dict() | {"model.7.filt": torch.ones(8, 1, 3, 3)}),
    "is a discriminator": saved(convolutions(6, 4, 8, 8, 1)),
    "not laid out as those of CycleGAN": saved(convolutions(3, 4, 8, 4, 3)),
    "contrastive loss": saved({"mlp_0.0.weight": torch.ones(4, 4)}),
    "no convolutions": saved(nn.Linear(1, 1).state_dict()),
    "holds 'epoch', 'netG'": saved({"epoch": 3, "netG": resnet().state_dict()}),
    "holds a Tensor": saved(torch.ones(1)),
    "Python objects": saved(nn.Linear(1, 1)),
    "cut off": saved(resnet().state_dict())[:9000],
    "damaged": saved(resnet().state_dict(), _use_new_zipfile_serialization=False)[:9000],
    "TorchScript": zipped("G/data.pkl", "G/constants.pkl"),
    "ZIP archive of other files": zipped("latest_net_G.pth"),
    "Lua": b"\x04\0\0\0\x01\0\0\0\x03\0\0\0V 1",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
    "web page": b"\n<!DOCTYPE html>",
    "is empty": b"",
    "not a PyTorch checkpoint": b"\xff\xd8\xff\xe0",
}


@pytest.mark.parametrize("words", REFUSALS)
def test_anything_else_is_refused_with_the_reason(words, tmp_path):
    (tmp_path / "G.pth").write_bytes(REFUSALS[words])
    with pytest.raises(TrainingError, match=f"G.pth: .*{words}"):
        load_checkpoint(tmp_path / "G.pth")


@needs_shared
@pytest.mark.parametrize("name", ["cut_generator.pth", "pix2pix_unet.pth"])
def test_checkpoints_in_their_projects_default_layouts_compute_what_they_did(name):
    is_cut = name.startswith("cut")
    original = cut(9, width=8) if is_cut else unet((4, 8, 16, 32, 32, 32, 32, 32))
    original.load_state_dict(torch.load(path := SHARED / "faults" / name))
    assert_alike(load_checkpoint(path)[0], original, (1, 3, 256, 256))


@needs_shared
def test_the_imported_peer_gives_its_published_outputs(home):
    peer = SHARED / "peers" / "gan-compression"
    assert main(["import", str(peer / "latest_net_G.pth"), "--name", "peer"]) == 0
    translator, outputs = Translator.load("peer"), list((peer / "outputs").iterdir())
    assert len(outputs) == 6
    for path in outputs:
        result = translator(SHARED / "datasets" / "horse2zebra" / "testA" / f"{path.stem}.jpg")
        assert difference(result, Image.open(path)).max() <= 2
