"""Each package works outside the checkout, with the build environment out of reach."""

import json
import os
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

import models
from containers import BUILD_ENVIRONMENT, DEBIAN, ContainedServer, Container, open_folder, without_the_build
from harness import CHECKOUT, Whittled, run
from repository import repository_of_the_tree

PACKAGES = CHECKOUT / "build" / "package"
USE_OF_THE_PYTHON_CLIENT = """
import sys, whittle_onnx
# Their protocol files must fit beside ours.
import google.rpc.error_details_pb2, grpc_health.v1.health_pb2
address, model, folder = sys.argv[1:]
whittle_onnx.Client(address).optimize(model, f"{folder}/remote.onnx", device="cpu", dims={"batch": 2})
whittle_onnx.optimize(model, f"{folder}/local.onnx", device="cpu", dims={"batch": 2})
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Whittled(tmp_path_factory.mktemp("server"), "--workers=1") as server:
        yield server


@pytest.fixture
def bare_debian(installed, tmp_path):
    folder = open_folder(tmp_path / "work")
    models.save_layer(folder / "in.onnx")
    environment = {"PATH": "/some where/bin:/usr/bin", "HOME": "/work"}
    return Container(DEBIAN, environment, read_only={"/some where": installed}, writable={"/work": folder})


def test_the_checksums_are_those_of_the_packages():
    assert run("sha256sum", "--check", "SHA256SUMS", cwd=PACKAGES).count(": OK") == 3


def test_the_archive_optimizes_on_a_bare_debian(bare_debian, tmp_path):
    bare_debian.run("whittle", "optimize", "/work/in.onnx", "/work/local.onnx")
    with ContainedServer(bare_debian.command("whittled", "--spool-dir=/work"), tmp_path / "whittled.log") as server:
        bare_debian.run(
            "whittle", "optimize", "/work/in.onnx", "/work/remote.onnx", "--server=127.0.0.1:50051", beside=server
        )
    for name in ("local.onnx", "remote.onnx"):
        models.assert_is_optimized_layer(tmp_path / "work" / name)


def test_the_archive_finds_the_machines_opencl_driver(bare_debian, tmp_path):
    command = ["whittle", "optimize", "/work/in.onnx", "/work/out.onnx", "--device=opencl", "--report=/work/out.json"]
    # The environment's PoCL stands in for a driver, which counts only once the machine's own folder names it.
    bare_debian.read_only[BUILD_ENVIRONMENT] = BUILD_ENVIRONMENT
    bare_debian.environment["PATH"] += f":{BUILD_ENVIRONMENT}/bin"
    bare_debian.user = 0
    with pytest.raises(AssertionError, match="gave 6"):
        bare_debian.run(*command)
    bare_debian.read_only["/etc/OpenCL/vendors/pocl.icd"] = BUILD_ENVIRONMENT / "etc/OpenCL/vendors/pocl.icd"
    bare_debian.run(*command)
    models.assert_is_optimized_layer(tmp_path / "work" / "out.onnx")
    assert json.loads((tmp_path / "work" / "out.json").read_text())["folds"][0]["backend"] == "opencl"


def from_wheel(_):
    """With the oldest dependencies that the package allows. The other source gets the newest."""
    project = tomllib.loads((CHECKOUT / "client/python/pyproject.toml").read_text())["project"]
    return [*PACKAGES.glob("*-any.whl"), *(requirement.replace(">=", "==") for requirement in project["dependencies"])]


def from_git(folder):
    return [f"whittle-onnx @ git+file://{repository_of_the_tree(folder)}#subdirectory=client/python"]


@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_the_python_client_installs_and_optimizes(installed, server, tmp_path, source):
    requirements = [shutil.copy(each, tmp_path) if isinstance(each, Path) else each for each in source(tmp_path)]
    python = tmp_path / "venv/bin/python"
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run(*without_the_build(python, "-m", "pip", "install", "--no-compile", *requirements, "grpcio-health-checking"))
    model = models.save_layer(tmp_path / "in.onnx", "in.data")
    use = without_the_build(python, "-c", USE_OF_THE_PYTHON_CLIENT, server.address, model, tmp_path)
    run(*use, env=os.environ | {"PATH": f"{installed}/bin:{os.environ['PATH']}"})
    for name in ("local.onnx", "remote.onnx"):
        models.assert_is_optimized_layer(tmp_path / name)


def test_a_cmake_project_links_the_installed_client(server, tmp_path):
    run("cmake", "--install", CHECKOUT / "build", "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    source = shutil.copytree(Path(__file__).with_name("consumer"), tmp_path / "source")
    tools, build = Path(os.environ["WHITTLE_TEST_CONSUMER"]), tmp_path / "build"
    settings = [f"-DCMAKE_PREFIX_PATH={prefix};{tools}", f"-DCMAKE_CXX_COMPILER={tools}/bin/g++"]
    environment = os.environ | {"PATH": f"{tools}/bin:{os.environ['PATH']}"}
    run(*without_the_build("cmake", "-G", "Ninja", "-S", source, "-B", build, *settings), env=environment)
    run(*without_the_build("cmake", "--build", build), env=environment)
    model = models.save_layer(tmp_path / "in.onnx")
    for name, *address in (["local.onnx"], ["remote.onnx", server.address]):
        assert run(*without_the_build(build / "consumer", model, tmp_path / name, *address)) == "5 nodes became 1\n"
        models.assert_is_optimized_layer(tmp_path / name)
