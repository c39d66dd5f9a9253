"""All that a local call and a server's call share. Either runs a Job, which goes from files to files."""

import logging
import numbers
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from whittle_onnx._errors import MissingFileError, OptionError, add_reason
from whittle_onnx._options import attachments_of, build_options
from whittle_onnx._progress import Progress
from whittle_onnx._table import warnings_of
from whittle_onnx._types import EventCallback, ModelArgument, PathArgument, Result
from whittle_onnx._variants import warn_of_failures
from whittle_onnx.v1.options_pb2 import WEIGHTS_INLINE, Options
from whittle_onnx.v1.report_pb2 import FolderReport, Summary

_FOREVER_SECONDS = 1e8
_log = logging.getLogger("whittle_onnx")


@dataclass(frozen=True)
class Job:
    source: Path
    output: Path | None  # None in a dry run.
    options: Options
    sample: Path | None
    reports: Sequence[Path]
    timeout: float | None
    request_id: str | None
    progress: Progress
    scratch: Path


Runner = Callable[[Job], Summary | FolderReport]


def _invalid(message: str) -> OptionError:
    return OptionError(message, "OPTION_INVALID")


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _arrays_as_file(arrays: Any, path: Path) -> Path | None:
    if arrays is None or _is_path(arrays):
        return None if arrays is None else Path(arrays)
    if not isinstance(arrays, Mapping):
        raise _invalid(f"the {path.stem} is a {type(arrays).__name__}; give a dict of arrays by input, or an .npz file")
    from whittle_onnx._in_memory import save_arrays

    save_arrays(arrays, path)
    return path


def _array_as_file(name: str, value: Any, path: Path) -> Any:
    """A pair of a file and bytes is a Binding's own fields."""
    if _is_path(value) or (isinstance(value, tuple | list) and len(value) == 2 and isinstance(value[1], bytes)):
        return value
    from whittle_onnx._in_memory import save_array

    save_array(name, value, path)
    return path


def _options_of(base: Options | None, keywords: dict[str, Any], scratch: Path) -> Options:
    if "calibration" in keywords:
        keywords["calibration"] = _arrays_as_file(keywords["calibration"], scratch / "calibration.npz")
    if isinstance(keywords.get("binds"), Mapping):
        keywords["binds"] = {
            name: _array_as_file(name, value, scratch / f"bound-{number}.npy")
            for number, (name, value) in enumerate(keywords["binds"].items())
        }
    return build_options(base, keywords)


def source_of(model: ModelArgument, path: Path, *, shows_progress: bool | None) -> Path:
    """The model on disk. One that is in memory is saved at `path`."""
    if isinstance(model, str) and model.startswith("hf://"):
        from whittle_onnx._hub import fetch

        return fetch(model, shows_progress=shows_progress)
    if isinstance(model, str | os.PathLike):
        return Path(model)
    from whittle_onnx._in_memory import save_model

    save_model(model, path)
    return path


def _check_output(output: PathArgument | None, options: Options, *, is_folder: bool) -> None:
    if output is None and (is_folder or options.variants) and not options.dry_run:
        subject = "a folder's models" if is_folder else "variants"
        raise _invalid(f"{subject} are several files; give a folder for them as the output")
    name = "" if output is None else os.fspath(output)
    if name.startswith("hf://"):
        raise _invalid("Whittle does not upload to the Hub; give a local path as the output")
    # A Path would drop the slash, and make a file of what was meant as a folder.
    if name.endswith(os.sep) and not (is_folder or options.variants):
        raise _invalid(f"cannot write {name!r}: it is a folder; give the name of a file")


def _seconds(timeout: object) -> float | None:
    if timeout is not None and not isinstance(timeout, numbers.Real):
        raise _invalid(f"the timeout cannot be {timeout!r}; give a number of seconds")
    return float(timeout) if timeout is not None and float(timeout) < _FOREVER_SECONDS else None


def _check(job: Job) -> None:
    if job.source.is_dir() and job.scratch.resolve().is_relative_to(job.source.resolve()):
        raise _invalid("the temporary folder lies in the input folder, and would be copied; set TMPDIR to another")
    if job.request_id and not (job.request_id.isascii() and job.request_id.isprintable()):
        raise _invalid("the request's id is not one line of ASCII; give a plain one")
    arrays = [Path(getattr(holder, field)) for holder, field in attachments_of(job.options)]
    for path in [*arrays, *filter(None, [job.sample])]:
        if not path.exists():
            raise MissingFileError.at(str(path))


def _run(runner: Runner, job: Job) -> Any:
    try:
        with job.progress:
            return runner(job)
    except OSError as error:
        if error is not job.progress.failure:
            add_reason(error)
        raise


def _load(result: Path, *, as_bytes: bool) -> Any:
    if as_bytes:
        return result.read_bytes()
    from whittle_onnx._in_memory import load_model

    return load_model(result)


def run_job(
    runner: Runner,
    model: ModelArgument,
    output: PathArgument | None,
    *,
    on_event: EventCallback | None = None,
    progress: bool | None = None,
    timeout: float | None = None,
    request_id: str | None = None,
    sample: Any = None,
    report: Any = None,
    options: Options | None = None,
    **keywords: Any,
) -> Result[Any]:
    with tempfile.TemporaryDirectory(prefix="whittle-") as folder:
        scratch = Path(folder)
        chosen = _options_of(options, keywords, scratch)
        # Variants are named after it.
        source = source_of(
            model, scratch / ("model.onnx" if chosen.variants else "input.onnx"), shows_progress=progress
        )
        _check_output(output, chosen, is_folder=source.is_dir())
        as_bytes = output is None and isinstance(model, bytes | bytearray | memoryview)
        if as_bytes:
            chosen.weights = WEIGHTS_INLINE
        (scratch / "output").mkdir()
        destination = scratch / "output" / "model.onnx" if output is None else Path(output)
        job = Job(
            source=source,
            output=None if chosen.dry_run else destination,
            options=chosen,
            sample=_arrays_as_file(sample, scratch / "sample.npz"),
            reports=[Path(path) for path in ([report] if _is_path(report) else report or [])],
            timeout=_seconds(timeout),
            request_id=request_id,
            progress=Progress(on_event, is_shown=progress),
            scratch=scratch,
        )
        _check(job)
        summary = _run(runner, job)
        for message in warnings_of(summary):
            _log.warning("%s", message)
        if isinstance(summary, Summary):
            warn_of_failures(summary)
        if job.output is None or output is not None:
            return Result(job.output, summary)
        return Result(_load(destination, as_bytes=as_bytes), summary)
