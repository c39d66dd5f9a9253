"""Puts the programs into the wheel of the root's pyproject.toml."""

import os
import re
import runpy
import subprocess
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

ROOT = Path(__file__).resolve().parents[1]
CLIENT = ROOT / "client" / "python"


def install_programs(prefix: Path) -> None:
    # pip's isolation of this build would reach the Python that ./run installs.
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONNOUSERSITE")}
    install = ["exec", "cmake", "--install", "build", "--component", "programs", "--prefix", str(prefix)]
    for words in (["build"], install):
        subprocess.run([ROOT / "run", *words], cwd=ROOT, env=environment, check=True)


def files_to_carry(prefix: Path) -> list[Path]:
    """A wheel holds no links. A library goes under the name of its link, which is the one that programs ask for."""
    files = [path for path in prefix.rglob("*") if path.is_file()]
    targets = {path.parent / path.readlink() for path in files if path.is_symlink()}
    return sorted(set(files) - targets)


def platform_tag() -> str:
    """The programs need the glibc of the sysroot that they are built against, and installing checks that."""
    [(major, minor)] = re.findall(r"sysroot_linux-64=(\d+)\.(\d+)", (ROOT / "environment.yml").read_text())
    return f"manylinux_{major}_{minor}_x86_64"


class ClientMetadata(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        client = tomllib.loads((CLIENT / "pyproject.toml").read_text())["project"]
        metadata.update({name: client[name] for name in ("classifiers", "dependencies", "requires-python")})


class CarryPrograms(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        runpy.run_path(str(CLIENT / "generate.py"), run_name="__main__")
        self._staging = tempfile.TemporaryDirectory()
        prefix = Path(self._staging.name)
        install_programs(prefix)
        make_manylinux = runpy.run_path(str(ROOT / "tools" / "manylinux.py"))["make_manylinux"]
        for path in files_to_carry(prefix):
            make_manylinux(path)
            build_data["force_include"][str(path)] = f"whittle_onnx_engine/{path.relative_to(prefix)}"
        build_data.update(pure_python=False, tag=f"py3-none-{platform_tag()}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._staging.cleanup()
