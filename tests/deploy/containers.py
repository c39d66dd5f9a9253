"""Runs a program much as a container engine would, where none can run: bubblewrap gives the mounts and namespaces."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from harness import CHECKOUT, Daemon, run

DEBIAN = Path(os.environ["WHITTLE_TEST_DEBIAN"])
BUILD_ENVIRONMENT = Path(os.environ["CONDA_PREFIX"])
USER = 65532


@dataclass
class Container:
    """A read-only root with nothing of this machine but the mounts, and a network that has only loopback."""

    root: Path
    environment: dict
    user: int = USER
    read_only: dict = field(default_factory=dict)  # From the path inside to the one outside.
    writable: dict = field(default_factory=dict)

    def command(self, *program, beside=None):
        """`beside` is a running server whose network the program shares."""
        network = ["nsenter", f"--net=/proc/{beside.pid}/ns/net", "bwrap"] if beside else ["bwrap", "--unshare-net"]
        words = [*network, "--overlay-src", self.root, "--tmp-overlay", "/", "--proc", "/proc", "--dev", "/dev"]
        words += ["--ro-bind", "/sys", "/sys", "--ro-bind", "/dev/null", "/etc/resolv.conf"]
        for flag, mounts in (("--ro-bind", self.read_only), ("--bind", self.writable)):
            for inside, outside in mounts.items():
                words += ["--perms", "755", "--dir", Path(inside).parent, flag, outside, inside]
        words += ["--remount-ro", "/", "--chdir", "/", "--clearenv"]
        for name, value in self.environment.items():
            words += ["--setenv", name, value]
        return [*words, "/usr/bin/setpriv", f"--reuid={self.user}", f"--regid={self.user}", "--clear-groups", *program]

    def run(self, *program, beside=None):
        return run(*self.command(*program, beside=beside))


class ContainedServer(Daemon):
    @property
    def pid(self):
        """The server's own. bubblewrap is its parent, and passes on no signal."""
        return self.wait_for(lambda: psutil.Process(self.process.pid).children())[0].pid

    def is_ready(self):
        return psutil.Process(self.pid).name() == "whittled"

    def stop(self):
        if self.process.poll() is None:
            psutil.Process(self.pid).terminate()
        return self.process.wait(timeout=60)


def open_folder(path):
    """A new folder in which any user may write, as in an emptyDir."""
    path.mkdir(parents=True)
    path.chmod(0o777)
    return path


def without_the_build(*command):
    """The command, on this machine but with the checkout and the build environment out of its reach."""
    hidden = [word for folder in (CHECKOUT, BUILD_ENVIRONMENT) for word in ("--tmpfs", folder)]
    return [
        shutil.which("bwrap"),
        "--dev-bind",
        "/",
        "/",
        *hidden,
        "--chdir",
        "/",
        "--unsetenv",
        "CONDA_PREFIX",
        *command,
    ]
