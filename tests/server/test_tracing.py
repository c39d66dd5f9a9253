import concurrent.futures
import http.server
import json
import os
import socket
import threading

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

import models
from harness import PROGRAMS, run
from wire import client_of

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


def spans_in(data):
    batches = ExportTraceServiceRequest.FromString(data).resource_spans
    return [span for batch in batches for scope in batch.scope_spans for span in scope.spans]


@pytest.fixture(params=["http/protobuf", "grpc"])
def collector(request):
    """The variables that lead to it, and the spans that it gets."""
    spans = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            assert self.path == "/v1/traces"
            spans.extend(spans_in(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

    export = grpc.unary_unary_rpc_method_handler(lambda data, _: spans.extend(spans_in(data)) or b"")
    service = grpc.method_handlers_generic_handler(
        "opentelemetry.proto.collector.trace.v1.TraceService", {"Export": export}
    )
    over_grpc = grpc.server(concurrent.futures.ThreadPoolExecutor(1), [service])
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as over_http:
        port = over_grpc.add_insecure_port("127.0.0.1:0") if request.param == "grpc" else over_http.server_port
        over_grpc.start()
        threading.Thread(target=over_http.serve_forever, daemon=True).start()
        yield (
            {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}", "OTEL_EXPORTER_OTLP_PROTOCOL": request.param},
            spans,
        )
        over_grpc.stop(None)
        over_http.shutdown()


def records_of(server):
    return [json.loads(line) for line in server.log.read_text().splitlines() if line.startswith("{")]


def test_a_job_has_spans_in_its_callers_trace(start, collector, model, monkeypatch):
    variables, spans = collector
    server = start(env=os.environ | variables)
    monkeypatch.setenv("TRACEPARENT", f"00-{TRACE}-{PARENT}-01")
    summary = client_of(server, "first").optimize(model).summary
    assert server.stop() == 0

    assert {span.trace_id.hex() for span in spans} == {TRACE}
    [call] = [span for span in spans if span.parent_span_id.hex() == PARENT]
    assert call.name == "whittle.v1.OptimizerService/OptimizeStream"
    parts = [span for span in spans if span.parent_span_id == call.span_id]
    passes = [f"pass {each.pass_name}" for each in summary.passes for _ in range(each.runs)]
    assert sorted(span.name for span in parts) == sorted(["upload", "queue", "download", *passes])
    starts = {span.name: span.start_time_unix_nano for span in parts}
    assert starts["upload"] < starts["queue"] < starts["download"] < call.end_time_unix_nano


@pytest.mark.parametrize(
    ("header", "logged"),
    [(f"00-{TRACE}-{PARENT}-01", (TRACE, PARENT)), (f"00-{'0' * 32}-{PARENT}-01", (None, None)), ('x"', (None, None))],
)
def test_the_log_names_a_well_formed_trace(start, model, header, logged):
    server = start()
    variables = {"TRACEPARENT": header, "WHITTLE_TOKEN": "first"}
    run(PROGRAMS / "whittle", "optimize", model, "--dry-run", "--server", server.address, env=variables)
    assert server.stop() == 0
    [record] = records_of(server)
    assert (record.get("trace_id"), record.get("parent_span_id")) == logged


def test_a_silent_collector_holds_up_no_call_and_no_stop(start, model):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_TIMEOUT": "1h",
        }
        server = start(env=os.environ | variables)
        client_of(server, "first").optimize(model)
        silent.settimeout(60)
        with silent.accept()[0]:
            models.assert_is_optimized_layer(client_of(server, "first").optimize(model, timeout=60).model)
            assert server.stop() == 0
