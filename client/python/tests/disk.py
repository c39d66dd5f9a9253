"""Models whose answer tells which one they are, and a reader that owes nothing to Whittle."""

import functools
import json
import os
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from harness import CHECKOUT

SABOTEUR = CHECKOUT / "build" / "tests" / "libsaboteur.so"
WIDTH = 36  # Its square is more elements than stay inside a model.
X = np.random.default_rng(0).normal(size=(1, WIDTH)).astype(np.float32)


def sabotage(how, step):
    """The environment of a process whose change to a file of this number is spoilt: "kill" or "fail"."""
    return os.environ | {"LD_PRELOAD": str(SABOTEUR), "SABOTAGE": f"{how}:{step}"}


@functools.cache
def weights(seed):
    return np.random.default_rng(seed).normal(size=(2, WIDTH, WIDTH)).astype(np.float32)


def answer(seed):
    first, second = weights(seed)
    return np.tanh(X @ first.T) @ second.T


def save(path, seed, locations=(), *, header=False, dim="batch"):
    """Its two weights get transposed, so that a result's data fits no original graph. They go to the last two of
    `locations`. With `header`, they share their file with other things, as in a .safetensors."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 21]>
        g (float[{dim},{WIDTH}] x) => (float[{dim},{WIDTH}] y) {{
          a = Transpose(first)  b = Transpose(second)  p = MatMul(x, a)  h = Tanh(p)  y = MatMul(h, b)
        }}""")
    files = dict.fromkeys(locations, json.dumps({"format": "pt"}).encode() if header else b"")
    for index, name in enumerate(("first", "second")):
        tensor = numpy_helper.from_array(weights(seed)[index], name)
        if locations:
            location = locations[index % len(locations)]
            onnx.external_data_helper.set_external_data(tensor, location, len(files[location]), len(tensor.raw_data))
            files[location] += tensor.raw_data
            tensor.ClearField("raw_data")
        model.graph.initializer.append(tensor)
    for name, content in {path.name: model.SerializeToString(), **files}.items():
        (path.parent / name).parent.mkdir(parents=True, exist_ok=True)
        (path.parent / name).write_bytes(content)
    return path


@functools.lru_cache(maxsize=4096)
def _ranges(serialized):
    tensors = onnx.ModelProto.FromString(serialized).graph.initializer
    entries = [{entry.key: entry.value for entry in tensor.external_data} for tensor in tensors]
    return [each and (each["location"], int(each["offset"]), int(each["length"])) for each in entries]


def data_files(model):
    return {model.parent / each[0] for each in _ranges(model.read_bytes()) if each}


@functools.lru_cache(maxsize=1024)
def _run(serialized, data):
    model = onnx.ModelProto.FromString(serialized)
    for tensor, content in zip(model.graph.initializer, data, strict=True):
        if tensor.external_data:
            tensor.raw_data = content
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
    return ReferenceEvaluator(model).run(None, {"x": X})[0]


def seed_of(model, candidates):
    """Which of them the model answers as. It must load, and be one of them."""
    serialized = model.read_bytes()
    data = tuple(
        (model.parent / each[0]).read_bytes()[each[1] :][: each[2]] if each else b"" for each in _ranges(serialized)
    )
    got = _run(serialized, data)
    matches = [seed for seed in candidates if np.allclose(got, answer(seed), atol=1e-3)]
    assert matches, f"{model} answers as none of {candidates}"
    return matches[0]


def names(folder):
    return sorted(
        str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir() or path.name[0] == "."
    )


def snapshot(folder):
    """What each file is: a link's target, or its contents."""
    paths = (Path(way, name) for way, _, files in os.walk(folder) if ".whittle-" not in way for name in files)
    return {path: os.readlink(path) if path.is_symlink() else path.read_bytes() for path in paths}
