"""What holds both through a server and with the installed program."""

import hashlib

import onnx
import pytest

import models
from harness import run
from whittle_onnx import ModelError, OptionError, Options


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_message_gives_a_message_and_stays_as_it_was(optimize):
    original = models.layer()
    result, summary = optimize(original)
    models.assert_is_optimized_layer(result)
    assert (summary.input.size.nodes, summary.output.size.nodes) == (5, 1)
    assert original == models.layer()


def test_a_path_gives_a_path_and_a_summary_of_its_files(optimize, model, output):
    result = optimize(str(model), str(output))
    assert result.model == output
    models.assert_is_optimized_layer(output)
    [file] = result.summary.output.files
    assert (file.name, file.sha256) == ("small.onnx", hashlib.sha256(output.read_bytes()).hexdigest())
    assert list(output.parent.iterdir()) == [output]


@pytest.mark.parametrize("weights", ["auto", "inline", "same"])
def test_files_are_those_of_the_command_line(optimize, tmp_path, output, weights):
    (tmp_path / "data").mkdir()
    model = models.save_layer(tmp_path / "modèle 1.onnx", "./data/poids é.bin")
    (tmp_path / "expected").mkdir()
    run("whittle", "optimize", model, tmp_path / "expected" / output.name, "--weights", weights)
    optimize(model, output, weights=weights)
    assert contents(output.parent) == contents(tmp_path / "expected")


def test_without_an_output_external_weights_are_loaded(optimize, tmp_path):
    models.assert_is_optimized_layer(optimize(models.save_layer(tmp_path / "model.onnx", "weights.bin")).model)


def test_links_are_followed_as_in_a_hugging_face_cache(optimize, tmp_path):
    models.save_layer(tmp_path / "blobs" / "model.onnx", "weights.bin")
    (tmp_path / "snapshot").mkdir()
    for name, blob in (("model.onnx", "1f"), ("weights.bin", "2e")):
        (tmp_path / "snapshot" / name).symlink_to((tmp_path / "blobs" / name).rename(tmp_path / "blobs" / blob))
    models.assert_is_optimized_layer(optimize(tmp_path / "snapshot" / "model.onnx").model)


def test_options_reach_the_job(optimize, model):
    base = Options(skip=["remove-identity"], max_growth_bytes=1)
    result, summary = optimize(model, options=base, max_growth_bytes=1000, dims={"batch": 3}, device="opencl")
    assert result.graph.output[0].type.tensor_type.shape.dim[0].dim_value == 3
    assert summary.options.skip == ["remove-identity"]
    assert summary.options.max_growth_bytes == 1000
    assert [fold.backend for fold in summary.folds] == ["opencl"]


@pytest.mark.parametrize(
    ("keywords", "batch"), [({"input_shapes": {"x": [5, models.WIDTH]}}, 5), ({"dims": {"batch": (7, 7)}}, 7)]
)
def test_sizes_can_be_fixed(optimize, model, keywords, batch):
    assert optimize(model, **keywords).model.graph.input[0].type.tensor_type.shape.dim[0].dim_value == batch


@pytest.mark.parametrize(
    ("keywords", "said"),
    [
        ({"devise": "cpu"}, "no option 'devise'; did you mean device"),
        ({"device": "cuda"}, "give one of auto, cpu, opencl, gpu"),
        ({"max_growth_bytes": "1MiB"}, "max_growth_bytes cannot be '1MiB'"),
        ({"dims": {"batch": (1, 2, 3)}}, "at most 2 values"),
        ({"skip": "remove-identiti"}, "remove-identity"),
    ],
)
def test_a_wrong_option_is_named(optimize, model, keywords, said):
    with pytest.raises(OptionError, match=said):
        optimize(model, **keywords)


@pytest.mark.parametrize("content", [b"", b"\x3a\xff\xff\xff\x7f", b"version https://git-lfs.github.com/spec/v1\n"])
def test_a_broken_model_leaves_the_old_output(optimize, model, output, content):
    model.write_bytes(content)
    output.write_bytes(b"old")
    with pytest.raises(ModelError):
        optimize(model, output)
    assert contents(output.parent) == {output.name: b"old"}


def test_a_missing_file_is_named(optimize, tmp_path):
    with pytest.raises(ModelError, match=r"absent\.onnx"):
        optimize(tmp_path / "absent.onnx")
    model = models.save_layer(tmp_path / "model.onnx", "weights.bin")
    with pytest.raises(ModelError, match="give the model's path"):
        optimize(onnx.load(model, load_external_data=False))
    (tmp_path / "weights.bin").unlink()
    with pytest.raises(ModelError, match=r"'weights\.bin' is missing"):
        optimize(model)


@pytest.mark.parametrize("location", ["../private.bin", "{folder}/private.bin", "link.bin", "absent/../link.bin"])
def test_a_model_cannot_pull_in_a_file_from_elsewhere(optimize, tmp_path, model, location):
    (tmp_path / "private.bin").write_bytes(b"1234")
    (model.parent / "link.bin").symlink_to(tmp_path / "private.bin")
    message = models.layer()
    message.graph.initializer.append(models.external_tensor("taken", location.format(folder=tmp_path)))
    model.write_bytes(message.SerializeToString())
    with pytest.raises(ModelError, match=r"outside the model's folder|relative|missing"):
        optimize(model)


@pytest.mark.parametrize(
    ("name", "weights", "said"),
    [
        ("in/model.onnx", "auto", "a file of the input"),
        ("in/small.onnx", "same", "a file of the input"),
        ("other/small.onnx", "same", "another model may need"),
        ("absent/small.onnx", "auto", "folder does not exist"),
        ("other", "auto", "a folder or a device"),
        ("new/", "auto", "it is a folder"),
    ],
)
def test_no_file_is_lost_to_an_output(optimize, tmp_path, name, weights, said):
    model = models.save_layer(tmp_path / "in" / "model.onnx", "weights.bin")
    models.save_layer(tmp_path / "other" / "model.onnx", "weights.bin")
    before = contents(tmp_path)
    with pytest.raises(OptionError, match=said):
        optimize(model, f"{tmp_path}/{name}", weights=weights)
    assert contents(tmp_path) == before
