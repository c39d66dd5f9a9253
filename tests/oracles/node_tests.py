"""ONNX's node tests, as its package ships them."""

import dataclasses
import functools
from pathlib import Path

import onnx
from onnx import numpy_helper

RANDOM = ("Random", "Bernoulli", "Multinomial")


@dataclasses.dataclass
class NodeTest:
    name: str
    model: onnx.ModelProto
    inputs: dict
    outputs: list


def is_repeatable(name, model):
    return "training_dropout" not in name and not any(node.op_type.startswith(RANDOM) for node in model.graph.node)


@functools.cache
def node_tests():
    """Those whose inputs and outputs are all tensors, and that draw no random numbers."""
    tests = []
    for folder in sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir()):
        model = onnx.load(folder / "model.onnx")
        graph = model.graph
        are_tensors = all(value.type.HasField("tensor_type") for value in [*graph.input, *graph.output])
        if are_tensors and is_repeatable(folder.name, model):
            inputs = {value.name: read(folder, f"input_{i}") for i, value in enumerate(graph.input)}
            outputs = [read(folder, f"output_{i}") for i in range(len(graph.output))]
            tests.append(NodeTest(folder.name, model, inputs, outputs))
    return tests


def read(folder, name):
    return numpy_helper.to_array(onnx.load_tensor(folder / "test_data_set_0" / f"{name}.pb"))


def bound(model, inputs):
    """A copy of the model whose inputs are constants."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    copy.ir_version = max(copy.ir_version, 4)
    del copy.graph.input[:]
    copy.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in inputs.items())
    return copy
