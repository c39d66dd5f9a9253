"""Reads a failed call's gRPC status."""

from typing import TypeVar

import grpc
from google.protobuf.message import Message
from google.rpc import error_details_pb2, status_pb2

from whittle_onnx import _errors

# For a newer server's reasons, and for what gRPC or a gateway says.
_BY_CODE: dict[grpc.StatusCode, type[_errors.WhittleError]] = {
    grpc.StatusCode.INVALID_ARGUMENT: _errors.OptionError,
    grpc.StatusCode.UNAUTHENTICATED: _errors.AuthenticationError,
    grpc.StatusCode.PERMISSION_DENIED: _errors.AuthenticationError,
    grpc.StatusCode.RESOURCE_EXHAUSTED: _errors.LimitError,
    grpc.StatusCode.DEADLINE_EXCEEDED: _errors.DeadlineError,
    grpc.StatusCode.UNAVAILABLE: _errors.UnavailableError,
}
# As `whittle` names them.
_FOREIGN_REASONS: dict[type[_errors.WhittleError], str] = {
    _errors.AuthenticationError: "TOKEN_INVALID",
    _errors.LimitError: "MODEL_TOO_LARGE",
    _errors.UnavailableError: "SERVER_UNREACHABLE",
}

Detail = TypeVar("Detail", bound=Message)


def _read_detail(failure: grpc.RpcError, detail: Detail) -> Detail:
    """Fills in the detail of this type. It stays empty if the status has none."""
    packed = dict(failure.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
    for candidate in status_pb2.Status.FromString(packed).details:
        candidate.Unpack(detail)
    return detail


def hinted_delay_seconds(failure: grpc.RpcError) -> float:
    return float(_read_detail(failure, error_details_pb2.RetryInfo()).retry_delay.ToTimedelta().total_seconds())


def error_of(failure: grpc.RpcError, address: str) -> _errors.WhittleError:
    info = _read_detail(failure, error_details_pb2.ErrorInfo())
    kind = _BY_CODE.get(failure.code(), _errors.InternalError)
    if info.domain == "whittle":
        return _errors.error_for(info.reason, failure.details().removeprefix(f"{info.reason}: "), otherwise=kind)
    if kind is _errors.DeadlineError:
        return kind(f"the call to {address} ran out of time; give a longer timeout", "DEADLINE_EXCEEDED")
    return kind(
        f"no answer from a Whittle server at {address} ({failure.code().name}: {failure.details()}); "
        "check the address and the TLS settings, and that whittled is running",
        _FOREIGN_REASONS.get(kind),
    )
