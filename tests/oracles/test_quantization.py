"""--quantize from the command line, judged by ONNX Runtime as it is deployed and by OpenVINO."""

import numpy as np
import onnx
import pytest
from answers import default_session, ort_session
from onnx import TensorProto, numpy_helper
from rounding import error_of, graphs_under
from test_openvino import openvino
from workbench import X, weight

VENDOR = "--target=onnxruntime"
# With the error that two layers of plain noise stay below.
SCHEMES = {
    "int4": (["--quantize=int4"], 0.16),
    "int4-vendor": (["--quantize=int4", VENDOR], 0.14),
    "int8": (["--quantize=int8"], 0.03),
}
each_scheme = pytest.mark.parametrize(("flags", "limit"), SCHEMES.values(), ids=SCHEMES)
ONE_LAYER = "g (float[N,K] x) => (float[N,M] y) { y = MatMul(x, w) }"


def rows(count, width, seed=5):
    return np.random.default_rng(seed).normal(size=(count, width)).astype(np.float32)


def tensors_of(model):
    return [tensor for graph in graphs_under(model.graph) for tensor in graph.initializer]


def op_types(model):
    return [node.op_type for graph in graphs_under(model.graph) for node in graph.node]


def entries(bench):
    return {entry["name"]: entry for entry in bench.summary["quantization"]["weights"]}


def check(bench, model, feeds, flags, limit):
    """Quantizes, and holds the result to the original in each runtime that must take it."""
    result = bench.convert(*flags)
    runtimes = [ort_session, default_session] + ([] if VENDOR in flags else [openvino])
    for runtime in runtimes:
        for want, got in zip(ort_session(model)(feeds), runtime(result)(feeds), strict=True):
            assert error_of(want, got) < limit, runtime.__name__
    assert VENDOR in flags or {node.domain for node in result.graph.node} == {""}
    return result


def layer(bench, w):
    return bench.save(ONE_LAYER.replace("K", str(w.shape[0])).replace("M]", f"{w.shape[1]}]"), w=w)


@each_scheme
def test_the_reported_error_is_the_true_one(bench, flags, limit):
    model = bench.save()
    result = check(bench, model, X, flags, limit)
    assert result.ByteSize() < model.ByteSize() * (0.27 if "--quantize=int8" in flags else 0.175)
    feeds = {"x": rows(200, 160)}
    true_error = error_of(*ort_session(model)(feeds), *default_session(result)(feeds))
    assert bench.summary["accuracy"]["outputs"][0]["error"] == pytest.approx(true_error, rel=0.3)
    assert sum(entry["errorShare"] for entry in entries(bench).values()) == pytest.approx(1)
    assert {"first", "second"} <= {node.name for node in result.graph.node}


def test_the_search_beats_rounding_to_the_nearest(bench):
    w = weight(2, shape=(256, 64))
    layer(bench, w)
    blocks = w.reshape(8, 32, 64)
    scales = np.take_along_axis(blocks, np.abs(blocks).argmax(1, keepdims=True), 1) / -8
    nearest = error_of(w, (np.clip(np.round(blocks / scales), -8, 7) * scales).reshape(w.shape))
    identity = {"x": np.eye(256, dtype=np.float32)}
    assert error_of(w, *ort_session(bench.convert("--quantize=int4", VENDOR))(identity)) < 0.92 * nearest


def test_real_inputs_cut_the_error_on_others_like_them(bench):
    mixing = rows(12, 256, seed=7)
    inputs = rows(600, 12) @ mixing + 0.2 * rows(600, 256, seed=8)
    model = layer(bench, weight(2, shape=(256, 64)))
    np.savez(bench.folder / "in.npz", x=inputs[:400])
    unseen = {"x": inputs[400:]}
    plain, tuned = (
        error_of(*ort_session(model)(unseen), *ort_session(bench.convert("--quantize=int4", *flags))(unseen))
        for flags in ([], ["--calibration", bench.folder / "in.npz"])
    )
    assert tuned < 0.5 * plain
    assert bench.summary["quantization"]["errorFeedback"]
    assert bench.summary["accuracy"]["trials"] == ["x[100,256]"]
    assert bench.summary["accuracy"]["outputs"][0]["error"] == pytest.approx(tuned, rel=0.15)


def test_one_row_of_real_inputs_is_warned_of(bench):
    bench.save()
    np.savez(bench.folder / "in.npz", x=X["x"][:1])
    bench.convert("--quantize=int4", VENDOR, "--calibration", bench.folder / "in.npz")
    assert [warning["code"] for warning in bench.summary["warnings"]] == ["MEASURED_ON_CALIBRATION"]


