"""Optimizes through a server."""

import itertools
import logging
import os
import random
import re
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, Unpack, overload

import grpc
import onnx

from whittle_onnx._credentials import Credentials
from whittle_onnx._download import download
from whittle_onnx._engine import run_engine
from whittle_onnx._errors import OptionError, UnavailableError, VerificationError
from whittle_onnx._job import Job, run_job
from whittle_onnx._options import attachments_of
from whittle_onnx._publication import Destination
from whittle_onnx._status import error_of, hinted_delay_seconds
from whittle_onnx._types import Keywords, ModelArgument, PathArgument, Result
from whittle_onnx._upload import InputFile, Upload, display_name, find_files, plan_upload
from whittle_onnx._variants import folder_for, outputs_of
from whittle_onnx.v1 import service_pb2 as service
from whittle_onnx.v1.options_pb2 import Options
from whittle_onnx.v1.report_pb2 import FolderReport, Summary

_SERVICE = "/whittle.v1.OptimizerService"
_MAX_PORT = 65535
_FIRST_DELAY_SECONDS = 0.1
_LONGEST_DELAY_SECONDS = 15.0
_LONGEST_HINT_SECONDS = 60.0
_CHANNEL_OPTIONS = (
    # A summary lists every file and operator, and can pass the default of 4 MiB.
    ("grpc.max_receive_message_length", 64 << 20),
    # Each attempt has a connection of its own, so that a balancer of connections can send it to another replica.
    ("grpc.use_local_subchannel_pool", 1),
    # A fixed window: gRPC's own would read ahead of a slow disk by a hundred MiB.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 8 << 20),
    # Notices a server that has vanished. Gateways may take offence at pings under five minutes apart.
    ("grpc.keepalive_time_ms", 360_000),
)

_log = logging.getLogger("whittle_onnx")
Reply = TypeVar("Reply")


class _CallbackError(Exception):
    """Carries a failure of the caller's own gRPC calls past our retries."""


class Client:
    """A Whittle server, as in Client("localhost:50051"). It holds no connection, and is safe on any thread.

    Any `tls_*` file turns TLS on; `tls=True` alone trusts gRPC's public roots. The token is `token`, the first one
    in `token_file`, or WHITTLE_TOKEN. A call to a server that is unavailable is repeated up to `retries` times.
    """

    def __init__(
        self,
        address: str,
        *,
        tls: bool = False,
        tls_ca: PathArgument | None = None,
        tls_cert: PathArgument | None = None,
        tls_key: PathArgument | None = None,
        token: str | None = None,
        token_file: PathArgument | None = None,
        retries: int = 12,
    ) -> None:
        # gRPC would silently wrap a larger port around.
        port = re.fullmatch(r"[^/]+:(0|[1-9][0-9]*)", address)
        if port is None or int(port[1]) > _MAX_PORT:
            raise OptionError(
                f"{address!r} is no server address; give HOST:PORT, as in localhost:50051", "OPTION_INVALID"
            )
        self._address = address
        self._credentials = Credentials(tls, tls_ca, tls_cert, tls_key, token, token_file)
        self._retries = retries

    @overload
    def optimize(self, model: bytes, output: None = None, **keywords: Unpack[Keywords]) -> Result[bytes]: ...

    @overload
    def optimize(
        self, model: PathArgument | onnx.ModelProto, output: None = None, **keywords: Unpack[Keywords]
    ) -> Result[onnx.ModelProto]: ...

    @overload
    def optimize(self, model: ModelArgument, output: PathArgument, **keywords: Unpack[Keywords]) -> Result[Path]: ...

    def optimize(self, model: ModelArgument, output: PathArgument | None = None, **keywords: Any) -> Result[Any]:
        """As whittle_onnx.optimize, on the server. `timeout` is for all attempts together.

        `request_id` goes to the server's log.
        """
        return run_job(self._run, model, output, **keywords)

    def _run(self, job: Job) -> Summary | FolderReport:
        if job.reports or job.source.is_dir():
            flags = [f"--server={self._address}", f"--retries={self._retries}", *self._credentials.flags()]
            return run_engine(job, flags, self._credentials.read_token())
        files = find_files(job.source)
        outputs = {} if job.output is None else outputs_of(job.options, job.source, job.output)
        with folder_for(job.options, job.output):
            destinations = self._plan_destinations(job, files, outputs)
            start, sent = plan_upload(files, job.options, job.sample)
            metadata = self._credentials.metadata() + _tracing_headers(job.request_id)
            summaries = self._call(
                lambda channel, seconds: _stream(
                    channel, Upload(start, sent, job.progress), destinations, job, timeout=seconds, metadata=metadata
                ),
                job.timeout,
            )
        for name, summary in summaries.items():
            _finish(summary, job.source, destinations.get(name))
        if not job.options.variants:
            return summaries[""]
        first = next(iter(summaries.values()))
        return Summary(version=first.version, options=job.options, input=first.input, variants=summaries.values())

    def _plan_destinations(
        self, job: Job, files: Mapping[str, InputFile], outputs: Mapping[str, Path]
    ) -> dict[str, Destination]:
        if not outputs:
            return {}
        arrays = [Path(getattr(holder, field)) for holder, field in attachments_of(job.options)]
        others = [*self._credentials.files(), *filter(None, [job.sample])]
        paths = {name: file.path for name, file in files.items()}
        destinations = {name: Destination(path, paths, arrays, others) for name, path in outputs.items()}
        _choose_data_names(destinations, job.options)
        return destinations

    def capabilities(self, *, timeout: float | None = 30) -> service.GetCapabilitiesResponse:
        """The server's version, rewrites, devices and limits."""

        def attempt(channel: grpc.Channel, seconds: float | None) -> service.GetCapabilitiesResponse:
            call = channel.unary_unary(f"{_SERVICE}/GetCapabilities")
            reply = call(b"", timeout=seconds, metadata=self._credentials.metadata())
            return service.GetCapabilitiesResponse.FromString(reply)

        return self._call(attempt, timeout)

    def _connect(self) -> grpc.Channel:
        tls = self._credentials.for_channel()
        if tls is None:
            return grpc.insecure_channel(self._address, _CHANNEL_OPTIONS)
        return grpc.secure_channel(self._address, tls, _CHANNEL_OPTIONS)

    def _call(self, attempt: Callable[[grpc.Channel, float | None], Reply], timeout: float | None) -> Reply:
        """gRPC's own retries end once an upload outgrows their buffer, so these are ours."""
        started = time.monotonic()

        def seconds_left() -> float | None:
            return None if timeout is None else timeout - (time.monotonic() - started)

        backoff = _FIRST_DELAY_SECONDS
        for retries_used in itertools.count():
            try:
                with self._connect() as channel:
                    return attempt(channel, seconds_left())
            except _CallbackError as carrier:
                raise carrier.__cause__ or carrier from None
            except grpc.RpcError as failure:
                error = error_of(failure, self._address)
                delay = min(hinted_delay_seconds(failure), _LONGEST_HINT_SECONDS) + backoff * random.uniform(0.5, 1)
            left = seconds_left()
            is_too_late = left is not None and delay >= left
            if not isinstance(error, UnavailableError) or retries_used >= self._retries or is_too_late:
                break
            _log.warning("trying again in %.1f s: %s", delay, error)
            time.sleep(delay)
            backoff = min(2 * backoff, _LONGEST_DELAY_SECONDS)
        raise error


