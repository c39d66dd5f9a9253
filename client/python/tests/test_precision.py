import numpy as np
import onnx
import pytest

import whittle_onnx
from whittle_onnx.v1.service_pb2 import STAGE_MEASURING


@pytest.fixture
def layer():
    text = '<ir_version: 10, opset_import: ["" : 21]> g (float[N,160] x) => (float[N,160] y) { y = MatMul(x, w) }'
    model = onnx.parser.parse_model(text)
    weight = np.random.default_rng(0).normal(size=(160, 160)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    return model


def test_a_server_converts_as_a_local_run_does(client, layer, tmp_path):
    np.savez(tmp_path / "in.npz", x=np.random.default_rng(1).normal(size=(9, 160)))
    keywords = {"dtype": "fp16", "convert_io": True, "calibration": tmp_path / "in.npz", "max_error": 0.005}
    events = []
    remote = client.optimize(layer, on_event=events.append, **keywords)
    local = whittle_onnx.optimize(layer, **keywords)
    assert remote.model == local.model
    assert remote.model.graph.output[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    assert remote.summary.accuracy == local.summary.accuracy
    assert remote.summary.accuracy.trials == ["x[9,160]"]
    assert {event.progress.run for event in events if event.progress.stage == STAGE_MEASURING} == {1, 2}
    assert "convert" in [event.pass_statistics.pass_name for event in events]


def test_too_large_an_error_is_raised(client, layer, output):
    for optimize in (client.optimize, whittle_onnx.optimize):
        with pytest.raises(whittle_onnx.VerificationError, match="too much is lost"):
            optimize(layer, output, dtype="bf16", max_error=1e-6)
        assert list(output.parent.iterdir()) == []
