import os

import pytest
from workbench import Bench

# Before the library is loaded.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def pytest_addoption(parser):
    parser.addoption(
        "--update", action="store_true", help="write the tables of core/ops anew, in place of checking them"
    )


@pytest.fixture
def updates(request):
    return request.config.getoption("--update")


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