@each_scheme
@pytest.mark.parametrize("shape", [(77, 33), (1100, 9), (31, 64)])
def test_a_depth_that_is_no_multiple_of_the_block(bench, flags, limit, shape):
    model = layer(bench, weight(2, shape=shape))
    np.savez(bench.folder / "in.npz", x=rows(64, shape[0], seed=9))
    for more in ([], ["--calibration", bench.folder / "in.npz"]):
        check(bench, model, {"x": rows(20, shape[0])}, flags + more, limit)
        assert entries(bench)["w"]["bits"] < 32


@pytest.mark.parametrize("block", [16, 256])
@pytest.mark.parametrize("target", [[], [VENDOR]])
def test_other_sizes_of_blocks(bench, block, target):
    model = layer(bench, weight(2, shape=(512, 40)))
    result = check(bench, model, {"x": rows(20, 512)}, ["--quantize=int4", f"--block-size={block}", *target], 0.12)
    assert [a.i for node in result.graph.node for a in node.attribute if a.name == "block_size"] == [block]


@each_scheme
def test_zeros_stay_zeros_and_standard_scales_are_positive(bench, flags, limit):
    w = weight(2)
    w[:64], w[:, 5] = 0, 0
    result = check(bench, layer(bench, w), X, flags, limit)
    (restored,) = ort_session(result)({"x": np.eye(160, dtype=np.float32)})
    assert not restored[:64].any()
    assert not restored[:, 5].any()
    (scales,) = (numpy_helper.to_array(tensor) for tensor in tensors_of(result) if tensor.name == "w_scales")
    assert VENDOR in flags or scales.min() > 0


@each_scheme
@pytest.mark.parametrize("scale", [1e-9, 1e7])
def test_weights_outside_the_range_of_float16(bench, flags, limit, scale):
    check(bench, layer(bench, weight(2, scale)), X, flags, limit)


@each_scheme
@pytest.mark.parametrize("odd", [np.nan, np.inf])
def test_a_weight_that_is_not_finite_stays(bench, flags, limit, odd):
    v = weight(3)
    v[3, 4] = odd
    model = bench.save(v=v)
    result = bench.convert(*flags, "--explain")
    assert entries(bench)["w"]["bits"] < 32
    assert v.tobytes() in [tensor.raw_data for tensor in tensors_of(result)]
    assert "v (100.0 KiB): it holds NaN or infinity" in bench.out
    (want,), (got,) = ort_session(model)(X), default_session(result)(X)
    assert error_of(np.delete(want, 4, 1), np.delete(got, 4, 1)) < limit


TIED = """g (int64[N,S] ids) => (float[N,S,300] y) {
  e = Gather(table, ids) t = Tanh(e) h = MatMul(t, w) %s y = MatMul(h, head) }"""
IDS = {"ids": np.array([[0, 7, 299, -1], [4, 4, 150, 31]])}


