"""A hidden folder where files wait until they are whole. `whittle` keeps the same format: see docs/files.md."""

import contextlib
import errno
import os
import re
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

# The staged files that take the destination's name, in turn.
INTERIM_FILE, MAIN_FILE = "interim", "main"
# Which model a data file belongs to.
OLD, INTERIM, NEW = "o", "i", "n"

_JOURNAL = "journal"
_PATIENCE_SECONDS = 60

IsNeeded = Callable[[Path], bool]


def is_staging_name(name: str) -> bool:
    return re.fullmatch(r"\.whittle-[0-9a-f]{16}", name) is not None


def leads_straight_down(folder: Path, name: str) -> bool:
    """Whether the way to a file of this relative name stays inside the folder, through no link and no file."""
    if Path(name).anchor or ".." in Path(name).parts:
        return False
    ways = [folder / way for way in Path(name).parents[:-1]]
    return not any(os.path.lexists(way) and (way.is_symlink() or not way.is_dir()) for way in ways)


def stamp_of(path: Path) -> str:
    try:
        status = path.lstat()
    except OSError:
        return ""
    return "{}-{}-{}.{}".format(status.st_ino, status.st_size, *divmod(status.st_mtime_ns, 10**9))


def _try_lock(descriptor: int) -> bool:
    """False if another process holds it. Windows and some file systems have no locks, and there it is always free."""
    try:
        if sys.platform != "win32":
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True


@contextlib.contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Meanwhile no other run of Whittle's changes its files. Any program can lock a folder, so the wait has an end."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32" and os.access(folder, os.R_OK):
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while not _try_lock(descriptor):
                if time.monotonic() > deadline:
                    raise TimeoutError(f"another program keeps {str(folder)!r} locked; try again when it has ended")
                time.sleep(0.002)
        yield


def _role_in_place(staging: Path, roles: set[str]) -> str:
    if not (staging / MAIN_FILE).exists():
        return NEW
    return INTERIM if INTERIM in roles and not (staging / INTERIM_FILE).exists() else OLD


def _unlink(file: Path) -> bool:
    """False if a later try may succeed."""
    try:
        file.unlink()
    except OSError as error:
        return error.errno in (errno.ENOENT, errno.EACCES, errno.EPERM, errno.EROFS)
    return True


def _clear(staging: Path, journal: BinaryIO, is_needed: IsNeeded) -> None:
    journal.seek(0)
    records = (record.split(" ", 2) for record in os.fsdecode(journal.read()).split("\0"))
    entries = [record for record in records if len(record) == 3]
    in_place = _role_in_place(staging, {role for role, _, _ in entries})
    is_done = True
    for role, stamp, name in entries:
        file = staging.parent / name
        if role == in_place or not leads_straight_down(staging.parent, name):
            continue
        with contextlib.suppress(OSError):
            if stamp_of(file) == stamp and not is_needed(file):
                is_done &= _unlink(file)
            for way in Path(name).parents[:-1]:
                (staging.parent / way).rmdir()
    journal.close()
    if not is_done:
        return
    # It goes first: without the staged files, it would tell another story.
    (staging / _JOURNAL).unlink(missing_ok=True)
    shutil.rmtree(staging, ignore_errors=True)


def clear_abandoned(folder: Path, is_needed: IsNeeded) -> None:
    """Clears up after the processes that died in a folder, which must be locked."""
    for staging in folder.glob(".whittle-*") if sys.platform != "win32" else []:
        if not is_staging_name(staging.name) or staging.is_symlink() or (staging / _JOURNAL).is_symlink():
            continue
        with contextlib.suppress(OSError), (staging / _JOURNAL).open("a+b") as journal:
            if _try_lock(journal.fileno()):
                _clear(staging, journal, is_needed)


class Staging:
    """Its journal lists the files outside it that will be left over if this process stops at any step."""

    def __init__(self, folder: Path) -> None:
        """The folder must be locked."""
        self.path = folder / f".whittle-{secrets.token_hex(8)}"
        self.path.mkdir(0o700)
        self._journal = (self.path / _JOURNAL).open("x+b")
        _try_lock(self._journal.fileno())

    def record(self, entries: list[tuple[str, str, str]]) -> None:
        """The role, stamp and name of each file, before the first change outside."""
        self._journal.write(os.fsencode("".join(" ".join(entry) + "\0" for entry in entries)))
        self._journal.flush()

    def clear(self, is_needed: IsNeeded) -> None:
        """Removes what the journal shows to be left over, and then the staging folder."""
        if not self._journal.closed:
            _clear(self.path, self._journal, is_needed)
