import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from mixergan.nn import LiteGenerator, PaperGenerator, ResnetGenerator
from mixergan.nn.discriminators import PatchGAN
from mixergan.nn.minibatch import MinibatchDiscrimination, RegionalMinibatchDiscrimination
from mixergan.training.objectives.muon import Muon
from mixergan.training.scoring.mixing_tables import tables


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("network", "count"),
    [(PaperGenerator, 10_989_059), (ResnetGenerator, 11_378_179), (PatchGAN, 2_764_737)],
)
def test_published_parameter_counts(network, count):
    assert sum(weight.numel() for weight in network().parameters()) == count


def test_the_papers_generator_is_configurable():
    x = torch.randn(2, 3, 64, 64)
    generator = PaperGenerator(image_size=64, width=32, depth=2, patch_size=2)
    assert generator(x).shape == x.shape and len(generator.blocks) == 2


def test_a_new_papers_generator_loses_nothing_between_its_projections_if_a_patch_fits_a_token():
    generator, x = PaperGenerator(image_size=32, width=16, patch_size=1), torch.randn(1, 16, 8, 8)
    for layer in (generator.to_tokens, generator.from_tokens):
        layer.bias.data.zero_()
    tokens = generator.blocks(generator.to_tokens(x).flatten(2))
    torch.testing.assert_close(generator.from_tokens(tokens.view_as(x)), x)


def test_the_papers_generator_names_the_size_that_it_takes():
    generator = PaperGenerator(image_size=64, width=8, depth=1)
    # The second has the right number of tokens, so nothing else would stop it.
    for shape in ([1, 3, 96, 96], [1, 3, 32, 128], [3, 64, 64]):
        with pytest.raises(ValueError, match=rf"takes \[batch, 3, 64, 64\].*{str(shape)[1:-1]}"):
            generator(torch.zeros(shape))
    with pytest.raises(ValueError, match="100 is not one of 32"):
        PaperGenerator(image_size=100)


def test_the_lite_generator_is_within_its_budget():
    with FlopCounterMode(display=False) as counter:
        LiteGenerator()(torch.zeros(1, 3, 256, 256))
    assert counter.get_total_flops() / 2 <= 1.5e9


@pytest.mark.parametrize(("depth", "reaches"), [(4, True), (0, False)])
def test_only_the_mixer_blocks_see_across_the_picture(depth, reaches):
    x = torch.randn(1, 3, 64, 1024, requires_grad=True)
    LiteGenerator(depth=depth)(x)[..., -1].sum().backward()
    assert bool(x.grad[..., :100].any()) == reaches


def test_a_shut_gate_leaves_the_input_exactly():
    generator, x = LiteGenerator(), torch.rand(1, 3, 48, 80)
    generator.head.bias.data[-4:] = -20
    assert torch.equal(generator(x), x)


def test_a_patchgan_score_sees_70_pixels():
    x = torch.randn(1, 3, 256, 256, requires_grad=True)
    scores = PatchGAN(width=8, spectral=True)(x)
    scores[0, 0, 15, 15].backward()
    assert scores.shape == (1, 1, 30, 30) and x.grad[0, 0].any(0).sum() == 70


@pytest.mark.parametrize("width", [16, 512, 32_768])
def test_minibatch_discrimination_tells_a_collapsed_batch_at_any_width(width):
    layer, varied = MinibatchDiscrimination(width, kernels=4), 50 * torch.randn(8, width)
    result = layer(varied)
    assert torch.equal(result[:, :width], varied)
    assert 0.15 < result[:, width:].min() <= result[:, width:].max() < 0.6
    assert layer(varied[:1].expand(8, -1))[:, width:].min() > 0.99


def test_minibatch_discrimination_carries_a_signal_at_batch_one():
    layer, x = RegionalMinibatchDiscrimination(32), torch.randn(1, 32, 6, 6, requires_grad=True)
    closeness = layer(x)[:, 32:]
    closeness.sum().backward()
    assert 0.05 < closeness.mean() < 0.9 and x.grad.any() and layer.projection.grad.any()


def test_muon_fits_a_convolution():
    teacher, student = (torch.nn.Conv2d(4, 6, 3, bias=False) for _ in range(2))
    optimiser, x = Muon(student.parameters(), lr=0.01, momentum=0.8), torch.randn(16, 4, 8, 8)
    for _ in range(150):
        student.zero_grad()
        loss = (student(x) - teacher(x).detach()).square().mean()
        loss.backward()
        optimiser.step()
    assert loss < 0.01


def test_the_papers_tables_are_reproduced():
    activations, _, parameters = tables().split("\n\n")[1::2]
    for row in ("16x16 | 128 | 98.3k | 32.8k", "64x64 | 512 | 18874.4k | 2097.2k"):
        assert row in activations
    for row in ("16x16 | 512 | 786.4k | 65.5k", "64x64 | 512 | 786.4k | 16777.2k"):
        assert row in parameters
