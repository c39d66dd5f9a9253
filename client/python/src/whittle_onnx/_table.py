"""A summary as a few lines of text."""

from whittle_onnx.v1.report_pb2 import VERDICT_PASSED, FolderReport, InterfaceChange, Summary

_MAX_CHANGES = 8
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


def _models_of(report: Summary | FolderReport) -> list[tuple[str, Summary]]:
    if isinstance(report, FolderReport):
        return [(entry.path, entry.summary) for entry in report.models]
    return [(report.input.files[0].name if report.input.files else "", report)]


def warnings_of(report: Summary | FolderReport) -> list[str]:
    """Each once, though variants repeat them."""
    said = (
        f"{name}: {warning.message}" if isinstance(report, FolderReport) else warning.message
        for name, summary in _models_of(report)
        for each in (summary, *summary.variants)
        for warning in each.warnings
    )
    return list(dict.fromkeys(said))


def _sentence(change: InterfaceChange) -> str:
    subject = f"{'input' if change.input else 'output'} {change.name!r}"
    if change.kind == InterfaceChange.KIND_INFERABLE:
        return f"{subject} can now be inferred as {change.after}"
    return f"{subject} is now {change.after}" if change.after else f"{subject} is gone"


def _changes_of(summary: Summary) -> list[str]:
    changes = (summary.variants or [summary])[0].interface_changes
    rest = [f"and {len(changes) - _MAX_CHANGES} more changes"] if len(changes) > _MAX_CHANGES else []
    return [*map(_sentence, changes[:_MAX_CHANGES]), *rest]


def as_table(report: Summary | FolderReport) -> str:
    rows: list[_Row] = [("model", "nodes", "after", "size", "after", "answers")]
    for name, summary in _models_of(report):
        rows += [
            _row(f"{name} as {each.variant}" if each.variant else name, each) for each in summary.variants or [summary]
        ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "   ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, "<>>>><", widths, strict=True)).rstrip()
        for row in rows
    ]
    changes = _changes_of(report) if isinstance(report, Summary) else []
    return "\n".join([*lines, *changes, *(f"warning: {message}" for message in warnings_of(report))])
