"""What a job can fail with, here or on a server."""

import errno
import os

from whittle_onnx.v1.report_pb2 import FolderReport, Summary


class WhittleError(Exception):
    """The message gives the cause, then the remedy.

    `reason` is the protocol's stable name, as in "MODEL_INVALID". It is None where no server or check gave one.
    `summary` has what the job had found, such as the verdict on each output, or a folder's report.
    """

    def __init__(self, message: str, reason: str | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.summary: Summary | FolderReport | None = None


class OptionError(WhittleError):
    """An option, an argument or the output's path is wrong."""


class ModelError(WhittleError):
    """The model, or one of its data files, is missing or broken."""


class AuthenticationError(WhittleError):
    """The server or the Hub did not accept the token."""


class DeviceError(WhittleError):
    """The demanded device is absent or failed."""


class VerificationError(WhittleError):
    """The result's answers differ from the original's, or could not be compared."""


class LimitError(WhittleError):
    """The model is too large for this server or machine."""


class DeadlineError(WhittleError):
    """The caller's time-out or one of the server's ran out."""


class UnavailableError(WhittleError):
    """The server is unreachable, full or shutting down, and stayed so through every retry."""


class TransferError(WhittleError):
    """Bytes were lost or changed on the way."""


class InternalError(WhittleError):
    """A fault of Whittle's, or of the machine that it runs on."""


class MissingFileError(OptionError, FileNotFoundError):
    """A sample, a calibration file or a bound array is not there."""

    @classmethod
    def at(cls, path: str) -> "MissingFileError":
        error = cls(f"{path!r} does not exist; check the path", "OPTION_INVALID")
        error.errno, error.strerror, error.filename = errno.ENOENT, os.strerror(errno.ENOENT), path
        return error


class FileError(InternalError, OSError):
    """The program `whittle` cannot read or write a file."""


_REASONS: dict[type[WhittleError], str] = {
    OptionError: "OPTION_INVALID",
    ModelError: "MODEL_INVALID FILE_MISSING",
    TransferError: "UPLOAD_INCOMPLETE CHUNK_OUT_OF_ORDER DIGEST_MISMATCH",
    AuthenticationError: "TOKEN_INVALID",
    DeviceError: "DEVICE_UNAVAILABLE",
    VerificationError: "VERIFICATION_FAILED VERIFICATION_UNSUPPORTED",
    LimitError: "MODEL_TOO_LARGE MEMORY_LIMIT",
    UnavailableError: "QUEUE_FULL SPOOL_FULL DRAINING DEVICE_LOST SERVER_UNREACHABLE",
    DeadlineError: "JOB_TIME_LIMIT UPLOAD_STALLED DOWNLOAD_STALLED DEADLINE_EXCEEDED",
    FileError: "IO_ERROR DISK_FULL",
}


def add_reason(error: OSError) -> None:
    """It keeps its class, by which callers know it."""
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    vars(error).setdefault("reason", "DISK_FULL" if is_full else "IO_ERROR")


def error_for(
    reason: str,
    message: str,
    summary: Summary | FolderReport | None = None,
    otherwise: type[WhittleError] = InternalError,
) -> WhittleError:
    error = next((kind for kind, reasons in _REASONS.items() if reason in reasons.split()), otherwise)(message, reason)
    error.summary = summary
    return error
