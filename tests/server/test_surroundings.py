"""Devices that come and go, and life in a container."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import onnx
import pytest

import models
from harness import PROGRAMS, wait_for
from whittle_onnx import DeadlineError, LimitError, UnavailableError
from wire import MIB, client_of


def children_of(process):
    tasks = Path(f"/proc/{process}/task").iterdir()
    return [int(child) for task in tasks for child in (task / "children").read_text().split()]


def name_of(process):
    return Path(f"/proc/{process}/comm").read_text().strip()


def is_ready(server):
    probe = [PROGRAMS / "whittled-probe", server.address, "whittle.v1.OptimizerService"]
    return subprocess.run(probe, capture_output=True, check=False).returncode == 0


def test_a_lost_device_makes_the_server_unready_until_it_is_back(start, model, tmp_path):
    (tmp_path / "vendors").mkdir()
    driver = tmp_path / "vendors" / "pocl.icd"
    entry = Path(os.environ["CONDA_PREFIX"], "etc/OpenCL/vendors/pocl.icd").read_text()
    driver.write_text(entry)
    server = start("--device=opencl", env=os.environ | {"OCL_ICD_VENDORS": str(driver.parent)})
    client_of(server, "first").optimize(model)

    # Only new processes notice, as when a container loses its GPU.
    driver.unlink()
    for worker in children_of(server.process.pid):
        os.kill(worker, signal.SIGKILL)
    for _ in range(2):
        with pytest.raises(UnavailableError) as refusal:
            client_of(server, "second").optimize(model)
        assert refusal.value.reason == "DEVICE_LOST"
    wait_for(lambda: not is_ready(server), "readiness to go")
    assert server.metric("whittle_device_lost") == 1
    client_of(server, "second").optimize(model, device="cpu")

    driver.write_text(entry)
    wait_for(lambda: is_ready(server), "readiness to come back")
    assert server.metric("whittle_device_lost") == 0
    assert [fold.backend for fold in client_of(server, "second").optimize(model).summary.folds] == ["opencl"]
    assert "the OpenCL device is back" in server.log.read_text()


def test_as_process_one_it_reaps_orphans(start):
    alone = ["unshare", "--map-root-user", "--pid", "--mount-proc", "--kill-child=SIGTERM"]
    if subprocess.run([*alone, "true"], check=False).returncode != 0:
        pytest.skip("no user namespaces")
    server = start("--job-timeout=1s", program=(*alone, PROGRAMS / "whittled"))
    [first] = children_of(server.process.pid)
    try:
        # The worker is killed, and leaves its ONNX Runtime behind.
        with pytest.raises(DeadlineError):
            client_of(server, "first").optimize(models.endless(), verify=True)
        wait_for(lambda: set(map(name_of, children_of(first))) == {"whittle-worker"}, "the orphan to be reaped")
    finally:
        os.kill(first, signal.SIGTERM)


@pytest.fixture
def small_cgroup():
    """Below the test's own."""
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    own = {controllers: path for _, controllers, path in lines}
    group = (
        Path(f"/sys/fs/cgroup/memory{own['memory']}" if "memory" in own else f"/sys/fs/cgroup{own['']}")
        / f"whittle-{os.getpid()}"
    )
    try:
        group.mkdir()
        limit = group / ("memory.limit_in_bytes" if "memory" in own else "memory.max")
        limit.read_text()
        limit.write_text(str(600 * MIB))
    except OSError:
        with contextlib.suppress(OSError):
            group.rmdir()
        pytest.skip("no cgroup with a limit on memory can be made")
    yield group
    wait_for(lambda: group.rmdir() or True, "the cgroup to be empty")


def test_a_job_ends_before_the_container_runs_out_of_memory(small_cgroup, start, model):
    inside = ("sh", "-c", f'echo $$ >{small_cgroup}/cgroup.procs && exec "$@"', "sh", PROGRAMS / "whittled")
    server = start("--job-memory=8GiB", program=inside)
    hungry = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 21]>
        g (float[1] x) => (float[1] y) <int64[1] n = {400000000}> { e = Expand(x, n) s = Sin(e) y = ReduceMax(s) }""")
    with pytest.raises(LimitError, match=r"past its memory limit of 600\.0 MiB"):
        client_of(server, "first").optimize(hungry, verify=True, only=["prune"])
    events = small_cgroup / "memory.events"
    assert "oom_kill 0" in (events if events.exists() else small_cgroup / "memory.oom_control").read_text()
    models.assert_is_optimized_layer(client_of(server, "first").optimize(model).model)


def test_conversions_and_quantizations_are_counted(start, model, tmp_path):
    server = start()
    client_of(server, "first").optimize(model, tmp_path / "out", variants=["fp16", "q8"])
    assert server.metric("whittle_conversions_total", "fp16") == 1
    assert server.metric("whittle_quantizations_total", "int8") == 1
    assert server.metric("whittle_quantization_saved_bytes_total") > 0
    assert server.metric("whittle_pass_seconds_total", '"quantize"') > 0
    assert server.metric("whittle_pass_seconds_total", '"convert"') > 0
