"""--dtype and `whittle verify` of a 16-bit model, from the command line."""

import json

import numpy as np
import onnx
import pytest
from answers import default_session, ort_session
from onnx import TensorProto
from programs import whittle
from rounding import error_of, rounding_session, typed_nodes
from workbench import X, weight


def product_types(model):
    return [own for node, own in typed_nodes(model) if node.op_type in ("MatMul", "Conv", "MatMulNBits")]


def reasons(summary):
    return [reason for region in summary["conversion"]["regions"] for reason in region["reasons"]]


@pytest.mark.parametrize(("dtype", "wanted"), [("fp16", TensorProto.FLOAT16), ("bf16", TensorProto.BFLOAT16)])
def test_weights_are_rounded_once_and_the_reported_error_is_the_true_one(bench, dtype, wanted):
    model = bench.save()
    np.savez(bench.folder / "in.npz", **X)
    result = bench.convert("--dtype", dtype, "--calibration", bench.folder / "in.npz")
    narrow = onnx.helper.tensor_dtype_to_np_dtype(wanted)
    stored = {tensor.name: tensor.raw_data for tensor in result.graph.initializer}
    assert stored == {"w": weight(2).astype(narrow).tobytes(), "v": weight(3).astype(narrow).tobytes()}
    true_error = error_of(*ort_session(model)(X), *rounding_session(result)(X))
    assert bench.summary["accuracy"]["outputs"][0]["error"] == pytest.approx(true_error, rel=0.02)
    assert bench.summary["accuracy"]["realInputs"]


def test_opencl_gives_the_same_bytes(bench):
    bench.save(v=weight(3, 1e-9))
    assert bench.convert("--dtype=fp16", "--device=cpu") == bench.convert("--dtype=fp16", "--device=opencl")
    assert [fold["backend"] for fold in bench.summary["folds"]] == ["opencl"]


def test_a_weight_is_rounded_after_what_is_folded_into_it(bench):
    text = "g (float[N,160] x) => (float[N,160] y) <float k = {0.3}> { h = MatMul(x, w) y = Mul(h, k) }"
    bench.save(text, w=weight(2))
    (stored,) = bench.convert("--dtype=fp16").graph.initializer
    assert stored.raw_data == (weight(2) * np.float32(0.3)).astype(np.float16).tobytes()


@pytest.mark.parametrize("dtype", ["fp16", "bf16"])
@pytest.mark.parametrize("io", [[], ["--convert-io"]])
def test_converting_back_leaves_no_cast(bench, dtype, io):
    model = bench.save()
    half = bench.convert("--dtype", dtype, *io, target="half.onnx")
    assert (half.graph.input[0].type.tensor_type.elem_type == TensorProto.FLOAT) == (not io)
    back = bench.convert("--dtype=fp32", *io, source="half.onnx")
    assert [node.op_type for node in back.graph.node] == ["MatMul", "Relu", "MatMul"]
    assert (back.graph.input, back.graph.output) == (model.graph.input, model.graph.output)
    assert error_of(*ort_session(model)(X), *ort_session(back)(X)) < 0.01


def test_a_converted_model_converts_to_itself_and_to_the_other_type(bench):
    bench.save()
    half = bench.convert("--dtype=fp16", target="half.onnx")
    assert bench.convert("--dtype=fp16", source="half.onnx").graph.node == half.graph.node
    assert product_types(bench.convert("--dtype=bf16", source="half.onnx")) == [TensorProto.BFLOAT16] * 2


def test_an_overflowing_product_is_rescaled_and_plotted(bench):
    model = bench.save(w=weight(2, 30), v=weight(3, 100))
    result = bench.convert("--dtype=fp16", "--explain", "--report", bench.folder / "r.html")
    assert product_types(result) == [TensorProto.FLOAT16] * 2
    assert error_of(*ort_session(model)(X), *rounding_session(result)(X)) < 0.002
    layer = bench.summary["conversion"]["layers"][1]
    assert layer["largest"] > 65504
    assert layer["largest"] * 2.0 ** layer["scaleExponent"] < 65504 / 4
    assert "too large for the type" in bench.out
    assert '<rect class="rescaled"' in (bench.folder / "r.html").read_text()


