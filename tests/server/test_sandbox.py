"""A worker that a model has taken over. Each attempt must work without the sandbox, or its failure shows nothing."""

import contextlib
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

import models
from harness import CHECKOUT, PROGRAMS, Whittled, run, wait_for
from whittle_onnx import Client, LimitError, ModelError
from wire import client_of

PRYING = (CHECKOUT / "build/tests/whittled-prying",)


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    settings = {"program": PRYING, "env": os.environ | {"OTEL_EXPORTER_OTLP_HEADERS": "key=secret"}}
    with (
        Whittled(folder, "--workers=1", **settings) as confined,
        Whittled(folder, "--workers=1", "--no-sandbox", **settings) as free,
    ):
        if confined.metric("whittle_sandbox_enforced") < 3:
            pytest.skip("this kernel lacks a part of the sandbox")
        yield confined, free


def attempt(client, action, target):
    with pytest.raises(ModelError) as outcome:
        client.optimize(models.layer(), keep=[action, str(target)])
    return str(outcome.value)


def outcomes(servers, action, target):
    return [attempt(Client(server.address), action, target) for server in servers]


@pytest.mark.parametrize("action", ["read", "write", "empty", "truncate", "remove", "chmod", "touch", "link", "take"])
def test_no_other_file_is_in_reach(servers, tmp_path, action):
    (tmp_path / "secret").write_text("secret")
    assert outcomes(servers, action, tmp_path / "secret") == ["refused", "done"]


def test_no_folder_is_listed_or_added_to(servers, tmp_path):
    assert outcomes(servers, "read", tmp_path) == ["refused", "done"]
    assert outcomes(servers, "write", tmp_path / "new") == ["refused", "done"]


@pytest.mark.parametrize(
    ("action", "family", "kind"),
    [
        ("tcp", socket.AF_INET, socket.SOCK_STREAM),
        ("udp", socket.AF_INET, socket.SOCK_DGRAM),
        ("unix", socket.AF_UNIX, socket.SOCK_STREAM),
        ("datagram", socket.AF_UNIX, socket.SOCK_DGRAM),
    ],
)
def test_no_socket_is_in_reach(servers, tmp_path, action, family, kind):
    with socket.socket(family, kind) as listener:
        listener.bind(("127.0.0.1", 0) if family == socket.AF_INET else str(tmp_path / "s"))
        if kind == socket.SOCK_STREAM:
            listener.listen()
        target = listener.getsockname()[1] if family == socket.AF_INET else tmp_path / "s"
        assert outcomes(servers, action, target) == ["refused", "done"]


@pytest.mark.parametrize(
    ("action", "target"),
    [
        ("signal", "{}"),
        ("trace", "{}"),
        ("memory", "{}"),
        ("limits", "{}"),
        ("read", "/proc/{}/cmdline"),
        ("read", "/proc/{}/environ"),
    ],
)
def test_no_other_process_is_in_reach(servers, action, target):
    if action in ("trace", "memory") and os.geteuid() != 0:
        pytest.skip("the kernel may refuse this to all but root")
    bystander = subprocess.Popen(["sleep", "600"])
    try:
        assert outcomes(servers, action, target.format(bystander.pid)) == ["refused", "done"]
    finally:
        bystander.kill()
        # A tracer hears of the end first.
        with contextlib.suppress(subprocess.TimeoutExpired):
            bystander.wait(0.1)


def test_no_other_program_runs(servers):
    assert outcomes(servers, "run", shutil.which("true")) == ["refused", "done"]


@pytest.mark.skipif(not os.path.exists("/proc/sys/vm/memfd_noexec"), reason="needs Linux 6.3")
def test_nor_can_one_be_put_in_memory(servers):
    assert outcomes(servers, "program-in-memory", "name") == ["refused", "done"]


def test_the_servers_variables_and_log_are_its_own_with_or_without_it(servers):
    assert outcomes(servers, "variable", "PATH") == ["done", "done"]
    assert outcomes(servers, "variable", "OTEL_EXPORTER_OTLP_HEADERS") == ["refused", "refused"]
    # The write has happened, to somewhere else, by the time of the reply.
    assert outcomes(servers, "log", "forged line\n") == ["done", "done"]
    assert not any("forged" in server.log.read_text() for server in servers)


def test_a_flood_of_events_does_not_fill_the_servers_memory(start):
    server = start(program=PRYING)

    def read_late(_):
        wait_for(lambda: server.metric("whittle_worker_restarts_total", "memory_limit") == 1, "the worker's end")

    with pytest.raises(LimitError, match="events pile up"):
        client_of(server, "first").optimize(models.layer(), keep="flood", on_event=read_late)


def test_no_caller_reaches_anothers_kernels(servers, start):
    server = start(program=PRYING)
    assert attempt(client_of(server, "first"), "cache", "kernel") == "done"
    [kernel] = server.spool.rglob("kernel")
    assert attempt(client_of(server, "first"), "read", kernel) == "done"
    for action, target in [("read", kernel), ("write", kernel), ("write", kernel.with_name("other"))]:
        assert attempt(client_of(server, "second"), action, target) == "refused"
    assert server.stop() == 0
    assert list(server.spool.iterdir()) == []


def test_opencl_and_onnx_runtime_work_inside_it(start, model):
    server = start()
    result, summary = client_of(server, "first").optimize(model, device="opencl", verify=True)
    models.assert_is_optimized_layer(result)
    assert [fold.backend for fold in summary.folds] == ["opencl"]
    assert server.metric("whittle_device_busy_seconds_total", "opencl") > 0
    tasks = Path(f"/proc/{server.process.pid}/task").iterdir()
    workers = wait_for(lambda: [pid for task in tasks for pid in (task / "children").read_text().split()], "workers")
    assert any("Seccomp:\t2" in Path(f"/proc/{worker}/status").read_text() for worker in workers)


def said_of_sandbox(server):
    status = run(PROGRAMS / "whittle", "status", "--server", server.address, env={"WHITTLE_TOKEN": "first"})
    [line] = [line for line in status.splitlines() if line.startswith("sandbox")]
    said = line.removeprefix("sandbox").strip()
    wait_for(lambda: f"whittled: sandbox: {said}\n" in server.log.read_text(), "the log")
    return said


def test_without_it_the_log_the_status_and_a_metric_say_so(start):
    server = start("--no-sandbox")
    assert said_of_sandbox(server) == "off"
    assert server.metric("whittle_sandbox_enforced") == 0


def test_a_kernel_without_landlock_is_named(start, model):
    server = start(program=(CHECKOUT / "build/tests/without-landlock", PROGRAMS / "whittled"))
    assert said_of_sandbox(server).startswith("incomplete; no limit on files, which needs Landlock")
    assert server.metric("whittle_sandbox_enforced", "files") == 0
    assert server.metric("whittle_sandbox_enforced", "system_calls") == 1
    models.assert_is_optimized_layer(client_of(server, "first").optimize(model).model)
