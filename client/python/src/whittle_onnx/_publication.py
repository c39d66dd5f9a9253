"""The one way in which a result gets onto the disk. It takes the same steps as `whittle`: see docs/files.md."""

import contextlib
import filecmp
import itertools
import os
import posixpath
import shutil
from collections.abc import Iterator
from pathlib import Path

from whittle_onnx import _staging
from whittle_onnx._access import Access
from whittle_onnx._errors import OptionError, WhittleError
from whittle_onnx._locations import canonical_location, interim_location, write_relocated
from whittle_onnx._site import Site, resolved
from whittle_onnx._staging import Staging, clear_abandoned, lock_folder, stamp_of
from whittle_onnx.v1.options_pb2 import WEIGHTS_EXTERNAL, WEIGHTS_INLINE, WEIGHTS_SAME, Options

MODEL_NAME = "model.onnx"  # What a reply calls its model.

_NEAR_PROTOBUF_LIMIT = 1 << 30


def _refusal(path: Path, fault: str) -> OptionError:
    return OptionError(f"cannot write {str(path)!r}: {fault}", "OPTION_INVALID")


def _is_plain_name(name: str) -> bool:
    return name == posixpath.normpath(name) and name.partition("/")[0] not in ("", ".", "..") and name != MODEL_NAME


class Destination:
    """Where a result may go. Every name is of the client's making: a reply only picks among them."""

    def __init__(self, output: Path, model_files: dict[str, Path], arrays: list[Path], others: list[Path]) -> None:
        """The model comes first among its files. Bound arrays end up in the result, and other inputs do not."""
        self.output = output
        self.data_names: set[str] = set()
        self.renaming = ""  # Why the data file cannot have the name that was due.
        self.access = Access([*model_files.values(), *arrays, output])
        self._model_files = model_files
        self._stamps = {path: stamp_of(resolved(path)) for path in [*model_files.values(), *arrays]}
        self._inputs = [*model_files.values(), *arrays, *others]
        if not output.parent.is_dir():
            raise _refusal(output, "its folder does not exist; create it first")
        with lock_folder(output.parent):
            site = self.site()
            self.check(site)
            clear_abandoned(site.folder, site.is_needed)

    def site(self) -> Site:
        return Site(self.output, self._inputs)

    def check(self, site: Site) -> None:
        if self.output.exists() and not self.output.is_file():
            raise _refusal(self.output, "it is a folder or a device; give the name of a file")
        if site.is_input(self.output):
            raise _refusal(self.output, "it is a file of the input; write the result somewhere else")
        if self.output.suffix.lower() != ".onnx" and (user := site.other_user(site.model)):
            raise _refusal(self.output, f"the model {user!r} may need it as it is; write somewhere else")

    def check_sources(self) -> None:
        """What was sent of a file that changed meanwhile is a mixture."""
        for path, stamp in self._stamps.items():
            if stamp_of(resolved(path)) != stamp:
                raise WhittleError(f"{str(path)!r} was replaced while it was being read; try again", "IO_ERROR")

    def choose_names(self, options: Options, default_name: str) -> None:
        """Settles `options.data_file_name`, before the job, since it is written into the model."""
        is_given = bool(options.data_file_name)
        options.data_file_name = due = options.data_file_name or default_name
        locations = list(self._model_files)[1:]
        kept = set(map(canonical_location, locations)) if options.weights == WEIGHTS_SAME else set()
        if self._may_have_data(options):
            with lock_folder(self.output.parent):
                site = self.site()
                for name in filter(_is_plain_name, sorted(kept) or ([due] if is_given else [])):
                    if obstacle := site.obstacle(name):
                        raise _refusal(self.output.parent / name, f"{obstacle}; write to a folder of its own")
                if not kept and not is_given and (obstacle := site.obstacle(due)):
                    self.renaming = f"{due!r}: {obstacle}"
                    numbered = (f"{due}{number}" for number in itertools.count(2))
                    options.data_file_name = next(name for name in numbered if not site.obstacle(name))
        self.data_names = set(filter(_is_plain_name, {options.data_file_name, *kept}))

    def _may_have_data(self, options: Options) -> bool:
        """Only then is the output's folder worth reading. The commit checks again in any case."""
        model, *data_files = self._model_files.values()
        is_large = model.stat().st_size > _NEAR_PROTOBUF_LIMIT
        return options.weights != WEIGHTS_INLINE and bool(data_files or is_large or options.weights == WEIGHTS_EXTERNAL)


