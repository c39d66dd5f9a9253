"""The commands `whittle` and `whittled`. The wheel for Linux has the programs in `bin` beside this file."""

import os
import signal
import sys


def _become(name: str) -> None:
    # Python ignores these, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "bin", name), [name, *sys.argv[1:]])


def whittle() -> None:
    _become("whittle")


def whittled() -> None:
    _become("whittled")
