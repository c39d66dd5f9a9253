"""The wheel that carries the programs, installed and used as the README says. It fetches a model from the Hub."""

import os
import re
import shutil
import sys

import pytest

import models
from containers import DEBIAN, without_the_build
from harness import CHECKOUT, Whittled, run
from repository import repository_of_the_tree

PACKAGES = CHECKOUT / "build" / "package"
README = (CHECKOUT / "README.md").read_text()
INSTALLS = re.findall(r"^(pip install .*?) *(?:#.*)?$", README, re.MULTILINE)
MODEL = "hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx"
FROM_PYTHON = (
    f"import whittle_onnx; print(whittle_onnx.optimize('{MODEL}', 'py', variants=['fp16', 'q8'], verify=True).summary)"
)
USE = f"""set -e
whittle optimize {MODEL} -o out --variants fp16,q8 --verify
python3 -c "{FROM_PYTHON}"
diff -r out py
"""


def assert_has_variants(folder, said):
    assert "the conversion: passed" in said
    assert sorted(path.name for path in (folder / "out").iterdir()) == ["model_fp16.onnx", "model_quantized.onnx"]


def test_it_is_a_manylinux_wheel_that_fits_an_index():
    [wheel] = PACKAGES.glob("*manylinux*.whl")
    said = " ".join(run("auditwheel", "show", wheel).split())
    assert 'is consistent with the following platform tag: "manylinux_2_34_x86_64"' in said
    assert wheel.stat().st_size < 100_000_000


@pytest.mark.parametrize("install", INSTALLS)
def test_one_install_gives_both_programs_and_the_package(install, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    variables = {
        "PATH": f"{tmp_path}/venv/bin:/usr/local/bin:/usr/bin:/bin",
        "REPOSITORY": f"file://{repository_of_the_tree(tmp_path)}",
    }
    environment = os.environ | variables | {"HF_HOME": str(tmp_path / "hub")}
    run("bash", "-c", install, cwd=CHECKOUT, env=environment)
    assert "onnxruntime" not in run("pip", "list", env=environment)
    assert_has_variants(tmp_path, run(*without_the_build("bash", "-c", f"cd {tmp_path}; {USE}"), env=environment))
    with Whittled(tmp_path, "--workers=1", program=[tmp_path / "venv/bin/whittled"]) as server:
        files = models.save_layer(tmp_path / "in.onnx"), tmp_path / "remote.onnx"
        run(
            *without_the_build("whittle", "optimize", *files, "--verify", f"--server={server.address}"), env=environment
        )
    models.assert_is_optimized_layer(tmp_path / "remote.onnx")


def test_it_works_on_a_bare_debian(tmp_path):
    root = tmp_path / "root"
    run("cp", "--archive", DEBIAN, root)
    shutil.copytree(PACKAGES, root / "work/build/package")
    # What this machine knows of its network's mirrors and authorities.
    own = ["/etc/hosts", "/etc/pip.conf", "/etc/resolv.conf"]
    mounts = [word for path in own for word in ("--ro-bind-try", path, path)]
    mounts += ["--ro-bind", "/etc/ssl/certs/ca-certificates.crt", "/authorities.pem"]
    variables = {name: value for name, value in os.environ.items() if name.startswith("HF_")}
    variables |= {
        "PATH": "/venv/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "HOME": "/root",
        "DEBIAN_FRONTEND": "noninteractive",
    }
    script = f"""set -e
        apt-get update -qq && apt-get install -qq --no-install-recommends python3-venv >/dev/null
        cp /authorities.pem /etc/ssl/certs/ca-certificates.crt
        export SSL_CERT_FILE=/authorities.pem PIP_CERT=/authorities.pem
        python3 -m venv /venv && {INSTALLS[0]}
        {USE}"""
    enter = [
        shutil.which("bwrap"),
        "--bind",
        root,
        "/",
        "--proc",
        "/proc",
        "--dev",
        "/dev",
        *mounts,
        "--chdir",
        "/work",
    ]
    assert_has_variants(root / "work", run(*enter, "bash", "-c", script, env=variables))
