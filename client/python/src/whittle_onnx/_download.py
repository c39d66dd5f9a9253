"""Writes a reply's files, and publishes them only when all are whole."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path

from whittle_onnx._errors import TransferError
from whittle_onnx._publication import MODEL_NAME, Destination, begin
from whittle_onnx.v1.report_pb2 import File, Summary
from whittle_onnx.v1.service_pb2 import Chunk, Event


def _bad_reply(fault: str) -> TransferError:
    return TransferError(f"the server's reply {fault}; try again, and check what stands between you and it")


class _StagedFile:
    def __init__(self, declared: File, temporary: Path) -> None:
        self._declared = declared
        self._temporary = temporary
        self._digest = hashlib.sha256()

    def append(self, data: bytes) -> None:
        with self._temporary.open("ab") as file:
            if file.tell() + len(data) > self._declared.size_bytes:
                raise _bad_reply("is longer than it said")
            file.write(data)
        self._digest.update(data)

    def check(self) -> None:
        if self._digest.hexdigest() != self._declared.sha256:
            raise _bad_reply(f"has a damaged {self._declared.name!r}")


def _append(files: dict[str, _StagedFile], chunk: Chunk) -> None:
    if chunk.file not in files:
        raise _bad_reply("has a chunk of an unlisted file")
    files[chunk.file].append(chunk.data)


def download(events: Iterable[Event], destination: Destination, on_event: Callable[[Event], object]) -> Summary:
    files: dict[str, _StagedFile] = {}
    summary = None
    with begin(destination) as publication:
        for event in events:
            if event.HasField("manifest"):
                for file in event.manifest.files:
                    if file.name in files or (file.name != MODEL_NAME and file.name not in destination.data_names):
                        raise _bad_reply(f"has a file that we did not ask for, {file.name!r}")
                    files[file.name] = _StagedFile(file, publication.create(file.name))
            elif event.HasField("chunk"):
                _append(files, event.chunk)
            elif event.HasField("summary"):
                summary = event.summary
            else:
                on_event(event)
        if summary is None or MODEL_NAME not in files:
            raise _bad_reply("is incomplete")
        for staged in files.values():
            staged.check()
        publication.commit()
    return summary
