"""The image of the Dockerfile."""

import json
import subprocess
from pathlib import Path

import psutil
import pytest

import models
from containers import ContainedServer, Container, open_folder


@pytest.fixture(scope="module")
def config(buildah, image):
    return json.loads(buildah("inspect", "--type=image", image))["Docker"]["config"]


@pytest.fixture(scope="module")
def root(buildah, image):
    return Path(buildah("mount", buildah("from", "--pull-never", image)))


@pytest.fixture
def container(root, config, tmp_path):
    """What an engine makes of the image with --read-only."""
    environment = dict(entry.split("=", 1) for entry in config["Env"])
    volumes = {path: open_folder(tmp_path / f"volume{path}") for path in config["Volumes"]}
    writable = volumes | {"/models": open_folder(tmp_path / "models")}
    return Container(root, environment, int(config["User"].partition(":")[0]), writable=writable)


def test_the_server_optimizes_on_the_cpu_and_on_opencl(container, config, tmp_path):
    def is_healthy(server):
        kind, script = config["Healthcheck"]["Test"]
        assert kind == "CMD-SHELL"
        return subprocess.run(container.command("sh", "-c", script, beside=server), check=False).returncode == 0

    folder = container.writable["/models"]
    models.save_layer(folder / "in.onnx", "in.data")
    (folder / "in.data").chmod(0o644)
    assert not is_healthy(None)
    command = container.command(*config["Entrypoint"], "--allow-unauthenticated")
    with ContainedServer(command, tmp_path / "whittled.log") as server:
        server.wait_for(lambda: is_healthy(server))
        assert psutil.Process(server.pid).uids().effective == 65532
        for device in ("cpu", "opencl"):
            files = ["/models/in.onnx", f"/models/{device}.onnx", f"--report=/models/{device}.json"]
            container.run(
                "whittle", "optimize", *files, f"--device={device}", "--server=localhost:50051", beside=server
            )
            models.assert_is_optimized_layer(folder / f"{device}.onnx")
            assert [fold["backend"] for fold in json.loads((folder / f"{device}.json").read_text())["folds"]] == [
                device
            ]
        assert "sandbox: on" in server.log.read_text()
        assert server.stop() == 0


def test_buildah_runs_it_as_its_own_user(buildah, image):
    said = buildah("run", buildah("from", "--pull-never", image), "--", "sh", "-c", "id -u && whittled --version")
    assert said.startswith("65532\nwhittled ")


def test_it_is_ready_for_nvidia_nodes(root, container):
    assert (root / "etc/OpenCL/vendors/nvidia.icd").read_text() == "libnvidia-opencl.so.1\n"
    assert "compute" in container.environment["NVIDIA_DRIVER_CAPABILITIES"].split(",")
    assert "/usr/local/nvidia/lib64" in container.environment["LD_LIBRARY_PATH"].split(":")


def test_it_holds_nothing_of_the_build(root):
    assert sorted(path.name for path in (root / "opt").iterdir()) == ["pocl", "whittle"]
    assert [path for pattern in ("*.a", "*.hpp", "*.cc", "micromamba", "g++") for path in root.rglob(pattern)] == []
