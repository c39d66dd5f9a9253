"""The Dockerfile, on base images that are made here, so that no image registry is needed."""

import json
import os
import subprocess
from pathlib import Path

import psutil
import pytest

import models
from containers import DEBIAN, ContainedServer, Container, open_folder
from harness import CHECKOUT, run

CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    storage = tmp_path_factory.mktemp("buildah")
    # buildah keeps its cache mounts under TMPDIR. With them, only the first build compiles everything.
    caches = Path(os.environ["WHITTLE_CACHE"], "buildah")
    caches.mkdir(exist_ok=True)
    environment = os.environ | {"BUILDAH_FORMAT": "docker", "BUILDAH_ISOLATION": "chroot", "TMPDIR": str(caches)}
    flags = ["--storage-driver=vfs", f"--root={storage}/root", f"--runroot={storage}/run"]
    yield lambda *words: run("buildah", *flags, *words, env=environment).strip()
    run("rm", "-rf", storage)


@pytest.fixture(scope="module")
def image(buildah):
    base = buildah("from", "scratch")
    buildah("add", base, DEBIAN, "/")
    buildah("commit", base, "localhost/runtime-base")
    buildah("add", base, Path(os.environ["WHITTLE_TEST_MICROMAMBA"]).resolve(), "/usr/local/bin/micromamba")
    buildah("add", base, CERTIFICATES, CERTIFICATES)
    # pip has authorities of its own, which may not know this network's mirror.
    buildah("config", f"--env=PIP_CERT={CERTIFICATES}", base)
    buildah("commit", base, "localhost/build-base")
    bases = ["--build-arg=BUILD_IMAGE=localhost/build-base", "--build-arg=RUNTIME_IMAGE=localhost/runtime-base"]
    buildah("build", "--pull-never", *bases, "--tag=localhost/whittle", CHECKOUT)
    return "localhost/whittle"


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
        assert server.stop() == 0


def test_buildah_runs_it_as_its_own_user(buildah, image):
    said = buildah("run", buildah("from", "--pull-never", image), "--", "sh", "-c", "id -u && whittled --version")
    assert said.startswith("65532\nwhittled ")


def test_it_is_ready_for_nvidia_nodes(root, container):
    assert (root / "etc/OpenCL/vendors/nvidia.icd").read_text() == "libnvidia-opencl.so.1\n"
    assert "compute" in container.environment["NVIDIA_DRIVER_CAPABILITIES"].split(",")


def test_it_holds_nothing_of_the_build(root):
    assert sorted(path.name for path in (root / "opt").iterdir()) == ["pocl", "whittle"]
    assert [path for pattern in ("*.a", "*.hpp", "*.cc", "micromamba", "g++") for path in root.rglob(pattern)] == []
