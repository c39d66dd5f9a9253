"""What Python's users expect, which is the same here and through a server."""

import json
import socket
import sys

import numpy as np
import onnx
import pytest

import models
import whittle_onnx
from harness import CHECKOUT, run
from whittle_onnx import ModelError, OptionError, VerificationError, WhittleError
from whittle_onnx._types import Keywords

ROWS = np.random.default_rng(0).random((4, models.WIDTH))


def test_bytes_give_bytes(optimize):
    models.assert_is_optimized_layer(onnx.load_from_string(optimize(models.layer().SerializeToString()).model))


def test_arrays_need_no_file(optimize, model):
    summary = optimize(model, sample={"x": ROWS[:3]}, calibration={"x": ROWS.tolist()}, dtype="fp16").summary
    assert "[3,64]" in "".join(summary.verification.trials)
    assert summary.accuracy.real_inputs
    assert not optimize(model, binds={"x": ROWS}).model.graph.input


def test_an_input_may_have_any_name_and_hold_text(optimize):
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 21]> g (string[n] file) => (string[n] y) { y = Identity(file) }'
    )
    assert optimize(model, sample={"file": np.array(["a", "é"], object)}).summary.verification.outputs


@pytest.mark.parametrize("keywords", [{}, {"variants": ["fp32", "fp16"]}])
def test_a_dry_run_gives_a_summary_alone(optimize, model, output, keywords):
    for result, summary in (
        optimize(model, dry_run=True, **keywords),
        optimize(model, output, dry_run=True, **keywords),
    ):
        assert result is None
        assert (summary.variants or [summary])[0].output.size.nodes == 1
    assert list(output.parent.iterdir()) == []


def test_a_folder_gives_a_folder_and_its_report(optimize, model, tmp_path):
    (model.parent / "config.json").write_text("{}")
    folder, report = optimize(model.parent, tmp_path / "new", dims={"batch": 2})
    models.assert_is_optimized_layer(folder / "model.onnx")
    assert (report.copied_files, report.models[0].path) == (1, "model.onnx")
    (model.parent / "broken.onnx").write_bytes(b"")
    with pytest.raises(ModelError, match=r"^broken\.onnx: ") as failure:
        optimize(model.parent, tmp_path / "new")
    assert failure.value.summary.copied_models == ["broken.onnx"]


def test_reports_are_written_on_failure_too(optimize, model, tmp_path):
    optimize(model, report=[tmp_path / "r.json", tmp_path / "r.html"])
    assert json.loads((tmp_path / "r.json").read_text())["output"]["size"]["nodes"] == 1
    assert "MatMul" in (tmp_path / "r.html").read_text()
    with pytest.raises(OptionError):
        optimize(model, report=tmp_path / "r.json", dims={"absent": 1})
    assert json.loads((tmp_path / "r.json").read_text())["failure"]["reason"] == "OPTION_INVALID"


def test_events_are_told_and_an_exception_cancels(optimize, model, output):
    def refuse(event):
        if event.HasField("pass_statistics"):
            raise PermissionError(event.pass_statistics.pass_name)

    with pytest.raises(PermissionError, match="prune"):
        optimize(model, output, on_event=refuse)
    assert list(output.parent.iterdir()) == []


def test_a_bar_shows_only_where_it_is_wanted(optimize, model, capfd):
    optimize(model)
    assert capfd.readouterr().err == ""
    optimize(model, progress=True)
    assert "starting" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("make", "keywords", "reason"),
    [
        (lambda: b"no model", {}, "MODEL_INVALID"),
        (lambda: "absent.onnx", {}, "FILE_MISSING"),
        (lambda: 5, {}, "OPTION_INVALID"),
        (models.layer, {"skip": "nothing"}, "OPTION_INVALID"),
        (models.layer, {"block_size": 7}, "OPTION_INVALID"),
        (models.layer, {"sample": "absent.npz"}, "OPTION_INVALID"),
        (models.layer, {"sample": {"z": ROWS}}, "OPTION_INVALID"),
        (models.layer, {"sample": [ROWS]}, "OPTION_INVALID"),
        (models.layer, {"device": "gpu"}, "DEVICE_UNAVAILABLE"),
        (models.layer, {"dtype": "fp16", "max_error": 1e-9}, "VERIFICATION_FAILED"),
        (models.layer, {"timeout": "10s"}, "OPTION_INVALID"),
        (models.endless, {"verify": True, "timeout": 0.5}, "DEADLINE_EXCEEDED"),
    ],
)
def test_both_raise_the_same(client, make, keywords, reason):
    raised = []
    for optimize in (whittle_onnx.optimize, client.optimize):
        with pytest.raises(WhittleError) as failure:
            optimize(make(), **keywords)
        raised.append((type(failure.value), failure.value.reason))
    assert raised == [(raised[0][0], reason)] * 2