class Publication:
    """At every instant the destination is the old model or the new one, whole and with its own data."""

    def __init__(self, destination: Destination, staging: Staging) -> None:
        self._destination = destination
        self._staging = staging
        self._data: dict[str, Path] = {}

    def create(self, name: str) -> Path:
        """The empty file for one of a reply's names."""
        if name == MODEL_NAME:
            return self._stage(_staging.MAIN_FILE)
        return self._data.setdefault(name, self._stage(str(len(self._data))))

    def _stage(self, staged_name: str) -> Path:
        path = self._staging.path / staged_name
        path.touch()
        self._destination.access.grant(path)
        return path

    def commit(self) -> None:
        output = self._destination.output
        if output.exists() and any(os.path.lexists(output.parent / name) for name in self._data):
            # The slow work comes before the lock, for which other runs wait.
            for staged in self._data.values():
                self._copy_for_interim_model(staged)
        with lock_folder(self._destination.output.parent):
            site = self._destination.site()
            self._destination.check(site)
            self._destination.check_sources()
            data = {name: path for name, path in self._data.items() if self._needs_placing(site, name, path)}
            steps = [(_staging.NEW, self._staging.path / _staging.MAIN_FILE, data)]
            if any(map(site.is_named_by_old_model, data)):
                steps.insert(0, (_staging.INTERIM, *self._stage_interim_model(data)))
            self._staging.record(
                [(_staging.OLD, stamp_of(site.folder / name), name) for name in site.old_data()]
                + [(role, stamp_of(path), name) for role, _, files in steps for name, path in files.items()]
            )
            try:
                for _, model, files in steps:
                    _install(model, files, site)
            finally:
                self._staging.clear(self._destination.site().is_needed)

    def _needs_placing(self, site: Site, name: str, staged: Path) -> bool:
        path, obstacle = site.folder / name, site.obstacle(name)
        if obstacle and (path == site.model or not path.is_file() or not filecmp.cmp(staged, path, shallow=False)):
            raise _refusal(self._destination.output.parent / name, f"{obstacle}; write to a folder of its own")
        return not obstacle

    def _stage_interim_model(self, data: dict[str, Path]) -> tuple[Path, dict[str, Path]]:
        """No two renames are one step, so the new graph comes first, with its data under other names."""
        locations = {name: interim_location(name, self._staging.path.name) for name in data}
        model = self._stage(_staging.INTERIM_FILE)
        write_relocated(self._staging.path / _staging.MAIN_FILE, locations, model)
        return model, {locations[name]: self._copy_for_interim_model(path) for name, path in data.items()}

    def _copy_for_interim_model(self, staged: Path) -> Path:
        """A hard link would be quicker, but ONNX's own loader refuses a file while it has two names."""
        copy = staged.with_name(f"i{staged.name}")
        return copy if copy.exists() else shutil.copyfile(staged, self._stage(copy.name))


def _install(model: Path, data: dict[str, Path], site: Site) -> None:
    """The model comes last, so that whoever sees it finds its data."""
    for name, staged in data.items():
        (site.folder / name).parent.mkdir(parents=True, exist_ok=True)
        os.replace(staged, site.folder / name)
    os.replace(model, site.model)


@contextlib.contextmanager
def begin(destination: Destination) -> Iterator[Publication]:
    """If it is not committed, nothing of it stays."""
    with lock_folder(destination.output.parent):
        staging = Staging(destination.site().folder)
    try:
        yield Publication(destination, staging)
    finally:
        staging.clear(destination.site().is_needed)
