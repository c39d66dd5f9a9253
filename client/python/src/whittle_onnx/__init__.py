"""Whittle makes an ONNX model smaller without changing its answers.

model, summary = whittle_onnx.optimize("model.onnx")  # on this machine
model, summary = whittle_onnx.Client("localhost:50051").optimize("model.onnx")  # through a server
"""

from typing import TYPE_CHECKING

from whittle_onnx import _display
from whittle_onnx._errors import (
    AuthenticationError,
    DeadlineError,
    DeviceError,
    FileError,
    InternalError,
    LimitError,
    ModelError,
    OptionError,
    TransferError,
    UnavailableError,
    VerificationError,
    WhittleError,
)
from whittle_onnx._local import optimize
from whittle_onnx._simplify import simplify
from whittle_onnx._types import Result
from whittle_onnx.v1.options_pb2 import Options
from whittle_onnx.v1.report_pb2 import FolderReport, Summary
from whittle_onnx.v1.service_pb2 import Event

if TYPE_CHECKING:
    from whittle_onnx._client import Client

    __version__: str
else:

    def __getattr__(name: str) -> object:
        """Loading gRPC takes longer than most jobs, so it waits until a server is used."""
        if name == "__version__":
            from importlib import metadata

            return metadata.version("whittle-onnx")
        if name != "Client":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from whittle_onnx._client import Client

        return Client


_display.install()

__all__ = [
    "AuthenticationError",
    "Client",
    "DeadlineError",
    "DeviceError",
    "Event",
    "FileError",
    "FolderReport",
    "InternalError",
    "LimitError",
    "ModelError",
    "OptionError",
    "Options",
    "Result",
    "Summary",
    "TransferError",
    "UnavailableError",
    "VerificationError",
    "WhittleError",
    "optimize",
    "simplify",
]
