"""Optimizes with no server, by running the installed `whittle`."""

import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, overload

import onnx
from google.protobuf import json_format

from whittle_onnx import _errors
from whittle_onnx._flags import flags_of
from whittle_onnx._options import build_options
from whittle_onnx._result import ModelArgument, PathArgument, Result, run_on_files
from whittle_onnx.v1.options_pb2 import Options
from whittle_onnx.v1.report_pb2 import Summary

_BY_EXIT_STATUS: dict[int, type[_errors.WhittleError]] = {
    2: _errors.OptionError,
    3: _errors.ModelError,
    4: _errors.VerificationError,
    5: _errors.VerificationError,
    # A missing device and a limit share this status.
    6: _errors.WhittleError,
}


def _find_program() -> str:
    program = shutil.which("whittle")
    if program is None:
        raise _errors.WhittleError("`whittle` is not on the PATH; install it, or use whittle_onnx.Client(address)")
    return program


def _run(program: str, options: Options, sample: PathArgument | None, source: Path, output: Path) -> Summary:
    if options.data_file_name or options.variant_data_file_names:
        raise _errors.OptionError(
            "data_file_name needs a server; without one, the data file is named after the output", "OPTION_INVALID"
        )
    environment = {name: value for name, value in os.environ.items() if name != "WHITTLE_SERVER"}
    with tempfile.TemporaryDirectory(prefix="whittle-") as scratch:
        report = Path(scratch, "report.json")
        # Absolute paths cannot be taken for flags.
        command = [program, "optimize", str(source.absolute()), str(output.absolute()), "--quiet", f"--report={report}"]
        command += [] if sample is None else [f"--sample={os.fspath(sample)}"]
        for index, binding in enumerate(options.binds):
            if binding.npy:
                binding.file = os.path.join(scratch, f"{index}.npy")
                Path(binding.file).write_bytes(binding.npy)
        ended = subprocess.run(
            [*command, *flags_of(options)], env=environment, capture_output=True, encoding="utf-8", check=False
        )
        # The program may be newer than this package.
        summary = Summary()
        if report.exists():
            json_format.Parse(report.read_bytes(), summary, ignore_unknown_fields=True)
        # A summary with variants has at least one that was written.
        if ended.returncode != 0 and not summary.variants:
            message = ended.stderr.strip().removeprefix("whittle: ") or f"whittle ended with status {ended.returncode}"
            raise _BY_EXIT_STATUS.get(ended.returncode, _errors.InternalError)(message)
        return summary


@overload
def optimize(
    model: ModelArgument,
    output: None = None,
    *,
    sample: PathArgument | None = None,
    options: Options | None = None,
    **keywords: Any,
) -> Result[onnx.ModelProto]: ...


@overload
def optimize(
    model: ModelArgument,
    output: PathArgument,
    *,
    sample: PathArgument | None = None,
    options: Options | None = None,
    **keywords: Any,
) -> Result[Path]: ...


def optimize(
    model: ModelArgument,
    output: PathArgument | None = None,
    *,
    sample: PathArgument | None = None,
    options: Options | None = None,
    **keywords: Any,
) -> Any:
    """Optimizes a model on this machine. It works as Client.optimize does, without events, time-out and id."""
    chosen = build_options(options, keywords)
    job = functools.partial(_run, _find_program(), chosen, sample)
    return run_on_files(job, model, output, has_variants=bool(chosen.variants))
