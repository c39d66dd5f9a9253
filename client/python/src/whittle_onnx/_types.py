"""What the calls take and give. It loads neither onnx nor NumPy, which a job from file to file never needs."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Generic, Literal, NamedTuple, TypeAlias, TypedDict, TypeVar

from whittle_onnx.v1.options_pb2 import Binding, DimRange, InputShape, Options
from whittle_onnx.v1.report_pb2 import Summary
from whittle_onnx.v1.service_pb2 import Event

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from onnx import ModelProto

PathArgument: TypeAlias = str | os.PathLike[str]
ModelArgument: TypeAlias = "PathArgument | bytes | ModelProto"
Arrays: TypeAlias = "PathArgument | Mapping[str, ArrayLike]"
EventCallback: TypeAlias = Callable[[Event], object]
Names: TypeAlias = str | Sequence[str]

Model_co = TypeVar("Model_co", covariant=True)


class Result(NamedTuple, Generic[Model_co]):
    """`model` is the output's path. Without an output it is bytes for bytes, and otherwise a ModelProto.

    A dry run has None. For a folder, `summary` is a FolderReport.
    """

    model: Model_co
    summary: Summary


class Keywords(TypedDict, total=False):
    """Those of the call itself, and then one for each field of Options. Enums take their numbers too."""

    on_event: EventCallback | None
    progress: bool | None
    timeout: float | None
    request_id: str | None
    sample: "Arrays | None"
    report: PathArgument | Sequence[PathArgument] | None
    options: Options | None

    device: Literal["auto", "cpu", "opencl", "gpu"] | int
    numerics: Literal["rounding", "exact"] | int
    weights: Literal["auto", "inline", "external", "same"] | int
    max_growth_bytes: int
    skip: Names
    only: Names
    data_file_name: str
    dims: Mapping[str, int | tuple[int, int]] | Sequence[DimRange]
    input_shapes: Mapping[str, Sequence[int]] | Sequence[InputShape]
    target: Literal["onnx", "portable", "onnxruntime", "shader"] | int
    opset: int
    keep_training: bool
    freeze_initializers: bool
    last_token: bool
    keep: Names
    verify: bool
    allow_unverified: bool
    rtol: float
    atol: float
    dry_run: bool
    inputs: Names
    outputs: Names
    unused_output: Names
    binds: "Mapping[str, PathArgument | ArrayLike] | Sequence[Binding]"
    dtype: Literal["same", "fp16", "bf16", "fp32"] | int
    convert_io: bool
    calibration: "Arrays | None"
    max_error: float
    keep_precision: Names
    quantize: Literal["none", "int8", "int4"] | int
    block_size: int
    variants: Names
