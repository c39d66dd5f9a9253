"""Runs a 16-bit model as a GPU would, by other means than Whittle's: every value goes through ONNX Runtime's Cast."""

import numpy as np
import onnx
from answers import ort_session
from onnx import TensorProto, helper, numpy_helper

HALVES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)


def graphs_under(graph):
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_under(attribute.g)


def declared_types(graph):
    return {value.name: value.type.tensor_type.elem_type for value in (*graph.input, *graph.value_info, *graph.output)}


def typed_nodes(model):
    """Each node at any depth, with the element type of its first result."""
    for graph in graphs_under(onnx.shape_inference.infer_shapes(model).graph):
        types = declared_types(graph)
        yield from ((node, types.get(node.output[0])) for node in graph.node)


def widen_tensor(tensor):
    if tensor.data_type in HALVES:
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name))


def widen_attributes(node):
    for attribute in node.attribute:
        widen_tensor(attribute.t)
        if attribute.name in ("to", "dtype", "output_dtype") and attribute.i in HALVES:
            attribute.i = TensorProto.FLOAT


def round_each_value(graph):
    types, nodes = declared_types(graph), []
    for node in graph.node:
        widen_attributes(node)
        nodes.append(node)
        for slot, name in enumerate(node.output):
            if types.get(name) in HALVES:
                node.output[slot] = f"{name}/wide"
                nodes.append(helper.make_node("Cast", [f"{name}/wide"], [f"{name}/narrow"], to=types[name]))
                nodes.append(helper.make_node("Cast", [f"{name}/narrow"], [name], to=TensorProto.FLOAT))
    copies = [onnx.NodeProto.FromString(node.SerializeToString()) for node in nodes]
    graph.ClearField("node")
    graph.node.extend(copies)
    for tensor in graph.initializer:
        widen_tensor(tensor)
    for value in (*graph.input, *graph.value_info, *graph.output):
        if value.type.tensor_type.elem_type in HALVES:
            value.type.tensor_type.elem_type = TensorProto.FLOAT


def rounding_session(model):
    wide = onnx.shape_inference.infer_shapes(model)
    for graph in reversed(list(graphs_under(wide.graph))):
        round_each_value(graph)
    return ort_session(wide)


def error_of(wanted, got):
    """As Whittle defines it for any output but logits."""
    wanted, got = np.asarray(wanted), np.asarray(got)
    if wanted.shape != got.shape:
        return np.inf
    if wanted.dtype.kind != "f":
        return float(np.mean(wanted != got)) if wanted.size else 0.0
    finite = np.isfinite(wanted)
    if not np.array_equal(wanted[~finite], got[~finite], equal_nan=True) or not np.isfinite(got[finite]).all():
        return np.inf
    wanted, got = wanted[finite].astype(np.float64), got[finite].astype(np.float64)
    distance = np.linalg.norm(got - wanted)
    with np.errstate(divide="ignore"):
        return float(distance / np.linalg.norm(wanted)) if distance else 0.0
