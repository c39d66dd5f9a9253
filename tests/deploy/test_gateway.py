"""A real nginx with deploy/nginx/whittle.conf, in front of two replicas, with TLS on both sides and a token."""

import hashlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import models
import whittle_onnx
from harness import CHECKOUT, PROGRAMS, Daemon, Whittled, free_port, is_open, make_certificate, run, wait_for
from whittle_onnx._progress import Progress
from whittle_onnx._upload import Upload, find_files, plan_upload
from whittle_onnx.v1.service_pb2 import STAGE_IMPORTING, OptimizeStreamRequest, OptimizeStreamResponse

TOKEN = "correct-horse-battery-staple"
NGINX_DEFAULT_TIMEOUT_SECONDS = 60
LONGEST_LOAD_SECONDS = 300


def write_configuration(folder, port, replicas):
    """The shipped file, in which only what an operator puts in is changed."""
    text = (CHECKOUT / "deploy/nginx/whittle.conf").read_text()
    changes = {"listen 443": f"listen 127.0.0.1:{port}", "/etc/nginx/whittle/": f"{folder}/"}
    changes |= {f"whittle-{n}.example.com:50051": f"127.0.0.1:{each.port}" for n, each in enumerate(replicas, 1)}
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    temporary = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "scgi", "uwsgi"))
    frame = f"daemon off; user root; pid {folder}/nginx.pid; events {{}} http {{ access_log off; {temporary}\n{text} }}"
    (folder / "nginx.conf").write_text(frame)
    return folder / "nginx.conf"


class Gateway:
    def __init__(self, folder):
        certificate, key = make_certificate(folder, "ca", "whittle.whittle.svc")
        self.certificate, _ = make_certificate(folder, "gateway", "localhost")
        self.tokens = folder / "tokens"
        self.tokens.write_text(TOKEN)
        flags = [f"--tls-cert={certificate}", f"--tls-key={key}", f"--token-file={self.tokens}"]
        self.replicas = [Whittled(folder, *flags, "--drain-timeout=2m", "--upload-stall=2m") for _ in range(2)]
        self.port = free_port()
        self.address = f"localhost:{self.port}"
        configuration = write_configuration(folder, self.port, self.replicas)
        self.nginx = Daemon(["nginx", "-e", "stderr", "-c", configuration], folder / "nginx.log")

    def with_python(self, model, output):
        whittle_onnx.Client(self.address, tls_ca=self.certificate, token=TOKEN).optimize(model, output)

    def with_command_line(self, model, output):
        access = [f"--server={self.address}", f"--tls-ca={self.certificate}", f"--token-file={self.tokens}"]
        run(PROGRAMS / "whittle", "optimize", model, output, *access)

    def with_one_stream(self, messages):
        """The events of a call that is never repeated."""
        with grpc.secure_channel(self.address, grpc.ssl_channel_credentials(self.certificate.read_bytes())) as channel:
            call = channel.stream_stream(
                "/whittle.v1.OptimizerService/OptimizeStream",
                OptimizeStreamRequest.SerializeToString,
                OptimizeStreamResponse.FromString,
            )
            for response in call(messages, metadata=[("authorization", f"Bearer {TOKEN}")], timeout=300):
                yield response.event


@pytest.fixture
def gateway(tmp_path):
    gateway = Gateway(tmp_path)
    with gateway.replicas[0], gateway.replicas[1], gateway.nginx:
        gateway.nginx.wait_for(lambda: is_open(gateway.port))
        yield gateway


def repeat(send, model, expected, folder, stop):
    """Optimizes the model until told to stop. Gives the number of jobs, each of which had the expected files."""
    folder.mkdir()
    deadline = time.monotonic() + LONGEST_LOAD_SECONDS
    jobs = 0
    while not stop.is_set() and time.monotonic() < deadline:
        send(model, folder / "model.onnx")
        run("diff", "--recursive", "--brief", expected, folder)
        for file in folder.iterdir():
            file.unlink()
        jobs += 1
    return jobs


def local_result(model):
    folder = model.with_suffix(".expected")
    folder.mkdir()
    run(PROGRAMS / "whittle", "optimize", model, folder / "model.onnx")
    return folder


def test_every_job_survives_a_rolling_restart(gateway, tmp_path):
    heavy = models.save_heavy(tmp_path / "heavy.onnx", 400)
    inputs = [heavy, models.save_chain(tmp_path / "chain.onnx", 5000), models.save_layer(tmp_path / "layer.onnx")]
    expected = {model: local_result(model) for model in inputs}
    callers = [(send, model) for send in (gateway.with_python, gateway.with_command_line) for model in inputs]
    stop = threading.Event()
    with ThreadPoolExecutor(len(callers)) as threads:
        loads = [
            threads.submit(repeat, send, model, expected[model], tmp_path / f"caller-{number}", stop)
            for number, (send, model) in enumerate(callers)
        ]
        try:
            for replica in gateway.replicas * 2:
                # Each restart hits a replica that has served, and that has taken a heavy job.
                wait_for(lambda each=replica: each.metric("whittle_calls_total", 'reason="OK"') >= 3, "calls", 120)
                wait_for(lambda each=replica: each.metric("whittle_spool_bytes") >= 400e6, "a heavy job", 120)
                assert replica.stop() == 0
                replica.start()
        finally:
            stop.set()
            jobs = [load.result() for load in loads]
    print(f"jobs of each caller: {jobs}")
    assert min(jobs) >= 1


def upload_of(model):
    return Upload(
        *plan_upload(find_files(model), whittle_onnx.Options(), None), Progress(None, is_shown=False)
    ).messages()


def test_a_running_job_reaches_a_slow_reader_though_its_replica_stops(gateway, tmp_path):
    events = gateway.with_one_stream(upload_of(models.save_heavy(tmp_path / "heavy.onnx", 400)))
    next(event for event in events if event.progress.stage == STAGE_IMPORTING)
    for replica in gateway.replicas:
        replica.process.terminate()
    digest = hashlib.sha256()
    for event in events:
        time.sleep(0.02)
        if event.chunk.file == "model.onnx.data":
            digest.update(event.chunk.data)
    assert event.HasField("summary")
    assert digest.hexdigest() == run("sha256sum", tmp_path / "weights.bin").split()[0]
    assert [replica.process.wait(timeout=30) for replica in gateway.replicas] == [0, 0]


def test_a_stream_outlasts_nginxs_default_time_outs(gateway, tmp_path):
    def pausing_upload():
        start, *rest = upload_of(models.save_layer(tmp_path / "layer.onnx"))
        yield start
        time.sleep(NGINX_DEFAULT_TIMEOUT_SECONDS + 5)
        yield from rest

    *_, last = gateway.with_one_stream(pausing_upload())
    assert last.summary.output.size.nodes == 1


@pytest.mark.parametrize("megabytes", [1, 100])
def test_a_refusal_during_the_upload_keeps_its_reason(gateway, tmp_path, megabytes):
    client = whittle_onnx.Client(gateway.address, tls_ca=gateway.certificate, token="wrong", retries=0)
    model = models.save_heavy(tmp_path / "heavy.onnx", megabytes)
    for _ in range(10):
        with pytest.raises(whittle_onnx.AuthenticationError) as raised:
            client.optimize(model)
        assert raised.value.reason == "TOKEN_INVALID"
