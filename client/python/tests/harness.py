"""The real programs, on loopback. The tests of tests/deploy use these too."""

import contextlib
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]
PROGRAMS = CHECKOUT / "build" / "bin"


def run(*command, **settings):
    """The standard output of a command that must succeed."""
    ended = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **settings)
    assert ended.returncode == 0, f"{command} gave {ended.returncode}:\n{ended.stdout[-4000:]}\n{ended.stderr[-4000:]}"
    return ended.stdout


def wait_for(condition, what, seconds=60):
    """The condition's first true value. An OSError from it counts as not yet."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if value := condition():
                return value
        time.sleep(0.05)
    raise TimeoutError(f"waited {seconds} s for {what}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def fetch(url):
    with urllib.request.urlopen(url, timeout=10) as reply:
        return reply.read().decode()


class Daemon:
    """A process with a log file. As a context manager it runs for the block, and shows the log's end afterwards."""

    def __init__(self, command, log, **settings):
        self.command = list(map(str, command))
        self.log = log
        self._settings = settings

    def is_ready(self):
        return True

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.command, **{"stdout": log, "stderr": log} | self._settings)
        try:
            self.wait_for(self.is_ready)
        except BaseException:
            self.stop()
            raise

    def wait_for(self, condition, seconds=120):
        def check():
            assert self.process.poll() is None, f"{self.command[0]} ended:\n{self.log.read_text()[-4000:]}"
            return condition()

        return wait_for(check, self.command[0], seconds)

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(timeout=180)
        finally:
            self.process.kill()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        print(f"--- {self.log.name}\n{self.log.read_text(errors='replace')[-4000:]}")


class Whittled(Daemon):
    def __init__(self, folder, *flags, program=(PROGRAMS / "whittled",), **settings):
        self.port, self.metrics_port = free_port(), free_port()
        self.address = f"localhost:{self.port}"
        self.spool = folder / f"spool-{self.port}"
        self.spool.mkdir()
        listen = [f"--listen=127.0.0.1:{self.port}", f"--metrics-listen=127.0.0.1:{self.metrics_port}"]
        super().__init__(
            [*program, *listen, f"--spool-dir={self.spool}", *flags], self.spool.with_suffix(".log"), **settings
        )

    def is_ready(self):
        return is_open(self.port) and self.metric("whittle_ready_workers") > 0

    def metric(self, name, label=""):
        """The sum of the metric's series, or of those that have a label such as reason="OK"."""
        lines = fetch(f"http://127.0.0.1:{self.metrics_port}/metrics").splitlines()
        series = (line.rpartition(" ") for line in lines if not line.startswith("#"))
        return sum(float(value) for key, _, value in series if key.partition("{")[0] == name and label in key)


def make_certificate(folder, name, *hosts):
    """A certificate that is its own authority, and its key."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    names = ",".join(f"DNS:{host}" for host in hosts)
    kind = ["-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-days", "2"]
    subject = ["-subj", f"/CN={name}", "-addext", f"subjectAltName={names}"]
    run("openssl", "req", *kind, *subject, "-keyout", key, "-out", certificate)
    return certificate, key
