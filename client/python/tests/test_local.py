import re

import pytest

import models
import whittle_onnx
from harness import run
from whittle_onnx._flags import SPELLINGS, flag_of


def fields_of(message):
    for field in message.fields:
        yield field
        if field.message_type and not field.is_repeated:
            yield from fields_of(field.message_type)


def test_every_option_has_its_flag():
    flags = re.findall(r"--[a-z0-9-]+", run("whittle", "optimize", "--help"))
    # The command line names the data file after its output.
    fields = [field for field in fields_of(whittle_onnx.Options.DESCRIPTOR) if "data_file_name" not in field.name]
    assert [field.name for field in fields if flag_of(field) not in flags] == []
    assert {field.message_type.name for field in fields if field.message_type and field.is_repeated} == set(SPELLINGS)


def test_no_server_is_asked(monkeypatch, server, model):
    monkeypatch.setenv("WHITTLE_SERVER", server.address)
    calls = server.metric("whittle_calls_total")
    models.assert_is_optimized_layer(whittle_onnx.optimize(model).model)
    assert server.metric("whittle_calls_total") == calls


def test_a_missing_program_is_named(monkeypatch, tmp_path, model):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(whittle_onnx.WhittleError, match="`whittle` is not on the PATH"):
        whittle_onnx.optimize(model)
