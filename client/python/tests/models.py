"""Models for the tests, and a check of what Whittle makes of them."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

WIDTH = 64


def layer():
    """Five nodes, of which one MatMul is left when the weight's update is folded."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 21]>
        layer (float[batch,{WIDTH}] x) => (float[batch,{WIDTH}] y) {{
          merged = Add(weight, update)
          kernel = Transpose(merged)
          same = Identity(x)
          product = MatMul(same, kernel)
          y = Identity(product)
        }}""")
    random = np.random.default_rng(0)
    for name in ("weight", "update"):
        model.graph.initializer.append(numpy_helper.from_array(random.random((WIDTH, WIDTH), np.float32), name))
    return model


def save_layer(path, data_file=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(layer(), path, save_as_external_data=data_file is not None, location=data_file)
    return path


def assert_is_optimized_layer(model):
    model = model if isinstance(model, onnx.ModelProto) else onnx.load(model)
    assert [node.op_type for node in model.graph.node] == ["MatMul"]
    inputs = {"x": np.random.default_rng(1).random((2, WIDTH), np.float32)}
    expected, actual = (ReferenceEvaluator(each).run(None, inputs)[0] for each in (layer(), model))
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


def external_tensor(name, location, count=1):
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=[count], data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=location)
    return tensor


def save_heavy(path, megabytes, location="weights.bin"):
    """Two nodes, of which one stays, and an external weight of that size."""
    count = megabytes * 250_000
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 21]>
        heavy (float[{count}] x) => (float[{count}] y) {{ same = Identity(x)  y = Mul(same, weight) }}""")
    model.graph.initializer.append(external_tensor("weight", location, count))
    onnx.save(model, path)
    random = np.random.default_rng(2)
    with (path.parent / location).open("wb") as data:
        for _ in range(megabytes):
            data.write(random.random(250_000, np.float32).tobytes())
    return path


def save_chain(path, length):
    """A long chain in which every other node does nothing."""
    nodes = [helper.make_node(("Tanh", "Identity")[i % 2], [f"v{i}"], [f"v{i + 1}"]) for i in range(length)]
    x, y = (helper.make_tensor_value_info(f"v{i}", TensorProto.FLOAT, ["n"]) for i in (0, length))
    graph = helper.make_graph(nodes, "chain", [x], [y])
    onnx.save(helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)]), path)
    return path


def endless():
    """Verifying it never ends."""
    return onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 21]>
        endless (float[1] x) => (float[1] y) <int64 trips = {4000000000000}, bool go = {1}> {
          y = Loop (trips, go, x) <body = step (int64 i, bool c, float[1] s) => (bool d, float[1] t) {
            d = Identity(c)  t = Sin(s)
          }>
        }""")
