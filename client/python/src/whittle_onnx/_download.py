"""Writes a reply's files, and publishes them only when all are whole."""

import contextlib
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from whittle_onnx._errors import TransferError, WhittleError
from whittle_onnx._progress import Progress
from whittle_onnx._publication import MODEL_NAME, Destination, Publication, begin
from whittle_onnx.v1.report_pb2 import File, Summary
from whittle_onnx.v1.service_pb2 import Chunk, Event, Manifest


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


class _StagedResult:
    def __init__(self, destination: Destination, publication: Publication) -> None:
        self._destination = destination
        self._publication = publication
        self._files: dict[str, _StagedFile] = {}
        self._summary: Summary | None = None

    def take(self, event: Event) -> None:
        if event.HasField("manifest"):
            self._begin(event.manifest)
        elif event.HasField("chunk"):
            self._append(event.chunk)
        else:
            self._summary = event.summary

    def _begin(self, manifest: Manifest) -> None:
        for file in manifest.files:
            if file.name in self._files or (file.name != MODEL_NAME and file.name not in self._destination.data_names):
                raise _bad_reply(f"has a file that we did not ask for, {file.name!r}")
            self._files[file.name] = _StagedFile(file, self._publication.create(file.name))

    def _append(self, chunk: Chunk) -> None:
        if chunk.file not in self._files:
            raise _bad_reply("has a chunk of an unlisted file")
        self._files[chunk.file].append(chunk.data)

    def check(self, variant: str) -> Summary:
        if self._summary is None:
            raise _bad_reply("is incomplete")
        if variant and self._summary.HasField("failure"):
            return self._summary
        if MODEL_NAME not in self._files:
            raise _bad_reply("is incomplete")
        for staged in self._files.values():
            staged.check()
        return self._summary

    def commit(self) -> None:
        self._publication.commit()


def _commit(results: Mapping[str, _StagedResult], summaries: Mapping[str, Summary]) -> None:
    """A result that cannot be written gets that failure, and raises only if it was the last."""
    for variant, result in results.items():
        summary = summaries[variant]
        try:
            if not summary.HasField("failure"):
                result.commit()
        except (WhittleError, OSError) as error:
            summary.failure.reason = getattr(error, "reason", None) or "IO_ERROR"
            summary.failure.message = str(error)
            if all(each.HasField("failure") for each in summaries.values()):
                raise


def _show_transfer(events: Iterable[Event], progress: Progress) -> Iterator[Event]:
    done = total = 0
    for event in events:
        total += sum(file.size_bytes for file in event.manifest.files)
        if event.HasField("chunk"):
            done += len(event.chunk.data)
            progress.show("downloading", done, total)
        yield event


def _summaries_alone(events: Iterable[Event], progress: Progress) -> dict[str, Summary]:
    summaries = {}
    for event in events:
        if event.HasField("summary"):
            summaries[event.variant] = event.summary
        else:
            progress.tell(event)
    if not summaries:
        raise _bad_reply("is incomplete")
    return summaries


def download(
    events: Iterable[Event], destinations: Mapping[str, Destination], progress: Progress
) -> dict[str, Summary]:
    """The destinations and the summaries are by variant, or have the one result under an empty name.

    A dry run has no destinations.
    """
    if not destinations:
        return _summaries_alone(events, progress)
    with contextlib.ExitStack() as stack:
        results = {name: _StagedResult(each, stack.enter_context(begin(each))) for name, each in destinations.items()}
        for event in _show_transfer(events, progress):
            if event.WhichOneof("kind") not in ("manifest", "chunk", "summary"):
                progress.tell(event)
            elif event.variant in results:
                results[event.variant].take(event)
            else:
                raise _bad_reply(f"has a variant that we did not ask for, {event.variant!r}")
        summaries = {name: result.check(name) for name, result in results.items()}
        _commit(results, summaries)
    return summaries
