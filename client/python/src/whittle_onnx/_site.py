"""The place where a model is to be published: which names its data files may take, and which files may go."""

import collections
import functools
import os
import posixpath
from collections.abc import Iterable, Iterator
from pathlib import Path

from whittle_onnx._locations import DataRange, data_ranges
from whittle_onnx._staging import is_staging_name, leads_straight_down

_MAX_ALIGNMENT = 64 << 10  # Windows maps files in units of this size, so no writer aligns to more.
_MODEL_START = b"\x08"  # Every writer starts a model with its IR version.


def resolved(path: Path) -> Path:
    return Path(os.path.realpath(path))


def identity_of(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _has_model_name(path: Path) -> bool:
    return ".onnx" in path.name.lower()


def _ranges_if_model(path: Path) -> list[DataRange]:
    if not os.path.isfile(path):
        return []
    with path.open("rb") as file:
        if not _has_model_name(path) and file.read(1) != _MODEL_START:
            return []
    ranges = (each._replace(location=os.fsdecode(each.location)) for each in data_ranges(path))
    return [each for each in ranges if each.location and "\0" not in each.location]


def _holds_only(path: Path, ranges: list[DataRange]) -> bool:
    """Whether a file holds nothing but these ranges, and the zeros that align them."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    size, covered = path.stat().st_size, 0
    with path.open("rb") as file:
        for start, length in [*sorted((each.offset, each.length) for each in ranges), (size, 0)]:
            file.seek(covered)
            gap = max(start - covered, 0)
            if start + length > size or gap >= _MAX_ALIGNMENT or any(file.read(gap)):
                return False
            covered = max(covered, start + length)
    return bool(ranges) or size == 0


class Neighbours:
    """Which models name which data files. For a file it looks at all files beside it, whatever they are called, and at
    those with ".onnx" in their names in the folders above. It reads each folder once."""

    def __init__(self) -> None:
        self._users: dict[Path, set[Path]] = collections.defaultdict(set)
        self._unreadable: dict[Path, set[Path]] = collections.defaultdict(set)
        self._surveyed: set[tuple[Path, bool]] = set()

    def users(self, file: Path, folder: Path) -> Iterator[Path]:
        """`folder` is read as closely as the file's own. A model beside it that cannot be read is taken to use it."""
        for each in {folder, *file.parents}:
            self._survey(each, is_thorough=each in (folder, file.parent))
        yield from sorted(self._users[resolved(file)])
        if os.path.lexists(file):
            yield from sorted(self._unreadable[file.parent])

    def _survey(self, folder: Path, is_thorough: bool) -> None:
        if (folder, is_thorough) in self._surveyed:
            return
        self._surveyed.add((folder, is_thorough))
        try:
            names = os.listdir(folder)
        except OSError:
            if os.path.lexists(folder):
                self._unreadable[folder].add(folder)
            return
        for name in names:
            if is_thorough or ".onnx" in name.lower():
                self._learn(folder / name)

    def _learn(self, entry: Path) -> None:
        try:
            locations = {each.location for each in _ranges_if_model(entry)}
        except OSError:
            if entry.suffix.lower() == ".onnx":
                self._unreadable[entry.parent].add(entry)
            return
        # A link that finds the same data as its target will lead to the target's replacement, so the two are one.
        target = resolved(entry) if locations else entry
        own = [location for location in locations if os.path.lexists(entry.parent / location)]
        is_alias = all(resolved(entry.parent / location) == resolved(target.parent / location) for location in own)
        for location in locations:
            for folder in (entry.parent, target.parent):
                self._users[resolved(folder / location)].add(target if is_alias else entry)


class Site:
    """It is good while the folder is locked, and until something in it changes."""

    def __init__(self, model: Path, inputs: Iterable[Path]) -> None:
        self.folder = resolved(model.parent)
        self.model = self.folder / model.name
        self._inputs = {identity_of(path) for path in inputs} - {None}
        self._neighbours = Neighbours()

    @functools.cached_property
    def _old_ranges(self) -> list[DataRange]:
        return _ranges_if_model(self.model) if os.access(self.model, os.R_OK) else []

    @functools.cached_property
    def _old_files(self) -> dict[Path, list[DataRange]]:
        files = collections.defaultdict(list)
        for each in self._old_ranges:
            files[resolved(self.folder / each.location)].append(each)
        return dict(files)

    def is_input(self, path: Path) -> bool:
        return identity_of(path) in self._inputs

    def is_needed(self, path: Path) -> bool:
        return self.is_input(path) or any(self._neighbours.users(path, self.folder))

    def other_user(self, path: Path) -> str:
        users = (user for user in self._neighbours.users(path, self.folder) if user != self.model)
        return next((os.path.relpath(user, self.folder) for user in users), "")

    def obstacle(self, name: str) -> str:
        """Why the new model cannot have a data file of this name. Empty if the name is free, or its file is provably
        the old model's data and nothing else."""
        path = self.folder / name
        if not leads_straight_down(self.folder, name) or is_staging_name(name.partition("/")[0]):
            return "the way to it leads through a link or a file"
        if path == self.model:
            return "the model itself has that name"
        if self.is_input(path):
            return "it is a file of the input"
        if user := self.other_user(path):
            return f"another model may need it, {user!r}"
        ranges = self._old_files.get(resolved(path), [])
        if not os.path.lexists(path) or _holds_only(path, ranges):
            return ""
        if ranges:
            return "it holds more than the old model's data"
        return "another model may need the file that is there (delete it if none does)"

    def is_named_by_old_model(self, name: str) -> bool:
        return resolved(self.folder / name) in self._old_files

    def old_data(self) -> list[str]:
        """The files that nobody needs once the old model has gone."""
        names = sorted({posixpath.normpath(each.location) for each in self._old_ranges})
        return [name for name in names if os.path.lexists(self.folder / name) and not self.obstacle(name)]
