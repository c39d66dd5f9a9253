"""The registry example, against a real MLflow server."""

import os
import sys
from pathlib import Path

import mlflow
import numpy as np
import pytest

import models
from harness import CHECKOUT, Daemon, Whittled, fetch, free_port, run

EXAMPLE = CHECKOUT / "client/python/examples/mlflow_registry.py"
NAME = "Anna's classifier"


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("mlflow"), free_port()
    stores = [f"--backend-store-uri=sqlite:///{folder}/mlflow.db", f"--artifacts-destination={folder}/artifacts"]
    command = ["mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1", *stores]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with Daemon(command, folder / "mlflow.log", cwd=folder, env=environment) as server:
        server.wait_for(lambda: fetch(f"http://127.0.0.1:{port}/health"))
        mlflow.set_tracking_uri(f"http://127.0.0.1:{port}")
        yield mlflow.MlflowClient()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Whittled(tmp_path_factory.mktemp("server"), "--workers=1") as server:
        yield server


@pytest.fixture
def example(registry, server, tmp_path):
    variables = {"MLFLOW_TRACKING_URI": registry.tracking_uri, "PYTHONPATH": str(CHECKOUT / "client/python/src")}
    return lambda *words: run(
        sys.executable, EXAMPLE, *words, f"--server={server.address}", env=os.environ | variables, cwd=tmp_path
    )


def register(name):
    with mlflow.start_run():
        mlflow.onnx.log_model(models.layer(), name="model", registered_model_name=name, pip_requirements=["onnx"])


def test_a_version_is_optimized_and_registered_once(registry, server, example, tmp_path):
    register("another model")
    register(NAME)
    assert "Registered version 2" in example("another model", 1)

    assert "Registered version 2: 5 nodes became 1" in example(NAME, 1)
    tags = registry.get_model_version(NAME, "2").tags
    assert (tags["whittle.source_version"], tags["whittle.nodes_before"], tags["whittle.nodes_after"]) == (
        "1",
        "5",
        "1",
    )
    assert int(tags["whittle.bytes_after"]) < int(tags["whittle.bytes_before"])
    folder = Path(mlflow.artifacts.download_artifacts(f"models:/{NAME}/2", dst_path=tmp_path / "result"))
    models.assert_is_optimized_layer(mlflow.onnx.load_model(str(folder)))
    rows = np.ones((2, models.WIDTH), np.float32)
    original, optimized = (mlflow.pyfunc.load_model(f"models:/{NAME}/{version}").predict(rows) for version in (1, 2))
    np.testing.assert_allclose(optimized["y"], original["y"], rtol=1e-5)
    assert [file.name for file in folder.glob("*.data")] == ["model.onnx.data"]
    assert (folder / "requirements.txt").exists()

    for version in (1, 2):
        assert "already optimized, as version 2" in example(NAME, version)
    assert sorted(each.version for each in registry.search_model_versions(f'name = "{NAME}"')) == ["1", "2"]
    assert server.metric("whittle_calls_total", 'reason="OK"') == 2


def test_each_variant_becomes_a_version_once(registry, example):
    register("variants")
    assert "Registered version 2 (fp16)" in example("variants", 1, "--variants=fp16")
    said = example("variants", 1, "--variants=fp16,q8")
    assert "already optimized, as version 2" in said
    assert "Registered version 3 (q8)" in said
    tags = registry.get_model_version("variants", "3").tags
    assert tags["whittle.variant"] == "q8"
    rows = np.ones((2, models.WIDTH), np.float32)
    want, got = (mlflow.pyfunc.load_model(f"models:/variants/{version}").predict(rows)["y"] for version in (1, 3))
    assert 0 < np.linalg.norm(got - want) / np.linalg.norm(want) < 0.1 > float(tags["whittle.error"])


def test_an_unknown_version_is_one_line(example):
    with pytest.raises(AssertionError, match="not found") as raised:
        example("absent", 1)
    assert "Traceback" not in str(raised.value)
