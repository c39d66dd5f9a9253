"""Nothing outside holds the server up, and a caller without a token makes it hold little."""

import concurrent.futures
import contextlib
import os
import re
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import grpc
import pytest

import models
from harness import PROGRAMS, Whittled, free_port, run, wait_for
from whittle_onnx import Client
from whittle_onnx.v1.service_pb2 import STAGE_EXPORTING
from wire import INLINE, MIB, PREFACE, STREAM, RawCall, begin_upload, client_of, prefix

CHECK, WATCH = "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch"
CAPABILITIES = "/whittle.v1.OptimizerService/GetCapabilities"
REFLECTION = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"
SERVING, NOT_SERVING = b"\x08\x01", b"\x08\x02"


def peak_memory(server):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) << 10


def check_health(port):
    with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
        return channel.unary_unary(CHECK)(b"", timeout=30)


@pytest.mark.parametrize("path", [CHECK, WATCH, REFLECTION, INLINE, STREAM, CAPABILITIES, "/no/such"])
def test_a_huge_message_without_a_token_is_not_held(start, path):
    server = start()
    check_health(server.port)
    before = peak_memory(server)
    assert RawCall(server.port, path).send(prefix(200 * MIB) + bytes(100 * MIB)) < 20 * MIB
    assert peak_memory(server) - before < 12 * MIB


def test_nor_is_a_huge_health_request_on_a_server_without_tokens(tmp_path):
    with Whittled(tmp_path, "--workers=1") as server:
        assert RawCall(server.port, CHECK).send(prefix(200 * MIB) + bytes(100 * MIB)) < 20 * MIB


def test_idle_calls_without_a_token_give_way_to_new_ones(start):
    health_port = free_port()
    server = start(f"--health-listen=127.0.0.1:{health_port}")
    for port in (server.port, health_port):
        calls = [RawCall(port, path) for path in (CHECK, WATCH, REFLECTION) * 15]
        assert check_health(port) == SERVING
        # Well before the minute after which all of them would go.
        wait_for(lambda calls=calls: sum(not call.poll() for call in calls) <= 4, "all but a few to end", 30)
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


@pytest.mark.parametrize("limit", range(96, 100))
def test_calls_past_the_descriptors_are_told_to_try_again(start, model, limit):
    server = start(program=("prlimit", f"--nofile={limit}", PROGRAMS / "whittled"))
    calls = [begin_upload(server, "first", 100, 0) for _ in range(24)]
    wait_for(lambda: any(call.poll() and b"QUEUE_FULL" in call.trailers for call in calls), "a refusal")
    assert check_health(server.port) == SERVING
    models.assert_is_optimized_layer(client_of(server, "second").optimize(model).model)


def test_new_connections_outrank_idle_ones_that_have_had_their_call(start):
    server = start(program=("prlimit", "--nofile=160", PROGRAMS / "whittled"))
    idle = []
    for _ in range(70):
        idle.append(RawCall(server.port, CAPABILITIES, "first"))
        idle[-1].send(prefix(0))
        idle[-1].await_end()
    new = [socket.create_connection(("127.0.0.1", server.port), timeout=60) for _ in range(10)]
    assert check_health(server.port) == SERVING
    for connection in new:
        connection.sendall(PREFACE)
        assert connection.recv(9)


def test_a_burst_of_whole_health_checks_is_answered(start):
    with grpc.insecure_channel(start().address) as channel:
        for _ in range(10):
            burst = [channel.unary_unary(CHECK).future(b"", timeout=60) for _ in range(32)]
            assert [check.result() for check in burst] == [SERVING] * len(burst)


def test_a_drain_waits_for_what_a_slow_link_has_yet_to_carry(start, tmp_path):
    server = start()
    is_slow = threading.Event()

    def relay(source, target, is_reply):
        with contextlib.suppress(OSError), source, target:
            while data := source.recv(1 << 16):
                time.sleep(0.05 if is_reply and is_slow.is_set() else 0)
                target.sendall(data)

    def stop_at_export(event):
        if event.progress.stage == STAGE_EXPORTING:
            is_slow.set()
            server.process.terminate()

    with socket.create_server(("127.0.0.1", 0)) as link, concurrent.futures.ThreadPoolExecutor() as pool:
        client = Client(f"127.0.0.1:{link.getsockname()[1]}", token="first", retries=0)
        call = pool.submit(client.optimize, models.save_heavy(tmp_path / "heavy.onnx", 4), on_event=stop_at_export)
        near, far = link.accept()[0], socket.socket()
        far.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        far.connect(("127.0.0.1", server.port))
        pool.submit(relay, near.dup(), far.dup(), is_reply=False)
        pool.submit(relay, far, near, is_reply=True)
        assert call.result().summary.output.size.nodes == 1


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
    with (
        subprocess.Popen(
            [PROGRAMS / "whittled", f"--token-file={tmp_path}/tokens", f"--spool-dir={tmp_path}"]
        ) as server,
        (tmp_path / "tokens").open("w"),
    ):
        server.send_signal(signal.SIGTERM)
        assert server.wait(60) == 0
