"""Optimizes on this machine."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, overload

from whittle_onnx._engine import run_engine
from whittle_onnx._job import run_job
from whittle_onnx._types import Keywords, ModelArgument, PathArgument, Result

if TYPE_CHECKING:
    from onnx import ModelProto


@overload
def optimize(model: bytes, output: None = None, **keywords: Unpack[Keywords]) -> Result[bytes]: ...


@overload
def optimize(
    model: "PathArgument | ModelProto", output: None = None, **keywords: Unpack[Keywords]
) -> "Result[ModelProto]": ...


@overload
def optimize(model: ModelArgument, output: PathArgument, **keywords: Unpack[Keywords]) -> Result[Path]: ...


def optimize(model: ModelArgument, output: PathArgument | None = None, **keywords: Any) -> Result[Any]:
    """Gives the optimized model and the summary. From a path to a path, no weights are loaded.

    `model` is a file, a folder, an hf://OWNER/NAME/PATH, bytes or a ModelProto.
    Each flag of `whittle optimize` is a keyword, as in dtype="fp16" or dims={"batch": 1}, and overrides `options`.
    `sample` and `calibration` are dicts of arrays or .npz files, and `binds` a dict of arrays or .npy files.
    `report` is a .json or .html file to write. `progress` shows a bar; by default a terminal or a notebook gets one.
    `on_event` hears of progress, pass statistics and warnings; an exception from it cancels the job.
    `timeout` is in seconds. With `variants`, the output is a folder, and the summary has one for each in `variants`.
    """
    return run_job(run_engine, model, output, **keywords)
