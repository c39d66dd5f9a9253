"""Several results of one job, in one folder and under the names that transformers.js gives them."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path

from whittle_onnx._errors import OptionError
from whittle_onnx.v1.options_pb2 import Options
from whittle_onnx.v1.report_pb2 import Summary

SUFFIXES = {"fp32": "", "fp16": "_fp16", "q8": "_quantized", "q4": "_q4", "q4f16": "_q4f16"}


def _invalid(message: str) -> OptionError:
    return OptionError(message, "OPTION_INVALID")


def outputs_of(options: Options, source: Path, output: Path) -> dict[str, Path]:
    """Each variant's file, or the one output under an empty name."""
    if not options.variants:
        return {"": output}
    if options.data_file_name or options.variant_data_file_names:
        raise _invalid("the data files of variants are named after them; leave out the name")
    if not output.is_dir() and (output.exists() or output.suffix.lower() == ".onnx"):
        raise _invalid(f"cannot write {str(output)!r}: variants are several files; give a folder for them")
    for name in options.variants:
        if name not in SUFFIXES:
            raise _invalid(f"there is no variant {name!r}; give some of {', '.join(SUFFIXES)}")
    stem = source.stem if source.suffix.lower() == ".onnx" else source.name
    return {name: output / f"{stem}{SUFFIXES[name]}.onnx" for name in options.variants}


@contextlib.contextmanager
def folder_for(options: Options, output: Path | None) -> Iterator[None]:
    """Makes the variants' folder. What it has made goes again if it stays empty."""
    missing = []
    if output and options.variants and not output.exists():
        missing = [folder for folder in (output, *output.parents) if not folder.exists()]
        output.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        for folder in missing:
            with contextlib.suppress(OSError):
                folder.rmdir()


def warn_of_failures(summary: Summary) -> None:
    """The call succeeds while one variant does, so the others must not go unnoticed."""
    for variant in summary.variants:
        if variant.HasField("failure"):
            warnings.warn(f"the variant {variant.variant} was not written: {variant.failure.message}", stacklevel=4)
