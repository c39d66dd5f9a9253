"""Runs models in other programs, and compares what they answer."""

import warnings

import numpy as np
import onnx.reference
import onnxruntime

onnxruntime.set_default_logger_severity(4)

TOLERANCES = {"bfloat16": 4e-2, "float16": 1e-2, "float32": 1e-4, "float64": 1e-6}


def ort_session(model, optimizes=False):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if not optimizes:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return lambda feeds: session.run(None, feeds)


def default_session(model):
    return ort_session(model, optimizes=True)


def reference(model):
    evaluator = onnx.reference.ReferenceEvaluator(model)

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
