"""One caller takes all that it can, and another still gets its share."""

import concurrent.futures
import contextlib
import threading

import grpc
import pytest

import models
from harness import wait_for
from whittle_onnx import UnavailableError
from whittle_onnx.v1.service_pb2 import OptimizeRequest
from wire import INLINE, MIB, RawCall, begin_upload, client_of, prefix


def test_disk_is_held_for_what_has_come(start):
    server = start("--max-spool=20MiB")
    calls = [begin_upload(server, "first", 20 * MIB, MIB) for _ in range(5)]
    wait_for(lambda: server.metric("whittle_spool_bytes") == len(calls) * MIB, "the uploads")
    assert server.metric("whittle_active_calls") == len(calls)


def test_a_caller_with_the_whole_spool_gives_way_to_another_alone(start, model):
    server = start("--max-spool=20MiB")
    old = begin_upload(server, "first", 20 * MIB, 12 * MIB)
    new = begin_upload(server, "first", 20 * MIB, 8 * MIB)
    wait_for(lambda: server.metric("whittle_spool_bytes") == 20 * MIB, "the uploads")
    with pytest.raises(UnavailableError, match="other jobs hold too much"):
        client_of(server, "first").optimize(model)
    models.assert_is_optimized_layer(client_of(server, "second").optimize(model).model)
    assert b"SPOOL_FULL: your calls hold more than their share" in new.await_end()
    wait_for(lambda: server.metric("whittle_spool_bytes") == 12 * MIB, "the older upload alone")
    old.close()


def test_a_caller_with_every_place_gives_way(start, model):
    server = start("--queue-length=3", "--jobs-per-caller=4")
    calls = []
    for count in range(1, 5):
        calls.append(begin_upload(server, "first", 100, 0))
        wait_for(lambda count=count: server.metric("whittle_active_calls") == count, "the call")
    models.assert_is_optimized_layer(client_of(server, "second").optimize(model).model)
    assert b"QUEUE_FULL" in calls[-1].await_end()


def test_a_running_job_keeps_its_place_while_idle_calls_have_one(start, model):
    server = start("--queue-length=3", "--jobs-per-caller=4", "--job-timeout=2s")
    idle = [begin_upload(server, "first", 100, 0) for _ in range(3)]
    wait_for(lambda: server.metric("whittle_active_calls") == len(idle), "the idle calls")
    is_running = threading.Event()

    def note(event):
        if event.HasField("pass_statistics"):
            is_running.set()

    with concurrent.futures.ThreadPoolExecutor() as pool:
        job = pool.submit(client_of(server, "first").optimize, models.endless(), verify=True, on_event=note)
        assert is_running.wait(60)
        client_of(server, "second").optimize(model)
        assert job.exception().reason == "JOB_TIME_LIMIT"


def test_inline_calls_on_one_connection_are_not_each_charged_for_all(start):
    server = start("--max-inline=20MiB", "--max-inline-total=20MiB")
    request = OptimizeRequest(model=bytes(2 * MIB)).SerializeToString()
    has_begun = threading.Event()

    def late():
        has_begun.wait(60)
        yield request

    with grpc.insecure_channel(server.address) as channel:
        metadata = [("authorization", "Bearer first")]
        calls = [channel.stream_stream(INLINE)(late(), metadata=metadata) for _ in range(40)]
        wait_for(lambda: server.metric("whittle_active_calls") == len(calls), "the calls")
        has_begun.set()
        for call in calls:
            with pytest.raises(grpc.RpcError, match="MODEL_INVALID"):
                list(call)


def begin_inline(server, token, sent):
    call = RawCall(server.port, INLINE, token)
    wait_for(lambda: server.metric("whittle_active_calls") > 0, "the call")
    call.send(prefix(40 * MIB) + bytes(sent))
    return call


def test_inline_memory_is_held_for_what_has_come_and_is_shared(start):
    server = start("--max-inline=40MiB", "--max-inline-total=40MiB")
    idle = [RawCall(server.port, INLINE, "first") for _ in range(5)]
    wait_for(lambda: server.metric("whittle_active_calls") == len(idle), "the idle calls")
    assert server.metric("whittle_inline_bytes") == 0
    greedy = begin_inline(server, "first", 35 * MIB)
    wait_for(lambda: server.metric("whittle_inline_bytes") > 30 * MIB, "the message")
    assert b"other calls hold too much" in begin_inline(server, "first", 15 * MIB).await_end()
    modest = begin_inline(server, "second", 15 * MIB)
    assert b"more than their share of the server's --max-inline-total" in greedy.await_end()
    wait_for(lambda: 10 * MIB < server.metric("whittle_inline_bytes") < 16 * MIB, "the second caller's message alone")
    assert not modest.has_ended


def test_a_caller_waits_for_one_running_job_and_learns_its_place(start, model):
    server = start("--job-timeout=2s")
    is_over = threading.Event()
    places = []

    def leave_if_over(_):
        if is_over.is_set():
            raise InterruptedError

    def flood():
        with contextlib.suppress(Exception):
            client_of(server, "first").optimize(models.endless(), verify=True, on_event=leave_if_over)

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        for _ in range(6):
            pool.submit(flood)
        wait_for(lambda: server.metric("whittle_queued_jobs") >= 4, "the flood")
        client_of(server, "second").optimize(model, on_event=lambda event: places.append(event.progress.queue_position))
        assert server.metric("whittle_queued_jobs") >= 2
        is_over.set()
    assert set(places) == {0, 1}
