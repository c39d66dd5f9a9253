"""What one tool costs on one model, and what it leaves."""

import collections
import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
import onnxruntime
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

WHITTLE = Path(__file__).resolve().parents[2] / "build/bin/whittle"
PEERS = ("onnxsim", "onnxslim", "onnxscript", "onnxruntime")
TOOLS = ("cp", "whittle", *PEERS)
_SEQUENCE_LENGTH = 32

Feeds = dict[str, Any]


class ToolError(Exception):
    pass


@dataclass
class Figures:
    nodes: int
    size_bytes: int
    seconds: float
    peak_bytes: int
    latency: float | None  # The result's time for one inference, over the original's.


def _nodes_under(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    bodies = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    return [*graph.node, *(node for body in bodies for node in _nodes_under(body))]


def _count_nodes(path: Path) -> int:
    model = onnx.load(path, load_external_data=False)
    graph = (onnx.inliner.inline_local_functions(model) if model.functions else model).graph
    return sum(node.op_type != "Constant" for node in _nodes_under(graph))


class Subject:
    """A model, with inputs on which it runs if there are simple ones."""

    def __init__(self, path: Path) -> None:
        self.path = path
        graph = onnx.load(path, load_external_data=False).graph
        tensors = [*graph.initializer, *(attribute.t for node in _nodes_under(graph) for attribute in node.attribute)]
        self._locations = sorted({ExternalDataInfo(each).location for each in tensors if uses_external_data(each)})
        self._reference: tuple[onnxruntime.InferenceSession, Feeds] | None = None
        # The runtime's errors share no base class.
        with contextlib.suppress(Exception):
            session = load(path)
            feeds = _make_feeds(graph)
            session.run(None, feeds)
            self._reference = session, feeds

    def measure(self, tool: str, runs: int) -> Figures:
        costs = []
        with tempfile.TemporaryDirectory(prefix="whittle-bench-", dir="/var/tmp") as scratch:
            result = Path(scratch, "model.onnx")
            for _ in range(runs):
                subprocess.run(["find", scratch, "-mindepth", "1", "-delete"], check=True)
                self._warm_page_cache()
                costs.append(run_process(self._command(tool, result), self.path.parent))
            if tool == "cp":
                result.with_name(self.path.name).rename(result)
            size_bytes = sum(file.stat().st_size for file in Path(scratch).rglob("*") if file.is_file())
            seconds, peak_bytes = (statistics.median_low(column) for column in zip(*costs, strict=True))
            return Figures(_count_nodes(result), size_bytes, seconds, int(peak_bytes), self._latency_of(result))

    def _command(self, tool: str, result: Path) -> list[str | Path]:
        if tool == "cp":
            return ["cp", "--reflink=never", "--parents", "--", self.path.name, *self._locations, result.parent]
        if tool == "whittle":
            return ["env", "-u", "WHITTLE_SERVER", WHITTLE, "optimize", self.path, "-o", result]
        flags = ["external"] if self._locations else []
        return [sys.executable, Path(__file__).resolve().with_name("peer.py"), tool, self.path, result, *flags]

    def _warm_page_cache(self) -> None:
        subprocess.run(
            ["cat", "--", self.path, *self._locations], cwd=self.path.parent, stdout=subprocess.DEVNULL, check=True
        )

    def _latency_of(self, result: Path) -> float | None:
        if self._reference is None:
            return None
        original, feeds = self._reference
        try:
            return latency_over(original, load(result), feeds)
        except Exception as error:
            raise ToolError("its result does not run") from error


def latency_over(original: onnxruntime.InferenceSession, result: onnxruntime.InferenceSession, feeds: Feeds) -> float:
    """The two take turns, so that a change in the machine's pace hits both."""
    ratios: list[float] = []
    start = time.monotonic()
    # Five rounds at least, unless the model is very slow.
    while time.monotonic() - start < (10 if len(ratios) < 5 else 2):
        ratios.append(_seconds_of(result, feeds) / _seconds_of(original, feeds))
    return statistics.median(ratios)


def run_process(command: list[str | Path], folder: Path) -> tuple[float, float]:
    """Seconds and peak bytes. GNU time stands between, since a child of ours would start from our own peak."""
    start = time.perf_counter()
    ended = subprocess.run(["time", "--format=\n%M", *command], cwd=folder, capture_output=True, check=False)
    seconds = time.perf_counter() - start
    if ended.returncode != 0:
        raise ToolError(f"exit status {ended.returncode}")
    return seconds, int(ended.stderr.split()[-1]) * 1024


def load(path: Path) -> onnxruntime.InferenceSession:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    settings.log_severity_level = 4
    return onnxruntime.InferenceSession(path, settings)


def _seconds_of(session: onnxruntime.InferenceSession, feeds: Feeds) -> float:
    start = time.perf_counter()
    session.run(None, feeds)
    return time.perf_counter() - start


def _make_feeds(graph: onnx.GraphProto) -> Feeds:
    """One item with short sequences. Ones are valid ids, masks and lengths; a small vector of reals is a setting."""
    random = np.random.default_rng(0)
    sizes: dict[str, int] = collections.defaultdict(lambda: _SEQUENCE_LENGTH)
    feeds = {}
    for value in graph.input:
        dims = value.type.tensor_type.shape.dim
        if dims:
            sizes[dims[0].dim_param] = 1
        shape = [
            dim.dim_value or (sizes[dim.dim_param] if dim.dim_param or axis == 0 else _SEQUENCE_LENGTH)
            for axis, dim in enumerate(dims)
        ]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        feeds[value.name] = (
            random.random(shape).astype(dtype) if dtype.kind == "f" and len(shape) > 1 else np.ones(shape, dtype)
        )
    return {name: array for name, array in feeds.items() if all(name != each.name for each in graph.initializer)}
