"""Rewrites for language and speech models that need larger weights than a text case holds, and --last-token."""

import numpy as np
import pytest
from answers import default_session, ort_session
from rounding import graphs_under
from test_openvino import openvino
from workbench import weight

TABLE = weight(1, shape=(4200, 64))
IDS = {"ids": np.array([[5, 4199, 0], [7, 7, 2]])}
TIED = "g (int64[B,S] ids) => (float[B,S,4200] logits) { e = Gather(table, ids) t = Tanh(e) logits = MatMul(t, head) }"
MERGED = """g (int64[B,S] ids, bool c) => (float[B,S,4200] logits) {
  logits = If (c) <then_branch = a () => (float[B,S,4200] p) { e = Gather(table, ids) p = MatMul(e, head) },
    else_branch = b () => (float[B,S,4200] q) { f = Gather(table, ids) t = Tanh(f) q = MatMul(t, head) }> }"""


def nodes_of(model, op_type):
    return [node for graph in graphs_under(model.graph) for node in graph.node if node.op_type == op_type]


def assert_same(model, result, feeds, runtimes=(ort_session, default_session, openvino)):
    for runtime in runtimes:
        for want, got in zip(ort_session(model)(feeds), runtime(result)(feeds), strict=True):
            np.testing.assert_allclose(got, want, atol=1e-4, err_msg=runtime.__name__)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_tied_table_is_stored_once_and_the_product_keeps_its_constant(bench, dtype):
    text = TIED.replace("4200", "8400").replace("float[", "float16[" if dtype == np.float16 else "float[")
    table = weight(1, shape=(8400, 64)).astype(dtype)
    model = bench.save(text, table=table, head=table.T.copy())
    result = bench.convert()
    assert [tensor.name for tensor in result.graph.initializer] == ["head"] == nodes_of(result, "MatMul")[0].input[1:]
    assert_same(model, result, IDS, [ort_session, default_session])
    assert bench.convert(source="out.onnx", target="again.onnx") == result


@pytest.mark.parametrize("place", [(0, 1), (4199, 63), (2100, 5)])
def test_a_table_that_differs_in_one_bit_stays(bench, place):
    other = TABLE.copy()
    other[place] = np.nextafter(other[place], np.float32(1))
    bench.save(TIED, table=other, head=TABLE.T.copy())
    assert len(bench.convert().graph.initializer) == 2


def test_two_products_each_keep_their_constant(bench):
    text = "g (float[N,64] x) => (float[N,64] y) { h = MatMul(x, head) t = Tanh(h) y = MatMul(t, table) }"
    bench.save(text, table=TABLE, head=TABLE.T.copy())
    assert len(bench.convert().graph.initializer) == 2


@pytest.mark.parametrize("taken", [False, True])
def test_branches_with_their_own_copies(bench, taken):
    model = bench.save(MERGED, table=TABLE, head=TABLE.T.copy())
    for branch in model.graph.node[0].attribute:
        branch.g.initializer.extend(model.graph.initializer)
    model.graph.ClearField("initializer")
    (bench.folder / "in.onnx").write_bytes(model.SerializeToString())
    result = bench.convert()
    assert result.ByteSize() < 0.26 * model.ByteSize()
    assert_same(model, result, IDS | {"c": np.array(taken)})


@pytest.mark.parametrize(("text", "more"), [(TIED, {}), (MERGED, {"c": np.array(False)})], ids=["plain", "merged"])
def test_last_token(bench, text, more):
    model = bench.save(text, table=TABLE, head=TABLE.T.copy())
    result = bench.convert("--last-token", "--verify")
    (everything,) = ort_session(model)(IDS | more)
    np.testing.assert_allclose(*default_session(result)(IDS | more), everything[:, -1:], atol=1e-5)
    assert "float[B,1,4200]" in bench.out
    sliced = {node.output[0] for node in nodes_of(result, "Slice")}
    assert all(product.input[0] in sliced for product in nodes_of(result, "MatMul"))


def test_last_token_needs_logits(bench):
    bench.save()
    assert "needs an output 'logits'" in bench.refusal(2, "--last-token")


