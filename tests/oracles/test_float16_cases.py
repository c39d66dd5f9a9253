"""Each case breaks a plain conversion, mostly on inputs that Whittle does not see.

Besides `# dims:` and `# feed:`, a case has `# narrow: MatMul=2`: so many of that operator must be converted.
"""

import collections
import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from answers import default_session, ort_session
from programs import whittle
from rounding import HALVES, error_of, rounding_session, typed_nodes

CASES = sorted(Path(__file__).with_name("float16").glob("*.onnxtxt"))


def directives(text, name):
    return [line.split(" | ") for line in re.findall(f"^# {name}: (.*)", text, re.MULTILINE)]


def trials_of(text, model):
    generator = np.random.default_rng(0)
    lists = directives(text, "dims") + directives(text, "feed")
    for number in range(max(map(len, lists), default=1)):
        given = dict(each[number % len(each)].split("=") for each in lists)
        feeds = {}
        for value in model.graph.input:
            tensor = value.type.tensor_type
            shape = [dim.dim_value or int(given.get(dim.dim_param, 3)) for dim in tensor.shape.dim]
            array = json.loads(given[value.name]) if value.name in given else generator.normal(size=shape)
            feeds[value.name] = np.array(array, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
        yield feeds


@pytest.mark.parametrize(("dtype", "max_error"), [("fp16", 0.02), ("bf16", 0.1)])
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_a_case_is_converted_within_the_error(path, dtype, max_error, tmp_path):
    text = path.read_text()
    model = onnx.parser.parse_model(text)
    onnx.save(model, tmp_path / "in.onnx")
    run = whittle("optimize", tmp_path / "in.onnx", tmp_path / "out.onnx", "--dtype", dtype)
    assert run.returncode == 0, run.stderr
    result = onnx.load(tmp_path / "out.onnx")
    onnx.checker.check_model(result, full_check=True)
    assert (result.graph.input, result.graph.output) == (model.graph.input, model.graph.output)
    for feeds in trials_of(text, model):
        assert max(map(error_of, ort_session(model)(feeds), rounding_session(result)(feeds))) <= max_error
    if dtype == "fp16":
        default_session(result)
        narrow = collections.Counter(
            node.op_type.replace("Gemm", "MatMul") for node, own in typed_nodes(result) if own in HALVES
        )
        ((operator, least),) = (each.split("=") for (each,) in directives(text, "narrow"))
        assert narrow[operator] >= int(least)
