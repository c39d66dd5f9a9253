"""onnxsim's function, so that a program moves over by changing its import."""

import copy
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from whittle_onnx._errors import OptionError, VerificationError
from whittle_onnx._job import source_of
from whittle_onnx._local import optimize
from whittle_onnx._types import PathArgument

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from onnx import ModelProto

Shapes = Mapping[Any, Sequence[int]]
_RULES = {"fuse_bn_into_conv": "fold-batch-normalization"}


def _by_name(shapes: Shapes | None) -> dict[str, list[int]]:
    """None stands for the only input."""
    return {name or "": list(shape) for name, shape in (shapes or {}).items()}


def _copy_of(model: "PathArgument | ModelProto") -> "ModelProto":
    from whittle_onnx._in_memory import load_through_links

    if not isinstance(model, str | os.PathLike):
        return copy.deepcopy(model)
    return load_through_links(source_of(model, Path(), shows_progress=False))


def _with_some_sizes(model: "PathArgument | ModelProto", shapes: dict[str, list[int]]) -> "ModelProto":
    """To onnxsim, a size that is not positive leaves that dimension as it is."""
    fixed = _copy_of(model)
    inputs = {value.name: value for value in fixed.graph.input} | {"": fixed.graph.input[0]}
    for name, sizes in shapes.items():
        dims = inputs[name].type.tensor_type.shape.dim if name in inputs else []
        if len(dims) != len(sizes):
            raise OptionError(f"the model has no input {name!r} with {len(sizes)} dimensions", "OPTION_INVALID")
        for dim, size in zip(dims, sizes, strict=True):
            if size > 0:
                dim.dim_value = size
    return fixed


def _rules_for(optimizers: Sequence[str]) -> list[str]:
    """onnxsim's names have underscores, and Whittle's have none."""
    if foreign := [name for name in optimizers if "_" in name and name not in _RULES]:
        warnings.warn(
            f"Whittle has no {', '.join(foreign)} to skip; `whittle rewrites` lists its own rules", stacklevel=3
        )
    return [_RULES.get(name, name) for name in optimizers if name not in foreign]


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
    skipped = [*(skipped_optimizers or ()), *["fold"] * skip_constant_folding, *["fuse_bn_into_conv"] * skip_fuse_bn]
    shapes = _by_name(overwrite_input_shapes or (None if dynamic_input_shape else input_shapes))
    partial = {name: sizes for name, sizes in shapes.items() if any(size <= 0 for size in sizes)}
    chosen: dict[str, Any] = {
        "verify": check_n > 0,
        "only": [] if perform_optimization else ["prune", "fold"],
        "skip": _rules_for(skipped),
        "input_shapes": {name: sizes for name, sizes in shapes.items() if name not in partial},
        "sample": input_data,
        "unused_output": unused_output or [],
        "freeze_initializers": not mutable_initializer,
    }
    try:
        return optimize(_with_some_sizes(model, partial) if partial else model, **(chosen | keywords)).model, True
    except VerificationError as error:
        warnings.warn(f"the model is left as it is, since {error}", stacklevel=2)
        return _copy_of(model), False
