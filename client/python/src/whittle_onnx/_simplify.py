"""onnxsim's function, so that a program moves over by changing its import."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from whittle_onnx._errors import VerificationError
from whittle_onnx._local import optimize
from whittle_onnx._types import PathArgument

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from onnx import ModelProto

Shapes = Mapping[Any, Sequence[int]]


def _by_name(shapes: Shapes | None) -> dict[str, list[int]]:
    """None stands for the only input."""
    return {name or "": list(shape) for name, shape in (shapes or {}).items()}


def _original(model: "PathArgument | ModelProto") -> "ModelProto":
    from whittle_onnx._hub import fetch
    from whittle_onnx._in_memory import load_model

    if isinstance(model, str) and model.startswith("hf://"):
        model = fetch(model, shows_progress=False)
    return load_model(Path(model)) if isinstance(model, str | os.PathLike) else model


def simplify(
    model: "PathArgument | ModelProto",
    check_n: int = 0,
    perform_optimization: bool = True,
    skip_fuse_bn: bool = False,
    overwrite_input_shapes: Shapes | None = None,
    test_input_shapes: Shapes | None = None,
    skipped_optimizers: Sequence[str] | None = None,
    skip_constant_folding: bool = False,
    skip_shape_inference: bool = False,
    input_data: "Mapping[str, ArrayLike] | None" = None,
    dynamic_input_shape: bool = False,
    custom_lib: str | None = None,
    include_subgraph: bool = False,
    unused_output: Sequence[str] | None = None,
    tensor_size_threshold: str | None = None,
    mutable_initializer: bool = False,
    *,
    input_shapes: Shapes | None = None,
    **keywords: Any,
) -> "tuple[ModelProto, bool]":
    """Gives the simplified model, and whether it is fit to use. Further keywords are those of `optimize`.

    With `check_n` above 0, or with `input_data`, the answers are compared. If they differ or cannot be compared, this
    gives the original model and False. docs/migrating.md says which of onnxsim's arguments have no effect here.
    """
    skipped = ["fold"] if skip_constant_folding else []
    if skip_fuse_bn or "fuse_bn_into_conv" in (skipped_optimizers or ()):
        skipped.append("fold-batch-normalization")
    skipped += [name for name in skipped_optimizers or () if name != "fuse_bn_into_conv"]
    chosen: dict[str, Any] = {
        "verify": check_n > 0,
        "only": [] if perform_optimization else ["prune", "fold"],
        "skip": skipped,
        "input_shapes": _by_name(overwrite_input_shapes or (None if dynamic_input_shape else input_shapes)),
        "sample": input_data,
        "unused_output": unused_output or [],
        "freeze_initializers": not mutable_initializer,
    }
    try:
        return optimize(model, **(chosen | keywords)).model, True
    except VerificationError as error:
        warnings.warn(f"the model is left as it is, since {error}", stacklevel=2)
        return _original(model), False
