import os

import pytest

import models
import whittle_onnx
from harness import PROGRAMS, Whittled
from whittle_onnx import Client


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    monkeypatch.setenv("PATH", f"{PROGRAMS}:{os.environ['PATH']}")
    monkeypatch.delenv("WHITTLE_TOKEN", raising=False)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Whittled(tmp_path_factory.mktemp("server"), "--workers=1") as server:
        yield server


@pytest.fixture
def client(server):
    return Client(server.address)


@pytest.fixture(params=["server", "program"])
def optimize(request, client):
    return client.optimize if request.param == "server" else whittle_onnx.optimize


@pytest.fixture
def model(tmp_path):
    return models.save_layer(tmp_path / "in" / "model.onnx")


@pytest.fixture
def output(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "small.onnx"