def test_a_region_of_convolutions_becomes_planar(bench):
    text = """g (float[N,32,T] x, float[N,1,T] mask) => (float[N,32,?] y) <int64[2] halves = {32,32}> {
      a = Conv <pads = [1,1]> (x, wide) left, right = Split <axis = 1> (a, halves) t = Tanh(left) gated = Mul(t, right)
      m = Mul(gated, mask) s = Add(m, shift) b = Conv <pads = [2,2], dilations = [2]> (s, w)
      c = Conv <auto_pad = "SAME_UPPER"> (b, w) d = Conv(c, w) y = ConvTranspose <strides = [2]> (d, w) }"""
    arrays = {
        "wide": weight(1, shape=(64, 32, 3)),
        "w": weight(2, shape=(32, 32, 3)),
        "shift": weight(3, shape=(32, 1)),
    }
    model = bench.save(text, **arrays)
    result = bench.convert()
    assert (len(nodes_of(result, "Unsqueeze")), len(nodes_of(result, "Squeeze"))) == (2, 1)
    assert_same(model, result, {"x": weight(4, 1, (2, 32, 11)), "mask": weight(5, 1, (2, 1, 11))})


GROUPED = """g (float[B,4,S,8] q, float[B,2,L,8] k, float[B,2,L,8] v, bool[B,1,S,L] shown) => (float[B,4,S,8] y)
  <int64[1] two = {2}, int64[5] wide = {1,1,2,1,1}, int64[4] flat = {0,4,-1,8},
   float zero = {0}, float hidden = {-inf}> {
  k5 = Unsqueeze(k, two) ke = Expand(k5, wide) kr = Reshape(ke, flat) kt = Transpose <perm = [0,1,3,2]> (kr)
  v5 = Unsqueeze(v, two) ve = Expand(v5, wide) vr = Reshape(ve, flat)
  mask = Where(shown, zero, hidden) p = MatMul(q, kt) m = Add(p, mask) w = Softmax(m)
  bad = IsNaN(w) safe = Where(bad, zero, w) y = MatMul(safe, vr) }"""


def test_grouped_queries_are_still_fused_when_the_opset_is_raised_later(bench):
    model = bench.save(GROUPED)
    shown = np.tril(np.ones((2, 1, 3, 5), bool), -1)
    feeds = {"q": weight(1, 1, (2, 4, 3, 8)), "k": weight(2, 1, (2, 2, 5, 8)), "v": weight(3, 1, (2, 2, 5, 8))}
    grouped = bench.convert()
    assert not nodes_of(grouped, "Expand")
    assert_same(model, grouped, feeds | {"shown": shown}, [ort_session, default_session])
    fused = bench.convert("--opset=23", source="out.onnx", target="fused.onnx")
    assert (len(nodes_of(fused, "Attention")), len(nodes_of(fused, "MatMul"))) == (1, 0)
    assert_same(model, fused, feeds | {"shown": shown}, [ort_session, default_session])
    assert not nodes_of(bench.convert("--opset=23", "--numerics=exact"), "Attention")


@pytest.mark.parametrize(("batch", "length"), [(0, 5), (1, 0)])
def test_grouped_queries_take_empty_tensors(bench, batch, length):
    text = """g (float[B,4,S,8] q, float[B,2,1,8,L] k) => (float[B,4,S,L] y)
      <int64[5] wide = {1,1,2,1,1}, int64[1] four = {4}> {
      e = Expand(k, wide) first = Shape <end = 1> (k) last = Shape <start = 3> (k)
      flat = Concat <axis = 0> (first, four, last) r = Reshape <allowzero = 1> (e, flat) y = MatMul(q, r) }"""
    model = bench.save(text)
    result = bench.convert()
    assert not nodes_of(result, "Expand")
    feeds = {"q": weight(1, 1, (batch, 4, 3, 8)), "k": weight(2, 1, (batch, 2, 1, 8, length))}
    assert_same(model, result, feeds, [ort_session, default_session])


def test_a_cache_that_only_the_vendors_attention_explains_gets_a_verdict(bench):
    text = """g (float[B,S,64] x, int64[B,T] mask, float[B,1,P,size] keys, float[B,1,P,size] values)
      => (float[B,S,32] y, float[B,1,T,size] new_keys, float[B,1,T,size] new_values)
      <int64[1] last = {1}, int64 one = {1}> {
      sum = ReduceSum <keepdims = 0> (mask, last) less = Sub(sum, one) ends = Cast <to = 6> (less)
      shape = Shape(mask) length = Gather(shape, one) total = Cast <to = 6> (length)
      y, new_keys, new_values = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 1>
        (x, "", "", keys, values, ends, total) }"""
    bench.save(text, opsets='"" : 21, "com.microsoft" : 1')
    bench.convert("--verify")
    assert bench.summary["verification"]["verdict"] == "VERDICT_PASSED"
