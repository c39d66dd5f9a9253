"""Finds a model's files, and turns them into the messages of an upload."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from whittle_onnx._errors import ModelError
from whittle_onnx._locations import external_locations
from whittle_onnx._options import attachments_of
from whittle_onnx._progress import Progress
from whittle_onnx._types import PathArgument
from whittle_onnx.v1.options_pb2 import Options
from whittle_onnx.v1.report_pb2 import File
from whittle_onnx.v1.service_pb2 import Chunk, OptimizeStreamRequest, UploadEnd, UploadStart

_CHUNK_BYTES = 1 << 20


class InputFile(NamedTuple):
    """A model may have thousands, so they are opened one at a time, and each must then be the file that was found."""

    path: Path
    status: os.stat_result

    @classmethod
    def at(cls, path: Path) -> "InputFile":
        return cls(path, path.stat())

    def check(self, status: os.stat_result) -> None:
        if not os.path.samestat(status, self.status) or status.st_mtime_ns != self.status.st_mtime_ns:
            raise OSError(f"{str(self.path)!r} was replaced while it was being read; try again")


def _blobs_of_cache(folder: Path) -> list[Path]:
    """A snapshot in a Hugging Face cache has links to its repository's blobs, which may link on to the cache's."""
    for each in (folder, *folder.parents):
        if each.name == "snapshots" and "s--" in each.parent.name:
            return [each.parent / "blobs", each.parent.parent / "blobs"]
    return []


def _find_data_file(model: Path, location: str | bytes) -> InputFile:
    """Follows links, as a Hugging Face cache needs, but lets no model pull in a file from elsewhere."""

    def refusal(fault: str, reason: str = "MODEL_INVALID") -> ModelError:
        return ModelError(f"the model's data file {location!r} {fault}", reason)

    # Protobuf gives bytes for a string that is not UTF-8.
    if not isinstance(location, str) or not location or "\0" in location or os.path.isabs(location):
        raise refusal("is no relative path in UTF-8; save the model again, with its data beside it")
    # A link to the model alone leaves its data beside the link's target.
    folders = [model.parent.resolve(), model.resolve().parent]
    path = next(filter(os.path.isfile, (folder / location for folder in folders)), None)
    if path is None:
        raise refusal("is missing; put it beside the model", "FILE_MISSING")
    found, real = InputFile.at(path), path.resolve(strict=True)
    found.check(real.lstat())
    if not any(real.is_relative_to(folder) for folder in [*folders, *_blobs_of_cache(folders[0])]):
        raise refusal("lies outside the model's folder; save the model with its data beside it")
    return found


def display_name(path: Path) -> str:
    """The file's name in the UTF-8 that protobuf demands."""
    return os.fsencode(path.name).decode(errors="replace")


def _free_name(path: Path, files: dict[str, InputFile]) -> str:
    name = display_name(path)
    while name in files:
        name += "_"
    return name


def find_files(model: Path) -> dict[str, InputFile]:
    """The model, then its data files, by their names in the upload."""
    if not model.is_file():
        raise ModelError(f"{str(model)!r} is not a file; check the path", "FILE_MISSING")
    found = InputFile.at(model)
    data_files = {location: _find_data_file(model, location) for location in external_locations(model)}
    # A model is replaced before its data files are. So while it is still there, those that were found are its own.
    found.check(model.stat())
    return {_free_name(model, data_files): found} | data_files


def plan_upload(
    model_files: dict[str, InputFile], options: Options, sample: PathArgument | None
) -> tuple[UploadStart, dict[str, InputFile]]:
    """The start without its list of files, and those files: the model's, then the attachments."""
    start, files = UploadStart(options=options), dict(model_files)

    def add(path: Path) -> str:
        name = _free_name(path, files)
        files[name] = InputFile.at(path)
        return name

    for holder, field in attachments_of(start.options):
        setattr(holder, field, add(Path(getattr(holder, field))))
    if sample is not None:
        start.sample_file = add(Path(sample))
    return start, files


class Upload:
    """The messages of one attempt. gRPC draws them on a thread of its own, so a read error waits in `failure`."""

    def __init__(self, start: UploadStart, files: dict[str, InputFile], progress: Progress) -> None:
        self._progress = progress
        self._start = start
        self._files = files
        self.failure: OSError | None = None

    def messages(self) -> Iterator[OptimizeStreamRequest]:
        try:
            yield from self._read_files()
        except OSError as error:
            self.failure = error

    def _read_files(self) -> Iterator[OptimizeStreamRequest]:
        listed = [File(name=name, size_bytes=found.status.st_size) for name, found in self._files.items()]
        first = OptimizeStreamRequest(start=self._start)
        first.start.files.extend(listed)
        yield first
        end = UploadEnd()
        done, total = 0, sum(file.size_bytes for file in listed)
        for name, found in self._files.items():
            digest = hashlib.sha256()
            with found.path.open("rb") as file:
                found.check(os.fstat(file.fileno()))
                while data := file.read(_CHUNK_BYTES):
                    digest.update(data)
                    yield OptimizeStreamRequest(chunk=Chunk(file=name, data=data))
                    done += len(data)
                    self._progress.show("uploading", done, total)
            end.sha256_digests[name] = digest.hexdigest()
        yield OptimizeStreamRequest(end=end)
