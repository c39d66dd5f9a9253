"""Nothing outside holds the server up, and a caller without a token makes it hold little."""

import os
import re
import signal
import socket
import subprocess
import threading
from pathlib import Path

import grpc
import pytest

import models
from harness import PROGRAMS, free_port, run, wait_for
from wire import INLINE, MIB, STREAM, RawCall, begin_upload, client_of, prefix

CHECK, WATCH = "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch"
REFLECTION = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"
SERVING, NOT_SERVING = b"\x08\x01", b"\x08\x02"


def peak_memory(server):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) << 10


def check_health(port):
    with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
        return channel.unary_unary(CHECK)(b"", timeout=30)


@pytest.mark.parametrize(
    "path", [CHECK, WATCH, REFLECTION, INLINE, STREAM, "/whittle.v1.OptimizerService/GetCapabilities", "/no/such"]
)
def test_a_huge_message_without_a_token_is_not_held(start, path):
    server = start()
    check_health(server.port)
    before = peak_memory(server)
    assert RawCall(server.port, path).send(prefix(200 * MIB) + bytes(100 * MIB)) < 20 * MIB
    assert peak_memory(server) - before < 12 * MIB


def test_many_unfinished_messages_without_a_token_are_not_held(start):
    health_port = free_port()
    server = start(f"--health-listen=127.0.0.1:{health_port}")
    for port in (server.port, health_port):
        calls = [RawCall(port, path) for path in (CHECK, WATCH, REFLECTION) * 15]
        assert check_health(port) == SERVING
        for call in calls[:-5]:
            call.await_end()
    assert "whittle.v1.OptimizerService" in run("grpcurl", "-plaintext", server.address, "list")


def test_a_watch_without_a_token_hears_of_the_drain(start):
    server = start()
    with grpc.insecure_channel(server.address) as channel:
        watches = [channel.unary_stream(WATCH)(b"", timeout=60)]
        assert next(watches[0]) == SERVING
        # A finished request is not among the few that a host may have unfinished.
        for _ in range(10):
            watches.append(channel.unary_stream(WATCH)(b"", timeout=60))
            assert next(watches[-1]) == SERVING
        server.process.terminate()
        assert [next(watch) for watch in watches] == [NOT_SERVING] * len(watches)


def test_idle_sockets_on_every_port_cannot_use_up_the_descriptors(start, model):
    health_port = free_port()
    server = start(
        f"--health-listen=127.0.0.1:{health_port}", program=("prlimit", "--nofile=160", PROGRAMS / "whittled")
    )
    upload = RawCall(server.port, STREAM, "first")
    wait_for(lambda: server.metric("whittle_active_calls") == 1, "the call")
    ports = (server.port, health_port, server.metrics_port)
    idle = [socket.create_connection(("127.0.0.1", port)) for port in ports for _ in range(250)]
    assert check_health(health_port) == SERVING
    models.assert_is_optimized_layer(client_of(server, "second").optimize(model).model)
    assert server.metric("whittle_active_calls") == 1
    assert server.metric("whittle_open_connections") <= 60
    for each in (upload, *idle):
        each.close()


def test_calls_past_the_descriptors_are_told_to_try_again(start, model):
    server = start(program=("prlimit", "--nofile=96", PROGRAMS / "whittled"))
    calls = [begin_upload(server, "first", 100, 0) for _ in range(24)]
    wait_for(lambda: "as many files open as it may" in server.log.read_text(), "a refusal")
    assert "IO_ERROR" not in server.log.read_text()
    for call in calls:
        call.close()
    wait_for(lambda: server.metric("whittle_active_calls") == 0, "the calls' end")
    models.assert_is_optimized_layer(client_of(server, "second").optimize(model).model)


def test_an_unread_log_loses_lines_and_counts_them(start, model):
    server = start(stderr=subprocess.PIPE)
    with grpc.insecure_channel(server.address) as channel:
        refused = channel.unary_unary(INLINE)
        for _ in range(3000):
            with pytest.raises(grpc.RpcError, match="TOKEN_INVALID"):
                refused(b"", timeout=30, metadata=[("x-request-id", "x" * 200)])
    models.assert_is_optimized_layer(client_of(server, "second").optimize(model).model)
    dropped = server.metric("whittle_dropped_log_lines_total")
    assert dropped > 0
    threading.Timer(0.5, server.process.terminate).start()
    assert f"whittled: dropped {dropped:.0f} lines".encode() in server.process.stderr.read()


def test_sigterm_ends_it_with_the_log_unread(start):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    os.write(writer, bytes(MIB))
    os.set_blocking(writer, True)
    assert start(stderr=writer).stop() == 0
    os.close(reader)
    os.close(writer)


def test_sigterm_ends_it_while_its_start_hangs(tmp_path):
    os.mkfifo(tmp_path / "tokens")
    with subprocess.Popen(
        [PROGRAMS / "whittled", f"--token-file={tmp_path}/tokens", f"--spool-dir={tmp_path}"]
    ) as server:
        with (tmp_path / "tokens").open("w"):
            server.send_signal(signal.SIGTERM)
            assert server.wait(60) == 0
