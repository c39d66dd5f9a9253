"""Several results of one job: from both clients, the command line and grpcurl."""

import json
import subprocess

import numpy as np
import onnx
import pytest

import whittle_onnx
from harness import CHECKOUT, run

NAMES = {"fp32": "net", "fp16": "net_fp16", "q8": "net_quantized", "q4": "net_q4", "q4f16": "net_q4f16"}
# Of the lossy ones, only float16 is within this.
STRICT = 0.001


def save(path, **settings):
    text = '<ir_version: 8, opset_import: ["" : 17]> g (float[N,160] x) => (float[N,160] y) { y = MatMul(x, w) }'
    model = onnx.parser.parse_model(text)
    weight = np.random.default_rng(0).normal(size=(160, 160)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, **settings)
    return path


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def whittle(*words):
    return subprocess.run(["whittle", *map(str, words)], capture_output=True, text=True, check=False)


@pytest.fixture
def net(tmp_path):
    return save(tmp_path / "in/net.onnx")


@pytest.mark.parametrize("weights", ["inline", "external"])
def test_every_way_gives_what_single_runs_give(client, server, net, tmp_path, weights):
    events = []
    keywords = {"variants": list(NAMES), "weights": weights, "verify": True}
    remote = client.optimize(net, tmp_path / "remote", on_event=events.append, **keywords).summary
    local = whittle_onnx.optimize(net, tmp_path / "local", **keywords).summary
    flags = ["--variants", ",".join(NAMES), "--weights", weights, "--server", server.address]
    assert "net_q4f16.onnx" in run("whittle", "optimize", net, tmp_path / "command", *flags)

    files = contents(tmp_path / "local")
    assert files == contents(tmp_path / "remote") == contents(tmp_path / "command")
    endings = [".onnx", ".onnx_data"] if weights == "external" else [".onnx"]
    assert set(files) == {name + ending for name in NAMES.values() for ending in endings}
    for summary in (remote, local):
        assert [(each.variant, each.output.files[0].name) for each in summary.variants] == [
            (variant, f"{name}.onnx") for variant, name in NAMES.items()
        ]
    assert {event.variant for event in events} == {"", *NAMES}
    assert onnx.load(tmp_path / "local/net.onnx").opset_import[0].version == 17
    single = whittle_onnx.optimize(net, quantize="int4", dtype="fp16").model
    assert onnx.load(tmp_path / "local/net_q4f16.onnx").graph.node == single.graph.node


def test_a_variant_that_fails_costs_only_itself(client, server, net, tmp_path):
    for number, optimize in enumerate((client.optimize, whittle_onnx.optimize)):
        with pytest.warns(UserWarning, match="q4 was not written: too much is lost"):
            summary = optimize(net, tmp_path / str(number), variants=["q4", "fp16"], max_error=STRICT).summary
        assert [each.failure.reason for each in summary.variants] == ["VERIFICATION_FAILED", ""]
        assert list(contents(tmp_path / str(number))) == ["net_fp16.onnx"]
        with pytest.raises(whittle_onnx.VerificationError):
            optimize(net, tmp_path / "none/at all", variants=["q4", "q8"], max_error=STRICT)
        assert not (tmp_path / "none").exists()
    for address in ("", server.address):
        ended = whittle(
            "optimize", net, tmp_path / "out", "--variants=q4,fp16", f"--max-error={STRICT}", "--server", address
        )
        assert (ended.returncode, list(contents(tmp_path / "out"))) == (4, ["net_fp16.onnx"])
        assert "whittle: q4: too much is lost" in ended.stderr


@pytest.mark.parametrize(
    ("output", "keywords", "said"),
    [
        ("out", {"variants": ["q5"]}, "no variant 'q5'"),
        ("out", {"variants": ["q4", "q4"]}, "named twice"),
        ("out", {"variants": ["q4"], "dtype": "fp16"}, "its own --dtype"),
        ("out", {"variants": ["fp32"], "max_error": 0.1}, "loses precision"),
        ("out.onnx", {"quantize": True}, "give one of none, int8, int4"),
        ("out.onnx", {"variants": ["q4"]}, "give a folder"),
        ("in", {"variants": ["fp32", "q4"]}, "a file of the input"),
    ],
)
def test_a_request_that_does_not_fit_writes_nothing(client, net, tmp_path, output, keywords, said):
    for optimize in (client.optimize, whittle_onnx.optimize):
        with pytest.raises(whittle_onnx.OptionError, match=said):
            optimize(net, tmp_path / output, **keywords)
        assert sorted(tmp_path.rglob("*")) == [net.parent, net]


