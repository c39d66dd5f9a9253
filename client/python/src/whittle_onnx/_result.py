"""A job goes from a file to a file. This lets either end be a ModelProto."""

import copy
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import onnx
from google.protobuf.message import EncodeError

from whittle_onnx._errors import ModelError, OptionError
from whittle_onnx._locations import external_locations
from whittle_onnx._variants import warn_of_failures
from whittle_onnx.v1.report_pb2 import Summary

PathArgument: TypeAlias = str | os.PathLike[str]
ModelArgument: TypeAlias = PathArgument | onnx.ModelProto
Model = TypeVar("Model", Path, onnx.ModelProto)


class Result(NamedTuple, Generic[Model]):
    """`model` is the output's path or, where no output was given, a ModelProto with its weights loaded."""

    model: Model
    summary: Summary


def _serialize(model: onnx.ModelProto) -> bytes | None:
    """None for a model that passes protobuf's 2 GiB. Whether protobuf itself refuses depends on its version."""
    try:
        serialized: bytes = model.SerializeToString()
    except (EncodeError, ValueError):
        return None
    return serialized if len(serialized) <= onnx.checker.MAXIMUM_PROTOBUF else None


def _save(model: onnx.ModelProto, path: Path) -> Path:
    serialized = _serialize(model)
    if serialized is None:
        # Saving external data takes it out of the message, which is the caller's.
        onnx.save_model(copy.deepcopy(model), path, save_as_external_data=True, convert_attribute=True)
        return path
    path.write_bytes(serialized)
    if locations := external_locations(path):
        raise ModelError(
            f"the ModelProto lacks its weights in {locations[0]!r}; give the model's path instead", "FILE_MISSING"
        )
    return path


def run_on_files(
    job: Callable[[Path, Path], Summary], model: ModelArgument, output: PathArgument | None, *, has_variants: bool
) -> Any:
    """Gives a Result of the kind that `output` asks for."""
    if has_variants and output is None:
        raise OptionError("variants are several files; give a folder for them as the output", "OPTION_INVALID")
    # A Path would drop the slash, and make a file of what was meant as a folder.
    if output is not None and os.fspath(output).endswith(os.sep) and not has_variants:
        raise OptionError(
            f"cannot write {os.fspath(output)!r}: it is a folder; give the name of a file", "OPTION_INVALID"
        )
    with tempfile.TemporaryDirectory(prefix="whittle-") as scratch:
        # Variants are named after it.
        saved = Path(scratch, "model.onnx" if has_variants else "input.onnx")
        source = _save(model, saved) if isinstance(model, onnx.ModelProto) else Path(model)
        if output is not None:
            summary = job(source, Path(output))
            warn_of_failures(summary)
            return Result(Path(output), summary)
        destination = Path(scratch, "output", "model.onnx")
        destination.parent.mkdir()
        summary = job(source, destination)
        return Result(onnx.load_model(destination), summary)
