"""A folder in which a test writes a small model and runs the command line on it."""

import json

import numpy as np
import onnx
from onnx import numpy_helper
from programs import whittle

LAYERS = "g (float[N,160] x) => (float[N,160] y) { [first] h = MatMul(x, w) r = Relu(h) [second] y = MatMul(r, v) }"
X = {"x": np.random.default_rng(1).normal(size=(5, 160)).astype(np.float32)}


def weight(seed, scale=0.1, shape=(160, 160)):
    return (np.random.default_rng(seed).normal(size=shape) * scale).astype(np.float32)


class Bench:
    def __init__(self, folder):
        self.folder = folder

    def save(self, text=LAYERS, name="in.onnx", opsets='"" : 17', **arrays):
        model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]> {text}")
        arrays = {"w": weight(2), "v": weight(3)} | arrays if text == LAYERS else arrays
        model.graph.initializer.extend(numpy_helper.from_array(array, key) for key, array in arrays.items())
        onnx.save(model, self.folder / name)
        return model

    def run(self, *flags, source="in.onnx", target="out.onnx"):
        report = self.folder / "report.json"
        run = whittle("optimize", self.folder / source, self.folder / target, "--report", report, *flags)
        self.out, self.err, self.summary = run.stdout, run.stderr, json.loads(report.read_text())
        return run.returncode

    def convert(self, *flags, target="out.onnx", **names):
        assert self.run(*flags, target=target, **names) == 0, self.err
        result = onnx.load(self.folder / target)
        onnx.checker.check_model(result, full_check=True)
        return result

    def refusal(self, status, *flags):
        assert self.run(*flags) == status, self.err
        assert not (self.folder / "out.onnx").exists()
        (line,) = self.err.splitlines()
        return line