def test_an_exported_folder_comes_out_as_transformers_js_loads_it(tmp_path):
    save(tmp_path / "in/model.onnx", save_as_external_data=True, location="model.onnx_data")
    config = {"model_type": "bert", "layer_norm_eps": 1e-12, "scale": 1.0, "seed": 2**63 + 1}
    (tmp_path / "in/config.json").write_text(json.dumps(config))
    (tmp_path / "in/tokenizer.json").write_text("{}")
    run("whittle", "optimize", tmp_path / "in", tmp_path / "out", "--variants=q8,q4f16", "--convert-io")
    models = ["model_quantized.onnx", "model_q4f16.onnx"]
    assert set(contents(tmp_path / "out")) == {"config.json", "tokenizer.json"} | {
        f"onnx/{name}{ending}" for name in models for ending in ("", "_data")
    }
    settings = {"use_external_data_format": dict.fromkeys(models, 1), "kv_cache_dtype": {"q4f16": "float16"}}
    written = json.loads((tmp_path / "out/config.json").read_text())
    assert repr(dict(list(written.items())[:-1])) == repr(config)
    assert written["transformers.js_config"] == settings
    onnx.checker.check_model(tmp_path / "out/onnx/model_q4f16.onnx")


def test_a_repository_keeps_the_variants_that_are_not_made_anew(tmp_path):
    for name in ("model", "model_q4", "model_fp16"):
        save(tmp_path / f"in/onnx/{name}.onnx")
    old = {"dtype": "q4", "kv_cache_dtype": {"q4f16": "float16", "fp16": "float16"}}
    (tmp_path / "in/config.json").write_text(json.dumps({"transformers.js_config": old}))
    run("whittle", "optimize", tmp_path / "in", tmp_path / "out", "--variants=fp16")
    before, after = contents(tmp_path / "in"), contents(tmp_path / "out")
    assert set(after) == {"config.json", "onnx/model_q4.onnx", "onnx/model_fp16.onnx"}
    assert after["onnx/model_q4.onnx"] == before["onnx/model_q4.onnx"]
    assert len(after["onnx/model_fp16.onnx"]) < 0.6 * len(before["onnx/model_fp16.onnx"])
    assert json.loads(after["config.json"])["transformers.js_config"] == old | {"kv_cache_dtype": {"q4f16": "float16"}}


def test_old_variants_of_an_exported_folder_move_to_the_new_ones(tmp_path):
    for name in ("model", "model_q4", "model_fp16"):
        save(tmp_path / f"in/{name}.onnx")
    (tmp_path / "in/config.json").write_text("{}")
    run("whittle", "optimize", tmp_path / "in", tmp_path / "out", "--variants=q4")
    assert set(contents(tmp_path / "out")) == {"config.json", "onnx/model_q4.onnx", "onnx/model_fp16.onnx"}


def test_the_config_still_holds_for_the_variants_of_an_earlier_run(tmp_path):
    save(tmp_path / "in/model.onnx")
    (tmp_path / "in/config.json").write_text("{}")
    for flags in (["--variants=q4f16", "--convert-io"], ["--variants=q8"]):
        run("whittle", "optimize", tmp_path / "in", tmp_path / "out", "--weights=external", *flags)
    assert json.loads((tmp_path / "out/config.json").read_text())["transformers.js_config"] == {
        "use_external_data_format": {"model_q4f16.onnx": 1, "model_quantized.onnx": 1},
        "kv_cache_dtype": {"q4f16": "float16"},
    }


def test_two_models_do_not_share_a_variant(tmp_path):
    for name in ("m.ONNX", "m.onnx"):
        save(tmp_path / "in" / name)
    ended = whittle("optimize", tmp_path / "in", tmp_path / "out", "--variants=q8")
    assert ended.returncode != 0
    assert "it is a variant of 'm.ONNX'" in ended.stderr
    assert set(contents(tmp_path / "out")) == {"m_quantized.onnx", "m.onnx"}


def test_the_manuals_recipe_for_grpcurl_works(server, net, tmp_path):
    manual = (CHECKOUT / "docs/variants.md").read_text()
    (recipe,) = (block for block in manual.split("```") if "grpcurl -plaintext" in block)
    (tmp_path / "in.onnx").write_bytes(net.read_bytes())
    run(
        "bash",
        "-euo",
        "pipefail",
        "-c",
        recipe.removeprefix("sh").replace("localhost:50051", server.address),
        cwd=tmp_path,
    )
    whittle_onnx.optimize(net, tmp_path / "local", variants=["fp16", "q8"])
    for variant in ("fp16", "q8"):
        assert (tmp_path / f"{variant}.onnx").read_bytes() == (tmp_path / f"local/{NAMES[variant]}.onnx").read_bytes()
