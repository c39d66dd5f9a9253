"""Runs a job with the program `whittle`: that of the wheel, or else the one on the PATH."""

import contextlib
import importlib.util
import os
import shutil
import socket
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from google.protobuf import json_format

from whittle_onnx._errors import WhittleError, error_for
from whittle_onnx._flags import flags_of
from whittle_onnx._job import Job
from whittle_onnx.v1.options_pb2 import Options
from whittle_onnx.v1.report_pb2 import Failure, FolderReport, Summary
from whittle_onnx.v1.service_pb2 import Event

_USAGE_ERROR = 2
_FAULTS_OF_MODELS = ("MODEL_INVALID", "FILE_MISSING", "VERIFICATION_FAILED", "VERIFICATION_UNSUPPORTED")


def find_program() -> str | None:
    engine = importlib.util.find_spec("whittle_onnx_engine")
    carried = engine and engine.origin and shutil.which(Path(engine.origin).parent / "bin" / "whittle")
    return str(carried) if carried else shutil.which("whittle")


def _flags_of(job: Job) -> list[str]:
    options = Options()
    options.CopyFrom(job.options)
    for index, binding in enumerate(options.binds):
        if binding.npy:
            binding.file = str(job.scratch / f"{index}.npy")
            Path(binding.file).write_bytes(binding.npy)
    # Absolute paths cannot be taken for flags.
    flags = [str(path.absolute()) for path in (job.source, job.output) if path]
    flags += [f"--report={path}" for path in job.reports]
    flags += [] if job.sample is None else [f"--sample={job.sample}"]
    flags += [] if job.timeout is None else [f"--timeout={max(round(job.timeout * 1000), 1)}ms"]
    flags += [f"--request-id={job.request_id}"] if job.request_id else []
    return [*flags, *flags_of(options)]


def _relay_events(events: socket.socket, job: Job) -> None:
    """The program waits for each answer, so an exception from the callback ends it with nothing written."""
    with events.makefile("rb") as lines:
        for line in lines:
            job.progress.tell(json_format.Parse(line, Event(), ignore_unknown_fields=True))
            with contextlib.suppress(ConnectionError):
                events.send(b".")


def _run_program(command: list[str], environment: Mapping[str, str], job: Job) -> int:
    ours, theirs = socket.socketpair()
    for end in (ours, theirs):
        end.setblocking(True)  # Whatever the program's default timeout is.
    listening = [f"--event-socket={theirs.fileno()}"] if job.progress.is_wanted else []
    with ours, theirs, (job.scratch / "errors").open("wb") as errors:
        process = subprocess.Popen(
            [*command, *listening], env=environment, stdin=subprocess.DEVNULL, stderr=errors, pass_fds=[theirs.fileno()]
        )
        try:
            theirs.close()
            _relay_events(ours, job)
            return process.wait()
        finally:
            # After an exception. It removes what it has staged.
            process.terminate()
            process.wait()


def _failure_in(report: Summary | FolderReport) -> Failure | None:
    """Of a folder, the gravest. A summary with variants has at least one that was written."""
    if report.HasField("failure") or isinstance(report, Summary):
        return report.failure if report.HasField("failure") else None
    failures = [
        Failure(reason=summary.failure.reason, message=f"{entry.path}: {summary.failure.message}")
        for entry in [*report.models, *report.uncopied_files]
        for summary in [entry.summary, *entry.summary.variants]
        if summary.HasField("failure")
    ]
    return min(failures, key=lambda failure: failure.reason in _FAULTS_OF_MODELS, default=None)


def run_engine(job: Job, server_flags: Sequence[str] = (), token: str = "") -> Summary | FolderReport:
    program = find_program()
    if program is None:
        need = "folders and reports need it" if server_flags else "or use whittle_onnx.Client(address)"
        raise WhittleError(f"`whittle` is not on the PATH; install the wheel that carries it, {need}")
    environment = {name: value for name, value in os.environ.items() if name != "WHITTLE_SERVER"}
    path = job.scratch / "report.json"
    command = [program, "optimize", "--quiet", f"--report={path}", *server_flags, *_flags_of(job)]
    report = FolderReport() if job.source.is_dir() else Summary()
    status = _run_program(command, environment | {"WHITTLE_TOKEN": token}, job)
    if path.exists():
        # The program may be newer than this package.
        json_format.Parse(path.read_bytes(), report, ignore_unknown_fields=True)
    if failure := _failure_in(report):
        raise error_for(failure.reason, failure.message, report)
    if status == 0 or (isinstance(report, Summary) and any(each.HasField("failure") for each in report.variants)):
        return report
    said = (job.scratch / "errors").read_text(errors="replace").splitlines() or [f"whittle ended with status {status}"]
    reason = "OPTION_INVALID" if status == _USAGE_ERROR else "IO_ERROR" if status > 0 else "WORKER_CRASHED"
    raise error_for(reason, said[-1].removeprefix("whittle: "))
