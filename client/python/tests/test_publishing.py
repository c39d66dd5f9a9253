"""The command line and the Python client put a result on the disk in the same way."""

import itertools
import os
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

import disk
import models
import whittle_onnx
from harness import run

CALL_FROM_PYTHON = "import sys, whittle_onnx; whittle_onnx.Client(sys.argv[1]).optimize(*sys.argv[2:])"


@pytest.fixture(params=["server", "program"])
def optimize(request, client):
    return client.optimize if request.param == "server" else whittle_onnx.optimize


@pytest.fixture
def sources(tmp_path):
    return [disk.save(tmp_path / f"source{seed}" / "m.onnx", seed, ["w.bin"]) for seed in range(2)]


@pytest.mark.parametrize("victim", ["python", "whittle"])
def test_a_kill_at_each_step_leaves_a_whole_model_and_the_other_tool_clears_up(server, client, sources, output, victim):
    command = {
        "python": [sys.executable, "-B", "-c", CALL_FROM_PYTHON, server.address, sources[1], output],
        "whittle": ["whittle", "optimize", "-q", sources[1], output],
    }[victim]
    again = whittle_onnx.optimize if victim == "python" else client.optimize
    seen = set()
    for step in itertools.count(1):
        again(sources[0], output)
        assert disk.names(output.parent) == ["small.onnx", "small.onnx.data"]
        environment = disk.sabotage("kill", step) | {"PYTHONPATH": str(Path(whittle_onnx.__file__).parents[1])}
        if (status := subprocess.run(command, env=environment, check=False).returncode) == 0:
            break
        assert status == -signal.SIGKILL
        onnx.checker.check_model(output)
        seen.add((disk.seed_of(output, [0, 1]), ".whittle-" in disk.data_files(output).pop().name))
    assert seen == {(0, False), (1, True), (1, False)}
    assert disk.names(output.parent) == ["small.onnx", "small.onnx.data"]


def test_in_place_onnx_loads_the_model_after_a_kill_at_each_step(tmp_path):
    def data_of(model):
        return onnx.load(model).graph.initializer[0].raw_data

    for step in itertools.count(1):
        model = models.save_heavy(tmp_path / "m.onnx", 2) if step == 1 else tmp_path / "m.onnx"
        weights = data_of(model)
        killed = subprocess.run(
            ["whittle", "optimize", "-q", model, "--in-place"], env=disk.sabotage("kill", step), check=False
        )
        assert data_of(model) == weights
        run("whittle", "optimize", model, "--in-place")
        assert disk.names(tmp_path) == ["m.onnx", "weights.bin"]
        onnx.checker.check_model(model)
        if killed.returncode == 0:
            break
        assert killed.returncode == -signal.SIGKILL


@pytest.mark.parametrize("kept_as", ["v1.onnx", "backup"])
def test_a_renamed_result_keeps_its_data(optimize, sources, output, kept_as):
    optimize(sources[0], output)
    kept = output.rename(output.with_name(kept_as))
    [warning] = optimize(sources[1], output).summary.warnings
    assert (warning.code, kept_as in warning.message) == ("DATA_FILE_RENAMED", True)
    assert (disk.seed_of(kept, [0]), disk.seed_of(output, [1])) == (0, 1)


def test_a_model_that_has_lost_its_data_gets_no_other_models(optimize, sources, output):
    optimize(sources[0], output)
    output.rename(output.with_name("v1.onnx"))
    output.with_name("small.onnx.data").unlink()
    optimize(sources[1], output)
    assert disk.names(output.parent) == ["small.onnx", "small.onnx.data2", "v1.onnx"]


def test_a_file_that_is_more_than_the_old_models_data_stays(optimize, sources, output):
    disk.save(output, 5, ["small.onnx.data"], header=True)
    before = output.with_name("small.onnx.data").read_bytes()
    optimize(sources[0], output)
    assert output.with_name("small.onnx.data").read_bytes() == before
    disk.seed_of(output, [0])


def test_data_that_the_new_result_does_not_need_goes(optimize, sources, output):
    disk.save(output, 5, ["one", "deep/two"])
    optimize(sources[0], output, weights="inline")
    assert list(output.parent.iterdir()) == [output]


def test_a_data_file_goes_through_no_link(optimize, tmp_path, output):
    source = disk.save(tmp_path / "in" / "m.onnx", 0, ["sub/w"])
    (tmp_path / "elsewhere").mkdir()
    (output.parent / "sub").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(whittle_onnx.OptionError, match="through a link"):
        optimize(source, output, weights="same")
    assert disk.names(tmp_path / "elsewhere") == []


def test_a_sample_and_a_bound_array_are_never_the_output(optimize, sources, output):
    output.write_bytes(b"arrays")
    for keywords in ({"sample": output}, {"binds": {"x": output}}):
        with pytest.raises(whittle_onnx.OptionError, match="a file of the input"):
            optimize(sources[0], output, **keywords)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o400])
def test_a_result_is_as_closed_as_the_most_closed_file_of_its_input(optimize, sources, output, mode):
    data = sources[0].with_name("w.bin")
    data.chmod(mode)
    if os.geteuid() == 0:
        for file in (sources[0], data):
            shutil.chown(file, group=4321)
    optimize(sources[0], output)
    for file in output.parent.iterdir():
        assert stat.S_IMODE(file.stat().st_mode) == mode | stat.S_IWUSR
        assert not mode & stat.S_IRGRP or file.stat().st_gid == data.stat().st_gid


def test_runs_at_the_same_time_leave_one_whole_model(sources, output):
    for _ in range(10):
        runs = [subprocess.Popen(["whittle", "optimize", "-q", source, output]) for source in sources * 2]
        assert [each.wait() for each in runs] == [0] * 4
        assert disk.names(output.parent) == ["small.onnx", "small.onnx.data"]
        disk.seed_of(output, [0, 1])


def test_a_link_from_another_folder_follows_its_model(optimize, sources, tmp_path):
    output = tmp_path / "v3" / "model.onnx"
    output.parent.mkdir()
    optimize(sources[0], output)
    for name in ("model.onnx", "model.onnx.data"):
        (tmp_path / name).symlink_to(f"v3/{name}")
    assert not optimize(sources[1], output).summary.warnings
    assert disk.names(output.parent) == ["model.onnx", "model.onnx.data"]
    assert disk.seed_of(tmp_path / "model.onnx", [0, 1]) == 1


def test_an_input_that_is_written_during_the_call_fails_it(client, sources, output):
    with pytest.raises(whittle_onnx.WhittleError, match="replaced while it was being read"):
        client.optimize(sources[0], output, on_event=lambda _: disk.save(sources[0], 1, ["w.bin"]))
    assert not output.exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_in_place_shuts_no_reader_out(sources):
    data = sources[0].with_name("w.bin")
    os.chown(data, 0, 1234)
    data.chmod(0o640)
    run("whittle", "optimize", sources[0], "--in-place")
    assert (data.stat().st_gid, stat.S_IMODE(data.stat().st_mode)) == (1234, 0o640)
    os.chown(data, 1234, 1234)
    assert subprocess.run(["whittle", "optimize", sources[0], "--in-place"], check=False).returncode == 2
