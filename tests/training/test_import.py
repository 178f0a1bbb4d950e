import pytest
import torch
from mixergan.app.cli import main
from PIL import Image
from torch import nn

from mixergan import Translator
from mixergan.errors import TrainingError
from mixergan.training.export.importer import load_checkpoint
from tests.support import SHARED, difference, needs_shared


def foreign_generator(blocks=6, dropout=False, norm=nn.InstanceNorm2d, channels=3):
    """The checkpoints' layout, from stock torch layers and independent of our own networks."""

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            first, second = ([nn.ReflectionPad2d(1), nn.Conv2d(16, 16, 3), norm(16)] for _ in "12")
            self.conv_block = nn.Sequential(*first, nn.ReLU(), *[nn.Dropout()] * dropout, *second)

        def forward(self, x):
            return x + self.conv_block(x)

    def stage(layer):
        return [layer, norm(layer.out_channels), nn.ReLU()]

    layers = [nn.ReflectionPad2d(3), *stage(nn.Conv2d(channels, 4, 7))]
    layers += [x for n in (4, 8) for x in stage(nn.Conv2d(n, 2 * n, 3, 2, 1))]
    layers += [Block() for _ in range(blocks)]
    layers += [x for n in (8, 4) for x in stage(nn.ConvTranspose2d(2 * n, n, 3, 2, 1, 1))]
    layers += [nn.ReflectionPad2d(3), nn.Conv2d(4, 3, 7), nn.Tanh()]
    return nn.ModuleDict({"model": nn.Sequential(*layers)}).eval()


@pytest.mark.parametrize("blocks", [6, 9])
@pytest.mark.parametrize("dropout", [False, True])
@pytest.mark.parametrize("old", [False, True])
def test_every_variant_computes_what_it_did(blocks, dropout, old, tmp_path):
    torch.manual_seed(0)
    original = foreign_generator(blocks, dropout)
    state = original.state_dict()
    if old:
        state |= {"model.2.running_mean": torch.ones(4), "model.2.running_var": torch.ones(4)}
        state |= {"model.10.conv_block.2.num_batches_tracked": torch.tensor(5)}
        state = {f"module.{key}": value for key, value in state.items()}
    torch.save(state, tmp_path / "G.pth", _use_new_zipfile_serialization=not old)

    generator, architecture = load_checkpoint(tmp_path / "G.pth")
    x = torch.rand(2, 3, 32, 48)
    assert architecture.options["depth"] == blocks
    torch.testing.assert_close(generator(x), original["model"](x), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (foreign_generator(norm=nn.BatchNorm2d).state_dict(), "batch normalisation"),
        (foreign_generator(channels=1).state_dict(), "1 channels to 3"),
        (foreign_generator().state_dict() | {"extra": torch.ones(1)}, "extra is not expected"),
        (foreign_generator().state_dict() | {"model.1.bias": torch.ones(9)}, "shape"),
        ({"model.model.0.weight": torch.ones(1)}, "U-Net"),
        ({"model.0.weight": torch.ones(1)}, "discriminator"),
        ({"epoch": 3}, "plain state_dict"),
        (nn.Linear(1, 1), "Python objects"),
        (None, "not a PyTorch checkpoint"),
    ],
)
def test_anything_else_is_refused_with_the_reason(content, words, tmp_path):
    path = tmp_path / "G.pth"
    path.write_text("<html>") if content is None else torch.save(content, path)
    with pytest.raises(TrainingError, match=words):
        load_checkpoint(path)


@needs_shared
def test_the_imported_peer_gives_its_published_outputs(home):
    peer = SHARED / "peers" / "gan-compression"
    assert main(["import", str(peer / "latest_net_G.pth"), "--name", "peer"]) == 0
    translator, outputs = Translator.load("peer"), list((peer / "outputs").iterdir())
    assert len(outputs) == 6
    for path in outputs:
        result = translator(SHARED / "datasets" / "horse2zebra" / "testA" / f"{path.stem}.jpg")
        assert difference(result, Image.open(path)).max() <= 2
