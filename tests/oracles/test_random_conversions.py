"""Converts the random graphs. WHITTLE_RANDOM_GRAPHS and WHITTLE_FIRST_SEED choose them."""

import collections
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from answers import default_session, ort_session
from programs import HELPERS, in_parallel, whittle
from random_graphs import SIZES, Fault, attempt, chosen_seeds, has_failed, trials_of
from rounding import error_of, rounding_session

FLAGS = [["--dtype=fp16"], ["--dtype=bf16"], ["--dtype=fp16", "--opset=23"], ["--dtype=fp16", "--target=onnxruntime"]]
WITHIN, REFUSED, NOT_RUN = "within its error", "refused", "the original does not run"


def judge_result(model, result, feeds, wanted, accuracy):
    if not has_failed(attempt(onnx.checker.check_model, model, True)):
        onnx.checker.check_model(result, full_check=True)
    if accuracy["maxError"] < 0.1 and not has_failed(attempt(default_session, model)):
        default_session(result)
    for want, got, output in zip(wanted, rounding_session(result)(feeds), accuracy["outputs"], strict=True):
        error = error_of(want, got)
        # Whittle measures against its lossless result, and that is off by float32's rounding.
        if not (output["error"] <= accuracy["maxError"] and error <= 1.05 * output["error"] + 1e-3):
            return Fault(f"{output['name']} is off by {error}, and {output['error']} is reported")
    return WITHIN


def judge(seed):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.check_call([HELPERS / "write-graphs", str(seed), "1", folder])
        model = onnx.load(folder / f"{seed}.onnx")
        feeds = next(trials_of(model, seed, SIZES))
        wanted = attempt(lambda: ort_session(model)(feeds))
        if has_failed(wanted):
            return NOT_RUN
        np.savez(folder / "in.npz", **feeds)
        flags = [*FLAGS[seed % len(FLAGS)], "--calibration", folder / "in.npz", "--report", folder / "report.json"]
        run = whittle("optimize", folder / f"{seed}.onnx", folder / "out.onnx", *flags)
        if run.returncode != 0:
            is_refusal = run.returncode in (2, 3, 4, 5) and "please report" not in run.stderr
            return REFUSED if is_refusal and not (folder / "out.onnx").exists() else Fault(run.stderr)
        accuracy = json.loads((folder / "report.json").read_text())["accuracy"]
        verdict = attempt(judge_result, model, onnx.load(folder / "out.onnx"), feeds, wanted, accuracy)
        return Fault(verdict) if has_failed(verdict) else verdict


def test_random_graphs_are_converted_within_their_reported_error_or_refused():
    seeds = chosen_seeds(120)
    verdicts = dict(zip(seeds, in_parallel(judge, seeds), strict=True))
    tally = collections.Counter(verdicts.values())
    print({verdict: tally[verdict] for verdict in (WITHIN, REFUSED, NOT_RUN)})
    assert {seed: verdict for seed, verdict in verdicts.items() if isinstance(verdict, Fault)} == {}
    assert tally[WITHIN] >= 0.8 * len(seeds)