@pytest.mark.parametrize(("special", "rare"), [(3000, 1), (1, 3000)])
def test_special_and_loud_tokens_show_their_range(bench, special, rare):
    table = weight(2, 1, (30000, 8))
    table[101] *= special
    table[5000] *= rare
    table[7777, 0] = 5 * special
    text = "g (int64[N,S] ids) => (float[N,S,8] y) { e = Gather(table, ids) y = MatMul(e, w) }"
    model = bench.save(text, table=table, w=weight(3, 100, (8, 8)))
    feeds = {"ids": np.array([[101, 5000]])}
    assert error_of(*ort_session(model)(feeds), *rounding_session(bench.convert("--dtype=fp16"))(feeds)) < 0.002


@pytest.mark.parametrize("name", ["second", "v", "sec*", "y"])
def test_keep_precision_takes_nodes_weights_values_and_wildcards(bench, name):
    bench.save()
    assert product_types(bench.convert("--dtype=fp16", "--keep-precision", name)) == [
        TensorProto.FLOAT16,
        TensorProto.FLOAT,
    ]
    assert reasons(bench.summary) == ["--keep-precision names it"]


def test_the_models_own_upcast_stays(bench):
    text = """g (float16[N,160] x) => (float[N,160] y, float[N,160] z)
              { t = Tanh(x) up = Cast <to = 1> (t) y = MatMul(up, w) s = Softmax(y) z = MatMul(s, v) }"""
    bench.save(text, w=weight(2), v=weight(3))
    assert product_types(bench.convert("--dtype=fp16")) == [TensorProto.FLOAT, TensorProto.FLOAT16]


def test_quantized_weights_stay_and_their_products_are_converted(bench):
    text = "g (float[N,160] x) => (float[N,160] y) <float s = {0.01}> { w = DequantizeLinear(q, s) y = MatMul(x, w) }"
    bench.save(text, opsets='"" : 13', q=(weight(2) * 300).astype(np.int8))
    result = bench.convert("--dtype=fp16")
    assert [own for node, own in typed_nodes(result) if node.op_type != "Cast"] == [TensorProto.FLOAT16] * 2
    assert "raised from 13 to 19" in bench.err
    default_session(result)


def test_a_four_bit_product_takes_float16_scales(bench):
    text = """g (float[N,160] x) => (float[N,160] y)
              { y = com.microsoft.MatMulNBits <K = 160, N = 160, bits = 4, block_size = 32> (x, q, s) }"""
    codes = np.random.default_rng(0).integers(0, 256, (160, 5, 16), np.uint8)
    model = bench.save(text, opsets='"" : 17, "com.microsoft" : 1', q=codes, s=weight(2, 0.1, (160, 5)))
    result = bench.convert("--dtype=fp16")
    assert {tensor.data_type for tensor in result.graph.initializer} == {TensorProto.UINT8, TensorProto.FLOAT16}
    assert error_of(*ort_session(model)(X), *default_session(result)(X)) < 0.005


def test_no_cast_comes_between_quantized_activations_and_their_product(bench):
    text = """g (float[N,160] x) => (float[N,160] y) <float s = {0.05}, int8 z = {0}> {
              q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z) w = DequantizeLinear(wq, s, z) h = MatMul(d, w)
              y = MatMul(h, v) }"""
    bench.save(text, wq=(weight(2) * 300).astype(np.int8), v=weight(3))
    assert product_types(bench.convert("--dtype=fp16")) == [TensorProto.FLOAT, TensorProto.FLOAT16]


def test_labels_and_logits_have_their_own_metrics(bench):
    text = """g (float[N,S,160] x) => (float[N,S,160] logits, int64[N,S,1] label)
              { logits = MatMul(x, w) label = ArgMax <axis = -1> (logits) }"""
    bench.save(text, w=weight(2))
    bench.convert("--dtype=fp16")
    logits, label = bench.summary["accuracy"]["outputs"]
    assert (logits["metric"], label["metric"]) == ("METRIC_DIVERGENCE", "METRIC_DISAGREEMENT")
    assert 0 < logits["error"] < 0.001
    assert label["agreement"] > 0.98


def test_verify_judges_the_lossless_rewrites_alone(bench):
    bench.save()
    bench.convert("--dtype=bf16", "--verify", "--rtol=1e-6")
    assert bench.summary["verification"]["verdict"] == "VERDICT_PASSED"
    assert bench.summary["accuracy"]["outputs"][0]["error"] > 1e-3


