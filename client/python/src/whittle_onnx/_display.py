"""How a summary looks: a table when it is printed, and the HTML report in a notebook."""

import html
import subprocess
import tempfile
from pathlib import Path

from google.protobuf import json_format

from whittle_onnx._engine import find_program
from whittle_onnx.v1.report_pb2 import VERDICT_PASSED, FolderReport, Summary

_Row = tuple[str, ...]


def _size(count: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if count < 1024:
            return f"{count:.{0 if unit == 'B' else 1}f} {unit}"
        count /= 1024
    return f"{count:.1f} GiB"


def _row(name: str, summary: Summary) -> _Row:
    if summary.HasField("failure"):
        return (name, "", "", "", "", f"failed: {summary.failure.reason}")
    nodes = (str(side.size.nodes) for side in (summary.input, summary.output))
    sizes = (_size(sum(file.size_bytes for file in side.files)) for side in (summary.input, summary.output))
    if summary.accuracy.outputs:
        answers = f"error {summary.accuracy.outputs[0].error:.2g}"
    else:
        is_verified = summary.verification.verdict == VERDICT_PASSED and not summary.HasField("accuracy")
        answers = "verified" if is_verified else "not checked"
    return (name, *nodes, *sizes, answers)


def as_table(report: Summary | FolderReport) -> str:
    if isinstance(report, FolderReport):
        models = [(entry.path, entry.summary) for entry in report.models]
    else:
        models = [(report.input.files[0].name if report.input.files else "", report)]
    results = [
        (f"{name} as {each.variant}" if each.variant else name, each)
        for name, summary in models
        for each in summary.variants or [summary]
    ]
    rows: list[_Row] = [("model", "nodes", "after", "size", "after", "answers")]
    rows += [_row(name, summary) for name, summary in results]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "   ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, "<>>>><", widths, strict=True)).rstrip()
        for row in rows
    ]
    warned = dict.fromkeys(f"warning: {warning.message}" for _, summary in results for warning in summary.warnings)
    return "\n".join([*lines, *warned])


def as_html(report: Summary | FolderReport) -> str | None:
    """None without `whittle`, and a notebook then shows the table. The frame keeps the page's style to itself."""
    program = find_program()
    if program is None:
        return None
    with tempfile.TemporaryDirectory(prefix="whittle-") as scratch:
        path = Path(scratch, "report.json")
        path.write_text(json_format.MessageToJson(report), encoding="utf-8")
        page = subprocess.run([program, "render", path], capture_output=True, encoding="utf-8", check=False).stdout
    style = "width: 100%; height: 40em; border: 0; resize: vertical"
    return f'<iframe sandbox srcdoc="{html.escape(page)}" style="{style}"></iframe>' if page else None


def install() -> None:
    """Protobuf's message classes cannot be subclassed. text_format.MessageToString still gives every field."""
    for message in (Summary, FolderReport):
        for name, method in {"__str__": as_table, "__repr__": as_table, "_repr_html_": as_html}.items():
            setattr(message, name, method)
