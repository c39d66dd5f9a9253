"""A second runtime, with its own reader, shape inference and kernels."""

import functools
import tempfile

import numpy as np
import onnx
import pytest
from answers import difference, ort_session
from openvino import Core
from programs import whittle
from random_graphs import check_random_graphs

SETTINGS = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
# Made on first use, since its threads would not survive a fork.
core = functools.cache(Core)


def openvino(model):
    # From a file, since its reader of bytes takes every empty tensor for a scalar.
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        compiled = core().compile_model(file.name, "CPU", SETTINGS)
    names = {name for port in compiled.inputs for name in port.names}
    return lambda feeds: list(compiled({name: array for name, array in feeds.items() if name in names}).to_tuple())


def test_random_graphs_keep_their_answers_in_openvino():
    check_random_graphs({openvino: 0.85}, count=300)


@pytest.mark.parametrize(
    "text",
    [
        """<ir_version: 8, opset_import: ["" : 17]> g (float[2,2] x, float[2,R] down, float[R,2] up) => (float[2,2] y)
           <float[2,0] down = {}, float[0,2] up = {}> { a = MatMul(x, down) b = MatMul(a, up) y = Add(x, b) }""",
        """<ir_version: 3, opset_import: ["" : 8]> g (float[2,2] x) => (float[2,2] y, int64[2] s)
           { y = Relu(x) s = Shape(x) }""",
        """<ir_version: 8, opset_import: ["" : 17]> g (float[2,2] x) => (float y, int64[0] s, float[0,2] e)
           <int64[2] none = {0,2}> { y = ReduceSum <keepdims = 0> (x) s = Shape(y) e = ConstantOfShape(none) }""",
        """<ir_version: 7, opset_import: ["" : 12]> g (float[2,2] x) => (float y, int64[0] s)
           { y = ReduceSum <keepdims = 0> (x) s = Shape(y) }""",
        """<ir_version: 8, opset_import: ["" : 17]> g (float[2,2] x) => (float[2,2] first, float[2,2] y)
           <float zero = {0}> { first = Relu(x) same = Relu(x) sum = ReduceSum <keepdims = 0> (x) c = Less(sum, zero)
           y = If(c) <then_branch = t () => (float[2,2] a) { a = Neg(same) },
                      else_branch = e () => (float[2,2] b) { b = Abs(x) }> }""",
        """<ir_version: 7, opset_import: ["" : 11]> g (float[2,2] x) => (float[K] y)
           <float zero = {0}> { sum = ReduceSum <keepdims = 0> (x) c = Less(sum, zero)
           y = If(c) <then_branch = t () => (float[0] a) { a = Constant <value = float[0] {}> () },
                      else_branch = e () => (float[2] b) { b = ReduceMax <axes = [0], keepdims = 0> (x) }> }""",
    ],
    ids=[
        "an empty default",
        "a folded output at IR 3",
        "an empty folded output",
        "an empty folded list at opset 12",
        "an output that a branch captures",
        "an empty constant that a branch returns",
    ],
)
def test_openvino_reads_what_is_written_for(text, tmp_path):
    model = onnx.parser.parse_model(text)
    onnx.save(model, tmp_path / "in.onnx")
    assert whittle("optimize", tmp_path / "in.onnx", tmp_path / "out.onnx").returncode == 0
    feeds = {"x": np.array([[1, -2], [3, 4]], np.float32)}
    assert difference(openvino(model)(feeds), openvino(onnx.load(tmp_path / "out.onnx"))(feeds)) == ""


@pytest.mark.parametrize(
    ("shape", "nodes"),
    [
        (
            (2, 3, 1),
            "r = ReduceSum <axes = [0], keepdims = 0> (x) a = Cast <to = 11> (r) b = Cast <to = 1> (a) "
            "y = Transpose(b)",
        ),
        ((2, 3, 4), "u = Unsqueeze <axes = [3]> (x) a = Neg(u) b = Neg(a) y = ReduceSum <axes = [0]> (b)"),
        ((2, 3, 1), "t = Transpose(x) a = Neg(t) b = Neg(a) y = ReduceSum <axes = [2], keepdims = 0> (b)"),
    ],
    ids=["a Reshape behind a reduction", "an Unsqueeze ahead of one", "a Transpose ahead of one"],
)
def test_no_rule_joins_neighbours_that_openvino_miscompiles(shape, nodes, tmp_path):
    text = f'<ir_version: 7, opset_import: ["" : 12]> g (float{list(shape)} x) => (y) {{ {nodes} }}'
    model = onnx.shape_inference.infer_shapes(onnx.parser.parse_model(text))
    onnx.save(model, tmp_path / "in.onnx")
    assert whittle("optimize", tmp_path / "in.onnx", tmp_path / "out.onnx").returncode == 0
    feeds = {"x": np.random.default_rng(0).normal(size=shape).astype(np.float32)}
    assert difference(ort_session(model)(feeds), openvino(model)(feeds)) == ""
    assert difference(ort_session(model)(feeds), openvino(onnx.load(tmp_path / "out.onnx"))(feeds)) == ""
