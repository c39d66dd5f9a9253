"""How a summary looks: a table when it is printed, and the HTML report in a notebook."""

import html
import subprocess
import tempfile
from pathlib import Path

from google.protobuf import json_format

from whittle_onnx._engine import find_program
from whittle_onnx._table import as_table
from whittle_onnx.v1.report_pb2 import FolderReport, Summary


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