def test_a_file_that_cannot_be_written_is_an_os_error(optimize, model):
    with pytest.raises(OSError, match="/proc") as failure:
        optimize(model, "/proc/small.onnx")
    assert failure.value.reason == "IO_ERROR"


def test_a_default_timeout_for_sockets_does_not_matter(model):
    events = []
    socket.setdefaulttimeout(0.001)
    try:
        whittle_onnx.optimize(model, verify=True, on_event=events.append)
    finally:
        socket.setdefaulttimeout(None)
    assert events


def test_warnings_are_logged_and_printed_with_the_changes(optimize, model, caplog):
    summary = optimize(model, opset=13, dims={"batch": 2}).summary
    assert "does not lower it" in caplog.text
    assert "does not lower it" in str(summary)
    assert "input 'x' is now float[2,64]" in str(summary)


def test_simplify_keeps_a_size_that_is_not_positive_and_passes_over_onnxsims_passes():
    with pytest.warns(UserWarning, match="no eliminate_identity"):
        simplified, _ = whittle_onnx.simplify(
            models.layer(), overwrite_input_shapes={"x": [-1, models.WIDTH]}, skipped_optimizers=["eliminate_identity"]
        )
    assert simplified.graph.input[0].type.tensor_type.shape.dim[0].dim_param == "batch"


def test_a_rejection_brings_its_findings(optimize, model):
    with pytest.raises(VerificationError) as failure:
        optimize(model, dtype="fp16", max_error=1e-9)
    assert failure.value.summary.accuracy.outputs[0].error > 1e-9


def test_a_summary_is_a_table_and_a_page(optimize, tmp_path):
    summary = optimize(models.save_layer(tmp_path / "<b>.onnx"), verify=True).summary
    header, row = map(str.split, str(summary).splitlines())
    assert (header[:3], row[:3], row[-1]) == (["model", "nodes", "after"], ["<b>.onnx", "5", "1"], "verified")
    assert "Verification: passed" in summary._repr_html_()
    assert "&amp;lt;b&amp;gt;.onnx" in summary._repr_html_()


def test_simplify_is_onnxsims():
    simplified, is_fit = whittle_onnx.simplify(models.layer(), 3, overwrite_input_shapes={None: [2, models.WIDTH]})
    models.assert_is_optimized_layer(simplified)
    assert is_fit is True
    assert simplified.graph.input[0].type.tensor_type.shape.dim[0].dim_value == 2
    unknown = models.layer()
    unknown.graph.node[2].domain = unknown.opset_import.add(domain="own", version=1).domain
    assert whittle_onnx.simplify(unknown)[1]
    with pytest.warns(UserWarning, match="left as it is"):
        assert whittle_onnx.simplify(unknown, check_n=1) == (unknown, False)


def test_a_job_between_files_loads_nothing_heavy(model, output):
    program = "import sys, whittle_onnx; whittle_onnx.optimize(*sys.argv[1:]); print(*sys.modules)"
    loaded = run(sys.executable, "-c", program, model, output, cwd=CHECKOUT / "client/python/src").split()
    assert {"grpc", "huggingface_hub", "numpy", "onnx", "tqdm"} & set(loaded) == set()


def test_each_option_has_a_type_hint():
    fields = {name.removesuffix("_file") for name in whittle_onnx.Options.DESCRIPTOR.fields_by_name}
    assert fields - set(Keywords.__annotations__) == {"variant_data_file_names"}