def _tracing_headers(request_id: str | None) -> list[tuple[str, str]]:
    headers = {"x-request-id": request_id or "", "traceparent": os.environ.get("TRACEPARENT", "")}
    return [(name, value) for name, value in headers.items() if value and value.isascii() and value.isprintable()]


def _choose_data_names(destinations: Mapping[str, Destination], options: Options) -> None:
    if not options.variants:
        destinations[""].choose_names(options, f"{display_name(destinations[''].output)}.data")
    for variant in options.variants:
        own = Options(weights=options.weights)
        destinations[variant].choose_names(own, f"{display_name(destinations[variant].output)}_data")
        options.variant_data_file_names.append(own.data_file_name)


def _finish(summary: Summary, source: Path, destination: Destination | None) -> None:
    """A job does not know what the caller calls its models."""
    summary.input.files[0].name = display_name(source)
    if destination is None:
        return
    if summary.output.files:
        summary.output.files[0].name = display_name(destination.output)
    if destination.renaming and len(summary.output.files) > 1:
        said = f"the weights are in {summary.output.files[1].name!r}, and not in {destination.renaming}"
        summary.warnings.add(code="DATA_FILE_RENAMED", message=said)


def _stream(
    channel: grpc.Channel,
    upload: Upload,
    destinations: Mapping[str, Destination],
    job: Job,
    **settings: Any,
) -> dict[str, Summary]:
    call = channel.stream_stream(
        f"{_SERVICE}/OptimizeStream",
        service.OptimizeStreamRequest.SerializeToString,
        service.OptimizeStreamResponse.FromString,
    )
    responses = call(upload.messages(), **settings)
    rejection = None

    def events() -> Iterator[service.Event]:
        nonlocal rejection
        for response in responses:
            rejection = response.event.rejection if response.event.HasField("rejection") else rejection
            yield response.event

    try:
        return download(events(), destinations, job.progress)
    except grpc.RpcError as failure:
        if failure is job.progress.failure:
            raise _CallbackError from failure
        if rejection is not None:
            error = error_of(failure, "the server")
            _finish(rejection, job.source, None)
            rejection.failure.reason, rejection.failure.message = error.reason or "", str(error)
            error.summary = rejection
            if isinstance(error, VerificationError):
                raise error from None
        if upload.failure:
            raise upload.failure from None
        raise