def test_an_error_that_cannot_be_met_writes_nothing(bench):
    bench.save()
    assert "--max-error is 1e-07" in bench.refusal(4, "--dtype=fp16", "--max-error=1e-7")
    assert bench.summary["accuracy"]["verdict"] == "VERDICT_FAILED"


def test_a_nan_in_a_weight_is_named(bench):
    broken = weight(3)
    broken[7, 7] = np.nan
    bench.save(v=broken)
    assert "the weight 'v' holds NaN" in bench.refusal(3, "--dtype=fp16", "--allow-unverified")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        (X, "no array for the input 'other'"),
        ({"z": X["x"]}, "no such input"),
        ({"x": X["x"].T}, "is float[160,5], and the model takes float[N,160]"),
    ],
)
def test_a_calibration_file_must_fit(bench, arrays, cause):
    bench.save("g (float[N,160] x, float[N,160] other) => (float[N,160] y) { y = Add(x, other) }")
    np.savez(bench.folder / "in.npz", **arrays)
    assert cause in bench.refusal(2, "--dtype=fp16", "--calibration", bench.folder / "in.npz")


def test_rows_are_fed_in_the_batches_that_a_model_takes(bench):
    bench.save()
    np.savez(bench.folder / "in.npz", **X)
    bench.convert("--dtype=fp16", "--dim", "N=1", "--calibration", bench.folder / "in.npz")
    assert bench.summary["accuracy"]["trials"] == ["x[1,160]"] * 5


def test_a_model_that_cannot_run_needs_allow_unverified(bench):
    text = "g (float[N,160] x) => (float[N,160] y) { h = MatMul(x, w) y = own.Mystery(h) }"
    bench.save(text, opsets='"" : 17, "own" : 1', w=weight(2))
    assert "cannot load the model" in bench.refusal(5, "--dtype=fp16")
    assert product_types(bench.convert("--dtype=fp16", "--allow-unverified")) == [TensorProto.FLOAT16]
    assert "NOT_MEASURED" in [warning["code"] for warning in bench.summary["warnings"]]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--convert-io"], "give --dtype too"),
        (["--dtype=fp32", "--max-error=0.1"], "give --dtype fp16 or bf16"),
        (["--dtype=fp16", "--max-error=-1"], "negative"),
        (["--dtype=fp16", "--keep-precision=firs"], "try '*firs*'"),
    ],
)
def test_a_flag_that_can_do_nothing_is_refused(bench, flags, cause):
    bench.save()
    assert cause in bench.refusal(2, *flags)


def test_verify_finds_the_overflow_that_a_cpu_hides(bench):
    body = "{ big = Mul(x, k) [square] s = Mul(big, big) y = Sqrt(s) }"
    bench.save("g (float[N,160] x) => (float[N,160] y) <float k = {300}> " + body, "a.onnx")
    bench.save("g (float16[N,160] x) => (float16[N,160] y) " + body, "b.onnx", k=np.float16(300))
    hidden = ort_session(onnx.load(bench.folder / "b.onnx"))({"x": X["x"].astype(np.float16)})
    assert np.isfinite(hidden).all()
    run = whittle("verify", bench.folder / "a.onnx", bench.folder / "b.onnx")
    assert run.returncode == 4
    assert "the first to overflow is Mul 'square'" in run.stderr
    bench.convert("--dtype=fp16", source="a.onnx")
    assert whittle("verify", bench.folder / "a.onnx", bench.folder / "out.onnx").returncode == 0
    assert "give it second" in whittle("verify", bench.folder / "b.onnx", bench.folder / "a.onnx").stderr


@pytest.mark.parametrize("perm", [[1, 0, 2], [1, 2, 0]])
def test_a_sequence_first_transpose_does_not_crash_onnx_runtime(bench, perm):
    text = f"g (float[160,160,160] x) => (float[160,160,4] y) {{ t = Transpose <perm = {perm}> (x) y = MatMul(t, w) }}"
    bench.save(text, w=weight(2, shape=(160, 4)))
    assert product_types(bench.convert("--dtype=fp16")) == [TensorProto.FLOAT16]
    assert reasons(bench.summary) == ["ONNX Runtime crashes on this Transpose in float16"]