@each_scheme
@pytest.mark.parametrize("width", [64, 96, 72])
@pytest.mark.parametrize("how", ["copy", "node"])
def test_a_tied_table_is_stored_once(bench, flags, limit, width, how):
    table = weight(4, 1, (300, width))
    arrays = {"table": table, "w": weight(2, shape=(width, width))} | ({"head": table.T} if how == "copy" else {})
    model = bench.save(TIED % ("" if how == "copy" else "head = Transpose(table)"), **arrays)
    result = check(bench, model, IDS, [*flags, "--max-growth=0"], 1.3 * limit)
    assert len([tensor for tensor in tensors_of(result) if len(tensor.raw_data) >= table.size // 2]) == 1


def test_a_table_that_is_almost_the_transpose_is_not_tied(bench):
    table = weight(4, 1, (300, 64))
    head = table.T.copy()
    head[[0, 63], [0, 299]] = head[[63, 0], [299, 0]]
    bench.save(TIED % "", table=table, head=head, w=weight(2, shape=(64, 64)))
    bench.convert("--quantize=int8")
    assert (bench.summary["quantization"]["tiedWeights"], len(entries(bench))) == (0, 3)


@each_scheme
@pytest.mark.parametrize(("width", "ids"), [(64, [[1, 2], [-3, 4]]), (96, 7), (40, [5, 6])])
def test_a_table_alone(bench, flags, limit, width, ids):
    ids = np.array(ids)
    dims = ",".join("AB"[: ids.ndim])
    text = f"g (int64[{dims}] ids) => (float[{dims + ',' * bool(dims)}{width}] y) {{ y = Gather(table, ids) }}"
    result = check(
        bench,
        bench.save(text.replace("int64[]", "int64"), table=weight(4, 1, (300, width))),
        {"ids": ids},
        flags,
        limit,
    )
    assert entries(bench)["table"]["bits"] < 32
    if ids.ndim > 0:
        empty = np.zeros((0, *ids.shape[1:]), np.int64)
        assert default_session(result)({"ids": empty})[0].shape == (*empty.shape, width)


def test_a_table_of_angles_stays(bench):
    angles = np.cos(np.arange(512)[:, None] * 0.9 ** np.arange(32)).astype(np.float32)
    text = "g (int64[N] at, float[N,32] x) => (float[N,32] y) { c = Gather(cosines, at) y = Mul(x, c) }"
    bench.save(text, cosines=angles)
    assert tensors_of(bench.convert("--quantize=int4"))[0].raw_data == angles.tobytes()
    assert "no weight was quantized" in bench.err


@each_scheme
def test_a_weight_that_is_shared_and_transposed(bench, flags, limit):
    text = """g (float[N,160] x) => (float[N,160] y) {
      a = MatMul(x, w) r = Tanh(a) b = MatMul(r, w) y = Gemm <transB = 1, alpha = 0.5, beta = 2.0> (b, w, c) }"""
    result = check(bench, bench.save(text, w=weight(2), c=weight(3, shape=(160,))), X, flags, 1.3 * limit)
    assert all(len(tensor.raw_data) <= 160 * 160 for tensor in tensors_of(result))


def test_a_weight_that_another_node_reads_stays(bench):
    text = "g (float[160,160] x) => (float[160,160] y) { h = MatMul(x, w) s = Mul(h, w) y = MatMul(s, v) }"
    bench.save(text, w=weight(2), v=weight(3))
    bench.convert("--quantize=int8")
    assert {name: entry["reason"] for name, entry in entries(bench).items()} == {
        "w": "another node needs its floats",
        "v": "",
    }


BRANCHES = """g (float[N,160] x, bool c) => (float[N,160] y) {
  y = If (c) <then_branch = a () => (float[N,160] p) { p = MatMul(x, w) },
              else_branch = b () => (float[N,160] q) { r = Relu(x) h = MatMul(r, w) q = MatMul(h, v) }> }"""


@each_scheme
@pytest.mark.parametrize("taken", [False, True])
def test_branches_share_a_weight_also_when_the_result_is_optimized_again(bench, flags, limit, taken):
    feeds = X | {"c": np.array(taken)}
    result = check(bench, bench.save(BRANCHES, w=weight(2), v=weight(3)), feeds, flags, limit)
    assert sum(tensor.name.endswith("_quantized") for tensor in tensors_of(result)) == 2
    again = bench.convert(source="out.onnx", target="again.onnx")
    np.testing.assert_allclose(default_session(again)(feeds)[0], default_session(result)(feeds)[0], atol=0.05)


@pytest.mark.parametrize("steps", [[["--quantize=int4", "--dtype=fp16"]], [["--quantize=int4"], ["--dtype=fp16"]]])
@pytest.mark.parametrize("taken", [False, True])
def test_branches_in_float16(bench, steps, taken):
    feeds = X | {"c": np.array(taken)}
    model = bench.save(BRANCHES, w=weight(2), v=weight(3))
    for number, flags in enumerate(steps):
        result = bench.convert(*flags, source="out0.onnx" if number else "in.onnx", target=f"out{number}.onnx")
    assert error_of(*ort_session(model)(feeds), *default_session(result)(feeds)) < 0.16


def test_branches_of_a_model_in_float16(bench):
    halves = {name: weight(seed).astype(np.float16) for seed, name in enumerate("wv")}
    model = bench.save(BRANCHES.replace("float[", "float16["), **halves)
    feeds = {"x": X["x"].astype(np.float16), "c": np.array(False)}
    assert error_of(*ort_session(model)(feeds), *default_session(bench.convert("--quantize=int4"))(feeds)) < 0.16


def test_a_branch_that_no_run_reaches_keeps_its_floats(bench):
    rare = "int64 n) => (float[N,160] y) <int64 k = {777}> { c = Equal(n, k)"
    model = bench.save(
        BRANCHES.replace("bool c) => (float[N,160] y) {", rare).replace("MatMul(x, w)", "MatMul(x, u)"),
        **{name: weight(seed) for seed, name in enumerate("uwv")},
    )
    feeds = X | {"n": np.array(777)}
    assert error_of(*ort_session(model)(feeds), *default_session(bench.convert("--quantize=int4"))(feeds)) < 1e-6
    assert [(name, entry["bits"] == 32) for name, entry in sorted(entries(bench).items())] == [
        ("u", True),
        ("v", False),
        ("w", False),
    ]
    bench.convert("--quantize=int4", "--allow-unverified")
    assert entries(bench)["u"]["bits"] < 32


def test_the_error_includes_what_runtimes_round_behind_standard_operators(bench):
    gains = np.where(np.arange(160) % 32 == 0, 300, 1).astype(np.float16)
    text = "g (float16[N,160] x) => (float16[N,160] y) { n = LayerNormalization(x, gains) y = MatMul(n, w) }"
    model = bench.save(text, gains=gains, w=(weight(2) / gains[:, None]).astype(np.float16))
    feeds = {"x": rows(200, 160).astype(np.float16)}
    true_error = error_of(*ort_session(model)(feeds), *default_session(bench.convert("--quantize=int4"))(feeds))
    assert bench.summary["accuracy"]["outputs"][0]["error"] == pytest.approx(true_error, rel=0.3)


def test_a_product_that_transposes_its_input(bench):
    model = bench.save("g (float[160,N] x) => (float[N,160] y) { y = Gemm<transA = 1>(x, w) }", w=weight(2))
    check(bench, model, {"x": rows(160, 3)}, ["--quantize=int8"], 0.03)


def test_folding_leaves_the_codes_of_a_small_product_behind_their_node(bench):
    text = "g (float[N,64] x) => (float[N,64] y) { h = MatMul(x, w) t = Tanh(h) y = MatMul(t, v) }"
    model = bench.save(text, w=weight(2, shape=(64, 64)), v=weight(3, shape=(64, 64)))
    bench.convert("--quantize=int4", VENDOR, target="once.onnx")
    again = bench.convert("--max-growth=0", VENDOR, source="once.onnx")
    feeds = {"x": rows(4, 64)}
    assert error_of(*ort_session(model)(feeds), *ort_session(again)(feeds)) < 0.2


def test_a_longer_block_never_gives_a_larger_model(bench):
    layer(bench, weight(2, shape=(384, 64)))
    sizes = [bench.convert("--quantize=int4", "--max-error=1", f"--block-size={n}").ByteSize() for n in (64, 128, 256)]
    assert sizes == sorted(sizes, reverse=True)


@each_scheme
def test_what_is_quantized_stays(bench, flags, limit):
    model = layer(bench, weight(2, shape=(160, 320)))
    once = bench.convert(*flags, target="once.onnx")
    twice = bench.convert(*flags, source="once.onnx")
    assert "no weight was quantized" in bench.err
    codes = [{t.raw_data for t in tensors_of(each) if t.name.endswith("_quantized")} for each in (once, twice)]
    assert codes[0] == codes[1] != set()
    assert twice.ByteSize() < 1.01 * once.ByteSize()
    for runtime in (ort_session, default_session):
        assert error_of(*ort_session(model)(X), *runtime(twice)(X)) < limit


def test_no_two_neighbouring_products_saturate_16_bits(bench):
    w = np.abs(weight(2)) + 1
    layer(bench, w)
    (codes,) = (t for t in tensors_of(bench.convert("--quantize=int8")) if t.data_type == TensorProto.INT8)
    codes = numpy_helper.to_array(codes).astype(int)
    assert 120 * 255 < 255 * np.abs(codes[1:] + codes[:-1]).max() < 2**15


def test_large_channels_move_into_the_weights_and_their_factors_into_the_normalization(bench):
    gains = np.where(np.arange(160) % 40 == 0, 200, 1).astype(np.float32)
    text = "g (float[N,160] x) => (float[N,160] y) { n = LayerNormalization(x, gains, bias) y = MatMul(n, w) }"
    model = bench.save(text, gains=gains, bias=weight(1, shape=(160,)), w=weight(2) / gains[:, None])
    result = check(bench, model, X, ["--quantize=int8"], 0.025)
    assert op_types(result)[:2] == ["LayerNormalization", "DynamicQuantizeLinear"]


def test_one_huge_row_does_not_ruin_the_others(bench):
    model = bench.save("g (float[N,160] x) => (float[N,160] y) { r = Relu(x) y = MatMul(r, w) }", w=weight(2))
    feeds = {"x": X["x"] * np.array([[1e4], [1], [1], [0], [1]], np.float32)}
    (want,), (got,) = ort_session(model)(feeds), default_session(bench.convert("--quantize=int8"))(feeds)
    assert error_of(want[1:], got[1:]) < 0.02


GATED = """g (float[N,160] x) => (float[N,160] y) {
  n = LayerNormalization(x, gains) a = MatMul(n, w) b = MatMul(n, u) t = Tanh(a) m = Mul(t, b) y = MatMul(m, v) }"""


@pytest.mark.parametrize("flags", [flags for flags, _ in SCHEMES.values()], ids=SCHEMES)
def test_a_lower_limit_is_met_with_a_larger_model(bench, flags):
    gains = np.exp(rows(1, 160)[0] * 1.5)
    model = bench.save(
        GATED, gains=gains, w=weight(2) / gains[:, None], u=weight(4) * gains[::-1], v=weight(3) / gains[::-1, None]
    )
    sizes = []
    for limit in (1, 0.05, 0.015) if "--quantize=int8" in flags else (1, 0.1, 0.009):
        sizes.append(check(bench, model, X, [*flags, f"--max-error={limit}"], 1.6 * limit).ByteSize())
        assert bench.summary["accuracy"]["outputs"][0]["error"] <= limit
    assert sizes[0] < sizes[2] < model.ByteSize()
    assert sizes[1] <= sizes[2]


def test_a_limit_that_nothing_meets_writes_nothing(bench):
    bench.save()
    assert "no choice of weights came closer" in bench.refusal(4, "--quantize=int8", "--max-error=1e-6")


@pytest.mark.parametrize(
    ("shape", "kernel", "op_type"),
    [
        ((1, 16, 9, 9), (32, 16, 3, 3), "Conv"),
        ((1, 128, 20), (128, 128, 3), "ConvInteger"),
        ((1, 16, 20), (64, 16, 3), "Conv"),
    ],
)
def test_convolutions(bench, shape, kernel, op_type):
    text = f"g (float{list(shape)} x) => (float[{','.join('ABCD'[: len(shape)])}] y) {{ y = Conv(x, w, b) }}"
    model = bench.save(text, w=weight(2, shape=kernel), b=weight(3, shape=kernel[:1]))
    feeds = {"x": rows(1, np.prod(shape)).reshape(shape)}
    assert op_type in op_types(check(bench, model, feeds, ["--quantize=int8"], 0.02))
    assert entries(bench)["w"]["bits"] == 8


@each_scheme
def test_a_model_in_float16_and_a_conversion_afterwards(bench, flags, limit):
    model = bench.save()
    both = bench.convert(*flags, "--dtype=fp16")
    assert bench.summary["accuracy"]["outputs"][0]["error"] > limit / 4
    bench.convert("--dtype=fp16", target="half.onnx")
    for result in (both, bench.convert(*flags, source="half.onnx")):
        assert result.ByteSize() < 0.28 * model.ByteSize()
        assert error_of(*ort_session(model)(X), *default_session(result)(X)) < limit


@each_scheme
def test_opencl_gives_the_same_bytes_and_is_named(bench, flags, limit):
    model = bench.save()
    np.savez(bench.folder / "in.npz", x=rows(40, 160))
    flags = [*flags, "--calibration", bench.folder / "in.npz"]
    assert bench.convert(*flags, "--device=cpu") == check(bench, model, X, [*flags, "--device=opencl"], 1.2 * limit)
    assert [fold["backend"] for fold in bench.summary["folds"]] == ["opencl"]


def test_named_weights_stay_and_the_report_lists_each(bench):
    bench.save()
    bench.convert("--quantize=int4", "--keep-precision=sec*", "--report", bench.folder / "r.html")
    assert {name: entry["bits"] for name, entry in entries(bench).items()} == {"w": 4, "v": 32}
    page = (bench.folder / "r.html").read_text()
    assert "share of the error" in page
    assert "--keep-precision names it" in page


def test_a_model_that_cannot_run_needs_leave(bench):
    text = "g (float[N,160] x) => (float[N,160] y) { h = MatMul(x, w) y = acme.Magic(h) }"
    bench.save(text, opsets='"" : 21, "acme" : 1', w=weight(2))
    assert "--allow-unverified" in bench.refusal(5, "--quantize=int4")
    assert bench.run("--quantize=int4", "--allow-unverified") == 0
    assert "DequantizeLinear" in op_types(onnx.load(bench.folder / "out.onnx"))


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--quantize=int4", "--block-size=48"], "no block of 48"),
        (["--quantize=int8", "--block-size=32"], "--block-size is for weights of 4 bits"),
        (["--quantize=int4", "--opset=18"], "needs opset 21"),
        (["--quantize=int8", "--target=shader"], "no operators for quantized weights"),
    ],
)
def test_options_that_do_not_fit(bench, flags, said):
    bench.save()
    assert said in bench.refusal(2, *flags)
