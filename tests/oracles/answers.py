"""Runs models in other programs, and compares what they answer."""

import math
import warnings

import numpy as np
import onnx.reference
import onnxruntime
from onnx.reference.op_run import OpRun
from onnx.reference.ops import op_conv_transpose

onnxruntime.set_default_logger_severity(4)

TOLERANCES = {"bfloat16": 4e-2, "float16": 1e-2, "float32": 1e-4, "float64": 1e-6}


def ort_session(model, optimizes=False, without=()):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if not optimizes:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"], disabled_optimizers=list(without)
    )
    return lambda feeds: session.run(None, feeds)


def default_session(model):
    return ort_session(model, optimizes=True)


class Gelu(OpRun):
    """The evaluator expands its own from the operand's declared type, which a captured value does not have."""

    def _run(self, x, approximate="none"):
        wide = x.astype(np.float64)
        if approximate == "tanh":
            gate = np.tanh(math.sqrt(2 / math.pi) * (wide + 0.044715 * wide**3))
        else:
            gate = np.vectorize(math.erf, otypes=[np.float64])(wide / math.sqrt(2))
        return (np.asarray(0.5 * wide * (1 + gate)).astype(x.dtype),)


class ConvTranspose(op_conv_transpose.ConvTranspose):
    """The evaluator's own gives every group the bias of the first."""

    def _run(self, X, W, B=None, **attributes):  # noqa: N803 (the base class calls it by these names)
        (y,) = super()._run(X, W, None, **attributes)
        return (y if B is None else y + B.reshape(-1, *[1] * (y.ndim - 2)),)


def mended_reference(model):
    return reference(model, [Gelu, ConvTranspose])


def reference(model, own_operators=None):
    evaluator = onnx.reference.ReferenceEvaluator(model, new_ops=own_operators)

    def run(feeds):
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return evaluator.run(None, feeds)

    return run


def difference(wanted, got, slack=1.0, floor=0.0):
    """Describes the first difference between two lists of arrays, or gives nothing.

    A real may be off by its type's tolerance, relative to itself, its array's median magnitude and `floor`.
    """
    if len(wanted) != len(got):
        return f"there are {len(got)} outputs, not {len(wanted)}"
    for slot, (a, b) in enumerate(zip(map(np.asarray, wanted), map(np.asarray, got), strict=True)):
        if a.shape != b.shape or (a.dtype != b.dtype and a.dtype.kind not in "OU"):
            return f"output {slot} is {b.dtype}{b.shape}, not {a.dtype}{a.shape}"
        same = are_close(a, b, slack, floor)
        if not same.all():
            at = tuple(map(int, np.argwhere(~same)[0]))
            return f"output {slot} has {b[at]} at {at}, not {a[at]}"
    return ""


def are_close(wanted, got, slack, floor):
    if "float" not in wanted.dtype.name:
        return np.asarray(wanted == got)
    tolerance = TOLERANCES.get(wanted.dtype.name, 0) * slack
    with np.errstate(all="ignore"):
        wanted, got = wanted.astype(np.float64), got.astype(np.float64)
        finite = np.abs(wanted[np.isfinite(wanted)])
        typical = np.median(finite) if finite.size else 0
        return np.isclose(got, wanted, tolerance, tolerance * (typical + floor), equal_nan=True)
