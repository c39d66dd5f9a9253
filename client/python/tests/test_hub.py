"""hf:// inputs, for the command line and for Python. huggingface_hub reads its variables once, so each is a process."""

import json
import os
import subprocess
import sys

import pytest

import models
from harness import CHECKOUT, run
from mock_hub import COMMIT, MockHub, etag_of

PYTHON = """
import json, sys, whittle_onnx
try:
    whittle_onnx.optimize(*sys.argv[1:3])
except whittle_onnx.WhittleError as error:
    print(json.dumps({"failure": {"reason": error.reason, "message": str(error)}}))
"""
MODEL = "hf://own/net/onnx/model.onnx"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    source = models.save_layer(tmp_path / "source" / "model.onnx", "model.onnx_data").parent
    files = {"config.json": b"{}", "notes/é #1.txt": b"text"} | {
        f"onnx/{path.name}": path.read_bytes() for path in source.iterdir()
    }
    hub = MockHub(files)
    for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HF_ENDPOINT", hub.endpoint)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT / "client/python/src"))
    monkeypatch.chdir(tmp_path)
    yield hub
    hub.close()


def with_command_line(address, output="out.onnx"):
    """The failure, or None."""
    subprocess.run(["whittle", "optimize", address, output, "--report=r.json", "-q"], check=False)
    with open("r.json") as report:
        return json.load(report).get("failure")


def with_python(address, output="out.onnx"):
    return json.loads(run(sys.executable, "-c", PYTHON, address, output) or "{}").get("failure")


@pytest.fixture(params=[with_command_line, with_python])
def optimize(request, hub):
    return request.param


def blob_of(hub, tmp_path, path):
    return tmp_path / "home/hub/models--own--net/blobs" / etag_of(path, hub.files[path])


@pytest.mark.parametrize(
    "name", ["own/net", "models/own/net@refs/pr/1", "own/net@a%2Fb", f"own/net@{COMMIT}", "old/name"]
)
def test_a_file_comes_with_its_data_and_no_more(optimize, hub, name):
    assert optimize(f"hf://{name}/onnx/model.onnx") is None
    models.assert_is_optimized_layer("out.onnx")
    assert hub.downloads() == [("/onnx/model.onnx", None), ("/onnx/model.onnx_data", None)]
    # A branch may move between the two.
    assert all(COMMIT in path for is_storage, _, path, _ in hub.requests if path.endswith("_data") and not is_storage)


@pytest.mark.parametrize(
    ("folder", "files"),
    [
        ("", ["config.json", "notes/é #1.txt", "onnx/model.onnx", "onnx/model.onnx_data"]),
        ("/onnx/", ["model.onnx", "model.onnx_data"]),
    ],
)
def test_a_folder_comes_whole(optimize, tmp_path, folder, files):
    assert optimize(f"hf://own/net{folder}", "out") is None
    assert sorted(str(path.relative_to(tmp_path / "out")) for path in (tmp_path / "out").rglob("*.*")) == files


@pytest.mark.parametrize(("first", "second"), [(with_command_line, with_python), (with_python, with_command_line)])
def test_both_share_the_cache(hub, monkeypatch, first, second):
    assert first("hf://own/net", "first") is None
    hub.requests.clear()
    assert second(MODEL) is None
    assert hub.downloads() == []
    hub.requests.clear()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert second(MODEL) is None
    assert second("hf://own/net", "second") is None
    assert "HF_HUB_OFFLINE" in second("hf://own/net/other.onnx")["message"]
    assert hub.requests == []


@pytest.mark.parametrize("is_in_file", [False, True])
def test_the_token_goes_to_the_hub_alone(optimize, hub, monkeypatch, tmp_path, is_in_file):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/token").write_text("secret\n" if is_in_file else "stale")
    monkeypatch.setenv("HF_TOKEN", "" if is_in_file else "secret")
    assert optimize("hf://own/private/onnx/model.onnx") is None
    sent = {
        (is_storage, any("secret" in value for value in headers.values()))
        for is_storage, _, path, headers in hub.requests
        if "model.onnx" in path
    }
    assert sent == {(False, True), (True, False)}


@pytest.mark.parametrize(
    ("address", "reason", "said"),
    [
        ("own/gated/onnx/model.onnx", "TOKEN_INVALID", "is gated; accept its terms"),
        ("own/private/onnx/model.onnx", "FILE_MISSING", "or it is private"),
        ("own/absent", "FILE_MISSING", "no repository 'own/absent'"),
        ("own/net@v9/onnx/model.onnx", "FILE_MISSING", "revision"),
        ("own/net/model.onnx", "FILE_MISSING", "has no 'model.onnx'; the nearest is 'onnx/model.onnx'"),
        ("own/net/notes", "FILE_MISSING", "no .onnx file"),
        ("own", "OPTION_INVALID", "hf://OWNER/NAME"),
        ("own/net/../x.onnx", "OPTION_INVALID", "hf://OWNER/NAME"),
    ],
)
def test_a_failure_has_its_cause(optimize, address, reason, said):
    failure = optimize(f"hf://{address}")
    assert (failure["reason"], said in failure["message"]) == (reason, True), failure


