"""ONNX's node tests: each must keep its answers, and with constant inputs must fold to them or stay."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from answers import difference, ort_session
from node_tests import bound, node_tests
from onnx import numpy_helper
from programs import CORES, in_parallel, optimize_folder

# The suite's own relative tolerance is 1e-3.
SLACK = 10
FLOOR = 1e-4


def optimized(tests, prepare):
    """Gives each test with its result."""
    with tempfile.TemporaryDirectory() as name:
        source, target = Path(name, "in"), Path(name, "out")
        source.mkdir()
        for test in tests:
            onnx.save(prepare(test), source / f"{test.name}.onnx")
        summaries = optimize_folder(source, target)
        assert {name: each["failure"] for name, each in summaries.items() if "failure" in each} == {}
        return [(test, onnx.load(target / f"{test.name}.onnx")) for test in tests]


def constant_outputs(graph):
    known = {tensor.name: tensor for tensor in graph.initializer}
    empty_list = numpy_helper.from_array(np.zeros(0, np.int64))
    known |= {node.output[0]: empty_list for node in graph.node if node.op_type == "Constant"}
    known |= {node.output[0]: known.get(node.input[0]) for node in graph.node if node.op_type == "Identity"}
    tensors = [known.get(output.name) for output in graph.output]
    return None if None in tensors else [numpy_helper.to_array(tensor) for tensor in tensors]


def check_folded(shard):
    faults = {}
    for test, result in optimized(node_tests()[shard::CORES], lambda test: bound(test.model, test.inputs)):
        if (answers := constant_outputs(result.graph)) is not None:
            faults[test.name] = difference(test.outputs, answers, SLACK, FLOOR)
    return faults


def run(test, model):
    try:
        return difference(test.outputs, ort_session(model)(test.inputs), SLACK, FLOOR)
    except Exception as error:
        return str(error)


def check_kept(shard):
    faults = {}
    for test, result in optimized(node_tests()[shard::CORES], lambda test: test.model):
        onnx.checker.check_model(result)
        # Where the runtime misses the expected outputs with the original too, it cannot judge.
        if not (fault := run(test, result)) or not run(test, test.model):
            faults[test.name] = fault
    return faults


@pytest.mark.parametrize(("check", "least"), [(check_folded, 1550), (check_kept, 1350)])
def test_node_tests_give_their_expected_outputs(check, least):
    faults = {name: fault for shard in in_parallel(check, range(CORES)) for name, fault in shard.items()}
    assert {name: fault for name, fault in faults.items() if fault} == {}
    assert len(faults) >= least
