"""Replies that no real whittled gives."""

import hashlib

import pytest

from whittle_onnx import Event, Options, Summary, TransferError
from whittle_onnx._download import download
from whittle_onnx._progress import Progress
from whittle_onnx._publication import Destination


def manifest(*names):
    digest = hashlib.sha256(b"abc").hexdigest()
    return Event(manifest={"files": [{"name": name, "size_bytes": 3, "sha256": digest} for name in names]})


def chunk(data, file="model.onnx"):
    return Event(chunk={"file": file, "data": data})


SUMMARY = Event(summary=Summary(version="1"))


@pytest.mark.parametrize(
    ("events", "said"),
    [
        ([manifest("model.onnx", "../escape"), chunk(b"abc"), chunk(b"abc", "../escape"), SUMMARY], "did not ask for"),
        ([manifest("model.onnx", "other.onnx"), chunk(b"abc"), SUMMARY], "did not ask for"),
        ([manifest("model.onnx"), chunk(b"abc", "other"), SUMMARY], "unlisted"),
        ([manifest("model.onnx"), chunk(b"abcd"), SUMMARY], "longer"),
        ([manifest("model.onnx"), chunk(b"abd"), SUMMARY], "damaged"),
        ([manifest("model.onnx"), chunk(b"ab"), SUMMARY], "damaged"),
        ([manifest("model.onnx"), chunk(b"abc")], "incomplete"),
        ([SUMMARY], "incomplete"),
        ([Event(variant="q4", summary={})], "a variant that we did not ask for"),
    ],
)
def test_a_bad_reply_writes_nothing(model, output, events, said):
    destination = Destination(output, {model.name: model}, [], [])
    destination.choose_names(Options(data_file_name="../escape"), "unused")
    with pytest.raises(TransferError, match=said):
        download(events, {"": destination}, Progress(None, is_shown=False))
    assert sorted(output.parents[1].rglob("*")) == [model.parent, model, output.parent]