@pytest.mark.parametrize("path", ["onnx/model.onnx_data", "config.json"])
def test_damaged_bytes_do_not_stay_in_the_cache(optimize, hub, path):
    hub.damaged[path] = hub.files[path][::-1]
    assert optimize("hf://own/net", "out")["reason"] == "DIGEST_MISMATCH"
    hub.damaged.clear()
    assert optimize("hf://own/net", "out") is None
    models.assert_is_optimized_layer("out/onnx/model.onnx")


@pytest.mark.parametrize("resumes", [True, False])
def test_a_broken_download_is_taken_up_again(hub, resumes):
    hub.cuts["onnx/model.onnx_data"], hub.resumes = 1000, resumes
    assert with_command_line(MODEL) is None
    models.assert_is_optimized_layer("out.onnx")
    assert hub.downloads()[-1] == ("/onnx/model.onnx_data", "bytes=1000-")


@pytest.mark.parametrize("is_damaged", [False, True])
def test_what_an_earlier_run_left_is_used_if_it_is_sound(hub, tmp_path, is_damaged):
    partial = blob_of(hub, tmp_path, "onnx/model.onnx_data").with_suffix(".incomplete")
    partial.parent.mkdir(parents=True)
    partial.write_bytes(bytes(500) if is_damaged else hub.files["onnx/model.onnx_data"][:500])
    assert with_command_line(MODEL) is None
    models.assert_is_optimized_layer("out.onnx")
    assert [first for _, first in hub.downloads()[1:]] == ["bytes=500-", *[None] * is_damaged]


def test_a_listing_cannot_lead_out_of_the_cache(hub, tmp_path):
    hub.files["../../../../../escaped.onnx"] = b"x"
    assert "outside the repository" in with_command_line("hf://own/net", "out")["message"]
    assert list(tmp_path.rglob("escaped*")) == []


def test_blobs_may_link_on_to_the_caches_own(optimize, hub, client, tmp_path):
    assert optimize(MODEL) is None
    for number, path in enumerate(["onnx/model.onnx", "onnx/model.onnx_data"]):
        shared = tmp_path / f"home/hub/blobs/{number}/blob"
        shared.parent.mkdir(parents=True)
        blob = blob_of(hub, tmp_path, path)
        blob.symlink_to(blob.rename(shared))
    assert optimize(MODEL) is None
    models.assert_is_optimized_layer(
        client.optimize(tmp_path / f"home/hub/models--own--net/snapshots/{COMMIT}/onnx/model.onnx").model
    )


def test_verify_and_inspect_take_it_and_the_cache_is_not_replaced(hub):
    assert with_command_line("hf://own/net", "out") is None
    assert "passed" in run("whittle", "verify", "hf://own/net", "out")
    assert "passed" in run("whittle", "verify", MODEL, "out/onnx/model.onnx")
    assert "== onnx/model.onnx" in run("whittle", "inspect", "hf://own/net")
    with pytest.raises(AssertionError, match="--in-place cannot replace a model on the Hub"):
        run("whittle", "optimize", MODEL, "--in-place")


def test_the_token_does_not_follow_a_listing_elsewhere(optimize, hub, monkeypatch):
    elsewhere = MockHub(hub.files)
    hub.next_pages = elsewhere.endpoint
    monkeypatch.setenv("HF_TOKEN", "secret")
    assert optimize("hf://own/net", "out") is None
    elsewhere.close()
    assert elsewhere.requests
    assert "secret" not in str(elsewhere.requests)


def test_a_snapshot_that_was_optimized_in_place_is_neither_used_nor_touched(optimize, tmp_path):
    assert optimize(MODEL) is None
    snapshot = tmp_path / f"home/hub/models--own--net/snapshots/{COMMIT}/onnx"
    run("whittle", "optimize", snapshot, "--in-place")
    assert "move it away" in optimize(MODEL)["message"]
    models.assert_is_optimized_layer(snapshot / "model.onnx")


def test_a_blob_that_another_tool_left_damaged_is_not_used(optimize, hub, tmp_path):
    assert optimize(MODEL) is None
    blob = blob_of(hub, tmp_path, "onnx/model.onnx_data")
    blob.write_bytes(bytes(blob.stat().st_size))
    assert optimize(MODEL, "again.onnx") is None or optimize(MODEL, "again.onnx") is None
    models.assert_is_optimized_layer("again.onnx")
