import contextlib

import pytest

import models
from harness import Whittled


@pytest.fixture
def model(tmp_path):
    return models.save_layer(tmp_path / "model.onnx")


@pytest.fixture
def start(tmp_path):
    """Starts servers that know the tokens "first" and "second"."""
    (tmp_path / "tokens").write_text("first\nsecond\n")
    with contextlib.ExitStack() as stack:
        yield lambda *flags, **settings: stack.enter_context(
            Whittled(tmp_path, "--workers=1", f"--token-file={tmp_path / 'tokens'}", *flags, **settings)
        )
