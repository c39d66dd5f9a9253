"""Runs each command of the README, and the first example of each page, and compares what they print."""

import os
import re
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import onnx
import pytest

from harness import CHECKOUT, PROGRAMS, make_certificate, run

BLOCK = re.compile(r"^(?:```|~~~)(\w+)\n(.*?)^(?:```|~~~)$", re.MULTILINE | re.DOTALL)
PAGES = sorted(path.name for path in (CHECKOUT / "docs").glob("*.md"))
# .ci/run runs the first, the example of packages.md the second, and tests/deploy/test_wheel.py each install.
RUN_ELSEWHERE = re.compile(r"(\./run test|\./run package|pip install .*?) *(#.*)?")
GRAPHS = {
    "architecture.md": "g (float[N,3] x) => (y) <int64[1] rest = {-1}> { r = Relu(x)  y = Reshape(r, rest) }",
    "rewrites.md": """g (float[batch,4,8] x) => (float[batch,32] y)
        <int64 zero = {0}, int64[1] axes = {0}, int64[1] rest = {32}> {
        shape = Shape(x)  batch = Gather(shape, zero)  first = Unsqueeze(batch, axes)
        dims = Concat <axis = 0> (first, rest)
        copy = Identity(x)  y = Reshape(copy, dims) }""",
}
# What differs from run to run, or from one processor to the next.
VARYING = re.compile(r"[\d.]+ (?:m?s|KiB)\b|'cpu-[^']*'|(?<=\| )[\d.]+(?= \|)|\b\d+\.\d+e-\d+|(?<=\d)\d(?= +relative)")


def blocks_of(path):
    return BLOCK.findall((CHECKOUT / path).read_text())


@pytest.fixture(scope="session")
def minilm():
    run(PROGRAMS / "whittle", "inspect", "hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx")
    return Path(huggingface_hub.try_to_load_from_cache("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


@pytest.fixture
def folder(tmp_path, minilm):
    """With the files that the examples speak of."""
    (tmp_path / "repository").mkdir()
    for name in ("minilm.onnx", "model.onnx", "my.onnx", "repository/model.onnx"):
        (tmp_path / name).symlink_to(minilm)
    for name in ("run", "tools", "build"):
        (tmp_path / name).symlink_to(CHECKOUT / name)
    return tmp_path


def as_pattern(line):
    words = (
        r"\s+".join(map(re.escape, re.split(r"\s+", part))) for part in VARYING.sub("#", line.strip()).split("...")
    )
    return re.compile(".*".join(words))


def assert_prints(said, expected):
    """The expected lines come in this order."""
    lines = (VARYING.sub("#", line.strip()) for line in said.splitlines())
    for line in expected:
        if line.strip() not in ("", "..."):
            assert any(map(as_pattern(line).fullmatch, lines)), f"{line!r} is missing in:\n{said}"


def run_script(folder, lines):
    """A server that it starts has the usual ports, so it gets a network of its own."""
    script = "\n".join(["set -e", "trap 'jobs -p | xargs -r kill; wait' EXIT", *lines])
    # A reader waits until the server has said that it listens.
    script = re.sub(
        r"^(whittled.*&)(.*)$",
        r"\1\nuntil curl -sf localhost:9464/metrics >/dev/null; do sleep 0.1; done",
        script,
        flags=re.M,
    )
    has_server = "whittled" in script
    network = ["bwrap", "--dev-bind", "/", "/", "--unshare-net"] if has_server else []
    variables = {
        "PATH": f"{PROGRAMS}:{os.environ['PATH']}",
        "PYTHONPATH": f"{CHECKOUT}/client/python/src",
        "WHITTLE_DEMO_DIR": f"{folder}/demo",
    }
    ended = subprocess.run(
        [*network, "bash", "-c", script],
        cwd=folder,
        env=os.environ | variables,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=900,
        check=False,
    )
    assert ended.returncode == 0, ended.stdout
    return ended.stdout


def run_block(folder, language, text):
    lines = text.splitlines()
    if language == "sh":
        run_script(folder, lines)
    elif language == "console":
        said = run_script(
            folder, [line[2:].replace(" && ls ", " && ls -C ") for line in lines if line.startswith("$ ")]
        )
        assert_prints(said, [line for line in lines if not line.startswith("$ ")])
    else:
        (folder / "example.txt").write_text(text)
        run_script(folder, [f"{sys.executable} {'-m doctest' if language == 'pycon' else ''} example.txt"])


@pytest.mark.parametrize(("language", "text"), blocks_of("README.md"), ids=lambda text: text[:20])
def test_the_readme(folder, language, text):
    if "grpcurl" in text:
        text = f"whittled &\n{text}\nwhittle verify model.onnx out.onnx"
    run_block(folder, language, "\n".join(line for line in text.splitlines() if not RUN_ELSEWHERE.fullmatch(line)))


@pytest.mark.parametrize("page", [page for page in PAGES if page != "extending.md"])
def test_the_first_example(folder, page):
    if page in GRAPHS:
        onnx.save(
            onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> {GRAPHS[page]}'),
            folder / "flatten.onnx",
        )
    if page == "verification.md":
        run(PROGRAMS / "whittle", "optimize", folder / "minilm.onnx", folder / "small.onnx")
    if page == "deployment.md":
        make_certificate(folder, "tls", "localhost")
        (folder / "tokens").write_text("secret\n")
    run_block(folder, *blocks_of(f"docs/{page}")[0])


def test_the_rule_that_extending_shows_compiles(tmp_path):
    (_, function), (_, row) = blocks_of("docs/extending.md")[:2]
    source = (
        (CHECKOUT / "core/rules/arithmetic.cc")
        .read_text()
        .replace("}  // namespace\n", function + "}  // namespace\n", 1)
    )
    source, count = re.subn(r'^(?= +\{"[a-z-]+",)', row, source, count=1, flags=re.MULTILINE)
    assert count == 1
    (tmp_path / "arithmetic.cc").write_text(source)
    run(
        "g++",
        "-std=c++23",
        "-fsyntax-only",
        "-Werror=unused-function",
        f"-I{CHECKOUT}",
        f"-I{os.environ['CONDA_PREFIX']}/include",
        tmp_path / "arithmetic.cc",
    )