def test_a_given_value_of_a_default_is_measured(bench):
    text = "g (float[N,160] x, float[1] gain) => (float[N,160] y) { h = MatMul(x, w) y = Mul(h, gain) }"
    model = bench.save(text, w=weight(2), gain=np.ones(1, np.float32))
    feeds = X | {"gain": np.array([32768], np.float32)}
    np.savez(bench.folder / "in.npz", **feeds)
    result = bench.convert("--dtype=fp16", "--calibration", bench.folder / "in.npz")
    assert error_of(*ort_session(model)(feeds), *rounding_session(result)(feeds)) < 0.002


def test_an_output_that_is_always_empty_is_not_measured(bench):
    text = """g (float[N,160] x) => (float[K,160] y, int64[2] size) <float high = {99}> {
              h = MatMul(x, w) top = ReduceMax <axes = [1], keepdims = 0> (x) found = Greater(top, high)
              y = Compress <axis = 0> (h, found) size = Shape(y) }"""
    bench.save(text, w=weight(2))
    assert "the output 'y' is empty" in bench.refusal(5, "--dtype=fp16")


def test_masked_elements_hide_no_error(bench):
    text = """g (float[N,160] x) => (float[N,160] y) <float zero = {0}, float lowest = {-1e9}> {
              h = MatMul(x, w) hidden = Less(x, zero) y = Where(hidden, lowest, h) }"""
    bench.save(text, w=weight(2))
    bench.convert("--dtype=fp16")
    assert 1e-4 < bench.summary["accuracy"]["outputs"][0]["error"] < 1e-3


def test_an_input_may_be_an_output(bench):
    bench.save()
    assert product_types(bench.convert("--dtype=fp16", "--outputs", "x", "y")) == [TensorProto.FLOAT16] * 2


def test_a_named_output_keeps_its_type_under_convert_io(bench):
    bench.save()
    graph = bench.convert("--dtype=fp16", "--convert-io", "--keep-precision=y").graph
    assert [value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)] == [
        TensorProto.FLOAT16,
        TensorProto.FLOAT,
    ]


def test_an_opset_without_the_type_is_refused(bench):
    bench.save(opsets='"" : 11')
    assert "needs opset 13" in bench.refusal(2, "--dtype=bf16", "--opset=11", "--convert-io")


def test_rows_that_another_array_refers_to_stay_together(bench):
    text = "g (float[N,160] x, int64[2,E] edges) => (float[2,E,160] y) { h = MatMul(x, w) y = Gather(h, edges) }"
    bench.save(text, w=weight(2))
    np.savez(bench.folder / "in.npz", x=weight(4, 1, (900, 160)), edges=[[0, 899, 5], [899, 1, 7]])
    bench.convert("--dtype=fp16", "--calibration", bench.folder / "in.npz")
    assert bench.summary["accuracy"]["trials"] == ["edges[2,3] x[900,160]"]


def test_tiny_weights_are_lifted_with_room_for_large_inputs(bench):
    text = "g (float[N,160] x) => (float[N,160] y) { h = MatMul(x, w) y = Tanh(h) }"
    model = bench.save(text, w=weight(2, 0.1 / 32768))
    feeds = {"x": X["x"] * 12000}
    assert error_of(*ort_session(model)(feeds), *rounding_session(bench.convert("--dtype=fp16"))(feeds)) < 0.002


def test_a_decoder_starts_with_an_empty_cache_and_goes_on_with_its_own(bench):
    text = """g (float[1,S,160] x, float[1,P,160] past_key) => (float[1,T,160] y, float[1,T,160] present_key) {
              key = MatMul(x, w) present_key = Concat <axis = 1> (past_key, key) y = MatMul(present_key, w) }"""
    bench.save(text, w=weight(2))
    bench.convert("--dtype=fp16")
    report = bench.folder / "verify.json"
    assert whittle("verify", bench.folder / "in.onnx", bench.folder / "out.onnx", "--report", report).returncode == 0
    for summary in (bench.summary, json.loads(report.read_text())):
        assert summary["accuracy"]["trials"][:2] == ["past_key[1,0,160] x[1,12,160]", "past_key[1,12,160] x[1,7,160]"]
