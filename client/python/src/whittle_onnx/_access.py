"""Keeps a result from being open to anyone to whom its input is closed."""

import contextlib
import os
import stat
import sys
from collections.abc import Iterable
from pathlib import Path


def _has_acl(path: Path) -> bool:
    with contextlib.suppress(OSError):
        return sys.platform == "linux" and "system.posix_acl_access" in os.listxattr(path)
    return False


def _for_any_group(mode: int, has_acl: bool) -> int:
    """What holds whichever group the file has. An ACL may shut out anyone by name."""
    everyone = 0 if has_acl else mode & mode >> 3 & stat.S_IRWXO
    return mode & stat.S_IRWXU | everyone << 3 | everyone


class Access:
    """What all of these files allow."""

    def __init__(self, files: Iterable[Path]) -> None:
        found = [(path.stat(), _has_acl(path)) for path in files if path.is_file()]
        groups = {status.st_gid for status, _ in found}
        self._group = groups.pop() if len(groups) == 1 else None
        self._mode = 0o666
        for status, has_acl in found:
            self._mode &= _for_any_group(status.st_mode, has_acl) if has_acl or self._group is None else status.st_mode

    def grant(self, path: Path) -> None:
        """For a file that has just been made, whose mode shows the umask."""
        made = path.stat()
        mode = made.st_mode & (self._mode | stat.S_IRWXU)
        group_decides_reading = bool(mode & stat.S_IRGRP) != bool(mode & stat.S_IROTH)
        if group_decides_reading and (_has_acl(path) or not self._join_group(path, made.st_gid)):
            mode = _for_any_group(mode, has_acl=False)
        # A file system that has no modes refuses this.
        with contextlib.suppress(OSError):
            path.chmod(mode)

    def _join_group(self, path: Path, present: int) -> bool:
        if self._group is None or self._group == present:
            return True
        with contextlib.suppress(OSError):
            os.chown(path, -1, self._group)
            return True
        return False
