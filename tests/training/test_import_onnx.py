import numpy as np
import onnx
import pytest
from mixergan.app.cli import main
from onnx import numpy_helper, parser
from onnx.reference import ReferenceEvaluator

from mixergan import Translator
from mixergan.errors import TrainingError
from mixergan.runtime.cuda import CudaEngine
from mixergan.training.export.onnx_weights import load_network
from tests.support import difference, horse

PLANES, ANY_PLANES = "float[1, 3, 32, 48]", "float[n, 3, h, w]"
CONVOLVE = "y = Conv<pads = [1, 1, 1, 1]>(x, kernel)"


def model(takes=PLANES, body=CONVOLVE, gives=None, opset=18):
    """Its kernel blurs unevenly and mixes the colours, so a wrong axis or offset would show."""
    header = f'<ir_version: 8, opset_import: ["": {opset}, "ours": 1]>'
    proto = parser.parse_model(f"{header} g ({takes} x) => ({gives or takes} y) {{ {body} }}")
    kernel = np.random.default_rng(0).random((3, 3, 3, 3), np.float32) ** 4
    kernel *= 1.2 / kernel.sum((1, 2, 3), keepdims=True)
    proto.graph.initializer.append(numpy_helper.from_array(kernel, "kernel"))
    return proto


@pytest.fixture
def import_(home, tmp_path):
    def run(content, flags="--input-range -1 1"):
        path = tmp_path / "g.onnx"
        path.write_bytes(content if isinstance(content, bytes) else content.SerializeToString())
        return main(["import", str(path), "--name=g", *flags.split()])

    return run


@pytest.mark.parametrize(
    ("takes", "opset", "ranges"),
    [
        (PLANES, 9, [(-1, 1), (-1, 1)]),
        (PLANES, 20, [(0, 255), (0, 300)]),
        (ANY_PLANES, 18, [(0, 1), (0, 1)]),
    ],
)
def test_it_serves_what_the_original_gives(takes, opset, ranges, import_):
    original = model(takes, opset=opset)
    flags = "--input-range {} {} --output-range {} {}".format(*ranges[0], *ranges[1])
    assert import_(original, flags + " --image-size 32" * (takes == ANY_PLANES)) == 0
    translator = Translator.load("g")
    shapes = translator.bundle.manifest.working_shapes
    assert len(shapes) > 2 if takes == ANY_PLANES else shapes == [(32, 48)]

    picture = np.asarray(photo := horse(shapes[-1][::-1]))
    x = np.interp(picture, (0, 255), ranges[0]).astype(np.float32).transpose(2, 0, 1)[None]
    y = ReferenceEvaluator(original).run(None, {"x": x})[0][0].transpose(1, 2, 0)
    expected = np.interp(y, ranges[1], (0, 255))
    cuda = CudaEngine(translator.bundle.read_network("painter"), picture.shape, (), [None])
    for result in (translator(photo), cuda.run(picture).picture):
        assert difference(result, expected).max() < 0.6
    with pytest.raises(TrainingError, match="no torch module"):
        load_network(translator.bundle)


def test_bytes_with_the_channels_last_and_weights_in_a_second_file(import_, tmp_path, capsys):
    original = model("uint8[1, 32, 48, 3]", "y = Gather<axis = 3>(x, order)")
    original.graph.initializer.append(numpy_helper.from_array(np.array([2, 1, 0]), "order"))
    onnx.save(
        original,
        tmp_path / "g.onnx",
        save_as_external_data=True,
        location="g.data",
        size_threshold=100,
    )
    content, picture = (tmp_path / "g.onnx").read_bytes(), horse((48, 32))
    assert import_(content, "--input-range 0 255") == 0
    (tmp_path / "g.data").unlink()
    assert np.array_equal(Translator.load("g")(picture), np.asarray(picture)[..., ::-1])
    assert import_(content) == 1 and "weights are in another file" in capsys.readouterr().err


def test_shapes_that_it_cannot_take_are_left_out(import_):
    body = """
        small = AveragePool<kernel_shape = [32, 32], strides = [32, 32]>(x)
        scales = Constant<value = float[4] {1, 1, 32, 32}>()
        large = Resize(small, , scales)
        y = Add(x, large)"""
    assert import_(model(ANY_PLANES, body), "--input-range -1 1 --image-size 64") == 0
    assert Translator.load("g").bundle.manifest.working_shapes == [(64, 64), (32, 128), (128, 32)]


def test_a_range_that_looks_wrong_earns_a_warning(import_, caplog):
    assert import_(model(), "--input-range -1 1 --output-range 0 255") == 0
    assert "Check --input-range and --output-range" in caplog.text


@pytest.mark.parametrize(
    ("words", "content", "flags"),
    [
        ("black and white", model(), ""),
        ("has to be larger", model(), "--input-range 1 0"),
        ("fixed at 48 x 32", model(), "--input-range 0 1 --image-size 64"),
        ("[1, 1, 32, 32], which is not one RGB", model("float[1, 1, 32, 32]", "y = Neg(x)"), None),
        ("2 inputs", model(f"{PLANES} z, {PLANES}", "y = Add(x, z)", PLANES), None),
        ("output has the shape [1, 4608]", model(body="y = Flatten(x)", gives="float[a, b]"), None),
        ("into 46 x 30", model(body="y = Conv(x, kernel)", gives=ANY_PLANES), None),
        ("is double", model("double[1, 3, 8, 8]", "y = Neg(x)"), None),
        ("NaN", model(body="y = Log(x)"), None),
        ("Magic", model(body="y = ours.Magic(x)"), None),
        ("older than 8", model(opset=7), None),
        ("cut off", model().SerializeToString()[:200], None),
        ("Git LFS pointer", b"version https://git-lfs.github.com/spec/v1\n", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_anything_else_is_refused_with_the_reason(words, content, flags, import_, home, capsys):
    assert import_(content, "--input-range -1 1" if flags is None else flags) == 1
    assert words in capsys.readouterr().err and not (home / "models" / "g").exists()
