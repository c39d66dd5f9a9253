"""Uses of each operator on constants: ONNX's node tests, also with other types, attributes, opsets and edges."""

import collections
import dataclasses
import functools
import random

import ml_dtypes
import numpy as np
import onnx
from node_tests import bound, node_tests
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from test_ort_kernels import kernel_types

MAX_ELEMENTS = 700
# Their first operand is a size or a bound, and a large one asks for a large result.
GENERATORS = {"BlackmanWindow", "ConstantOfShape", "HammingWindow", "HannWindow", "MelWeightMatrix", "Range"}
TEXTS = {
    "auto_pad": ["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"],
    "direction": ["forward", "reverse", "bidirectional"],
}
TYPE_ATTRIBUTES = {"dtype", "output_datatype", "output_dtype", "to"}


@dataclasses.dataclass
class Use:
    """One node. An operand that is left out is None."""

    op_type: str
    domain: str
    opset: int
    operands: list
    attributes: dict
    outputs: list

    def schema(self):
        return onnx.defs.get_schema(self.op_type, self.opset, self.domain)

    def but(self, **changes):
        return dataclasses.replace(self, **changes)

    def with_slots(self, slots, change):
        operands = [change(each) if slot in slots else each for slot, each in enumerate(self.operands)]
        return self.but(operands=operands)

    def slots_of(self, variable):
        formal = self.schema().inputs
        given = [slot for slot, each in enumerate(self.operands) if each is not None]
        return [slot for slot in given if formal[min(slot, len(formal) - 1)].type_str == variable]

    def model(self):
        names = ["" if each is None else f"x{slot}" for slot, each in enumerate(self.operands)]
        node = helper.make_node(self.op_type, names, self.outputs, "subject", domain=self.domain, **self.attributes)
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.outputs if name]
        graph = helper.make_graph([node], "g", [], outputs)
        graph.initializer.extend(
            numpy_helper.from_array(np.asarray(each), name)
            for name, each in zip(names, self.operands, strict=True)
            if name
        )
        opsets = [helper.make_opsetid(*each) for each in ({"": 21} | {self.domain: self.opset}).items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


@functools.cache
def standard_uses():
    """By operator: each node test of one node, with its expected outputs."""
    uses = collections.defaultdict(list)
    for test in node_tests():
        node = test.model.graph.node[0]
        if len(test.model.graph.node) > 1 or any(each.HasField("g") for each in node.attribute) or not node.input:
            continue
        opset = next(each.version for each in test.model.opset_import if each.domain == node.domain)
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        operands = [test.inputs.get(name) for name in node.input]
        uses[node.op_type].append(
            (Use(node.op_type, node.domain, opset, operands, attributes, list(node.output)), test.outputs)
        )
    return uses


def is_real(dtype):
    return "float" in dtype.name


def is_number(dtype):
    return is_real(dtype) or "int" in dtype.name


def converted(array, dtype):
    if dtype.kind == "O":
        return array.astype(np.float64).astype(str).astype(object) if array.dtype.kind != "O" else array
    if array.dtype.kind == "O":
        array = np.arange(array.size).reshape(array.shape)
    numbers = array.astype(np.float64)
    if dtype.kind == "b":
        return np.asarray(numbers > 0)
    if is_real(dtype):
        return numbers.astype(dtype)
    limits = ml_dtypes.iinfo(dtype)
    whole = np.nan_to_num(np.round(numbers * 3) if is_real(array.dtype) else numbers)
    bounded = np.clip(np.abs(whole) if limits.min == 0 else whole, limits.min * 0.999, limits.max * 0.999)
    return np.asarray(np.round(bounded)).astype(dtype)


def tensor_types(names):
    types = [TensorProto.DataType.Value(name[7:-1].upper()) for name in sorted(names) if name.startswith("tensor(")]
    return [each for each in types if each not in (TensorProto.COMPLEX64, TensorProto.COMPLEX128)]


@functools.cache
def runnable_types(op_type):
    """Trying the others would only take time."""
    names = set().union(*KERNELS[op_type].values()) if op_type in KERNELS else None
    return (
        None
        if names is None
        else tensor_types(f"tensor({name})" for name in names - {"other"} | {"float16", "bfloat16"})
    )


KERNELS = kernel_types()


def retyped(use):
    """The use with each other type for each of its type variables."""
    schema = use.schema()
    for constraint in schema.type_constraints:
        slots = use.slots_of(constraint.type_param_str)
        runnable = runnable_types(use.op_type) if 0 in slots and use.op_type != "Where" else None
        for each in tensor_types(constraint.allowed_type_strs) if slots else []:
            if runnable is None or each in runnable:
                yield use.with_slots(slots, functools.partial(converted, dtype=helper.tensor_dtype_to_np_dtype(each)))
    for name in sorted(TYPE_ATTRIBUTES & set(schema.attributes)):
        for each in tensor_types(schema.outputs[0].types):
            yield use.but(attributes=use.attributes | {name: each})


def with_values(array, values):
    flat = array.flatten()
    flat[: 2 * len(values) : 2] = values[: (flat.size + 1) // 2]
    return flat.reshape(array.shape)


def value_edges(array, generator):
    """The array's type and shape, with a wide spread, a large mean, and numbers near the end of the type's range."""
    dtype, shape = array.dtype, array.shape
    largest = float((ml_dtypes.finfo if is_real(dtype) else ml_dtypes.iinfo)(dtype).max)
    whole = generator.integers(-3, 4, shape)
    spreads = [generator.integers(-limit, limit, shape) for limit in (11, 250)]
    for numbers in (*spreads, 250 + whole, 1e4 + whole, whole * largest**0.5, whole * (largest / 4)):
        numbers = np.asarray(np.clip(numbers, -largest, largest), np.float64)  # noqa: PLW2901
        yield converted(numbers if is_real(dtype) else numbers / 3, dtype)
    if is_real(dtype):
        yield from (with_values(array, values) for values in ([np.inf, -np.inf], [np.nan], [1, np.nan]))


def at_edges(use, generator):
    first = use.operands[0]
    alike = [slot for slot, each in enumerate(use.operands) if each is not None and each.shape == first.shape]
    if use.op_type in GENERATORS:
        yield use.with_slots([0], lambda array: np.asarray(array * 30, array.dtype))
        return
    data = 1 if use.op_type == "Where" else 0
    if is_number(use.operands[data].dtype):
        for edge in value_edges(use.operands[data], generator):
            yield use.with_slots([data], lambda _, edge=edge: edge)
    if first.ndim > 0 and first.size > 0:
        yield use.with_slots(alike, lambda array: array[:0])
        yield use.with_slots(alike, lambda array: array[..., :0])
        yield use.with_slots(alike, lambda array: np.asarray(array.flat[0], array.dtype))


def with_odd_operands(use, generator):
    """Edges in the operands after the first: indices, lengths, amounts, masks and weights."""
    for slot, operand in list(enumerate(use.operands))[1:]:
        if operand is None or operand.size == 0:
            continue
        hidden = operand.copy()
        if operand.dtype.kind == "b" or is_real(operand.dtype):
            hidden.reshape(-1, operand.shape[-1] if operand.ndim else 1)[0] = -np.inf if is_real(operand.dtype) else 0
            others = [hidden]
            if is_real(operand.dtype) and use.op_type not in GENERATORS | {"OneHot", "Resize", "Upsample"}:
                others += [with_values(operand, [np.nan]), with_values(operand, [1e4])]
        elif is_number(operand.dtype):
            others = [operand.copy() for _ in range(3)]
            for other, number in zip(others, (0, -1, 7), strict=True):
                other.flat[generator.integers(other.size)] = np.asarray(number).astype(other.dtype)
        else:
            others = []
        yield from (use.with_slots([slot], lambda _, other=other: other) for other in others)


def attribute_value(use, attribute, seen, chance):
    name, axes = attribute.name, max(use.operands[0].ndim - 2, 1)
    if name in ("dilations", "kernel_shape", "strides"):
        return [chance.randint(1, 3 if name == "kernel_shape" else 2) for _ in range(axes)]
    if name == "pads":
        return [chance.randint(0, 1) for _ in range(2 * axes)]
    choices = {
        AttributeProto.INT: [] if name in TYPE_ATTRIBUTES else [0, 1, 2, -1] if "axis" in name else [0, 1],
        AttributeProto.FLOAT: [0.0, 0.25, 1.0, 3.0],
        AttributeProto.INTS: [[0], [-1], [1]] if name == "axes" else [],
        AttributeProto.STRING: TEXTS.get(name, []),
    }.get(attribute.type.value, [])
    if name == "activations":
        choices = [[chance.choice(["HardSigmoid", "Relu"])] * {"RNN": 1, "GRU": 2, "LSTM": 3}[use.op_type]]
    default = [helper.get_attribute_value(attribute.default_value)] if attribute.default_value.name else []
    return chance.choice([*choices, *seen[name], *default] or [None])


def reconfigured(use, seen, chance):
    """The use at some opset, with a few attributes changed."""
    if not use.domain and chance.random() < 0.5:
        opset = chance.randint(7, 25)
        use = use.but(opset=opset) if onnx.defs.has(use.op_type, opset) else use
    schema = use.schema()
    attributes = {name: value for name, value in use.attributes.items() if name in schema.attributes}
    for name, attribute in sorted(schema.attributes.items()):
        if chance.random() < 2 / (len(schema.attributes) + 2):
            attributes[name] = attribute_value(use, attribute, seen, chance)
    if attributes.get("auto_pad") not in (None, "NOTSET", b"NOTSET"):
        attributes.pop("pads", None)
    operands = use.operands[: schema.max_input]
    return use.but(operands=operands, attributes=attributes, outputs=use.outputs[: schema.max_output])


def in_two_groups(use):
    x, *parameters = use.operands
    operands = [np.concatenate([x, x[::-1] + 1], 1), *(np.concatenate([each, -each]) for each in parameters)]
    return use.but(operands=operands, attributes=use.attributes | {"group": 2 * use.attributes.get("group", 1)})


def retyped_at_edges(use, generator):
    indices = [slot for slot, each in enumerate(use.operands) if slot and each is not None and each.dtype == np.int32]
    wide = [use.with_slots(indices, lambda array: array.astype(np.int64))] if indices else []
    for other in (other for each in [use, *wide] for other in retyped(each)):
        yield other
        yield from at_edges(other, generator)


def versions_of(use):
    opsets = [opset for opset in range(7, 26) if not use.domain and onnx.defs.has(use.op_type, opset)]
    return [opset for opset in opsets if opset == 7 or onnx.defs.get_schema(use.op_type, opset).since_version == opset]


def variants(op_type, seed):
    generator, chance = np.random.default_rng(seed), random.Random(seed)
    uses = [use for use, _ in standard_uses()[op_type]]
    seen = collections.defaultdict(list)
    for use in uses:
        for name, value in use.attributes.items():
            seen[name].append(value)
    small = [use for use in uses if sum(each.size for each in use.operands if each is not None) <= MAX_ELEMENTS]
    small = [use for use in small or uses[:1] if use.operands[0] is not None]
    if not small:
        return
    if op_type == "Conv":
        biased = [use.but(operands=[*use.operands[:2], use.operands[1][:, 0, 0, 0] + 1]) for use in small]
        small += [in_two_groups(use) for use in small + biased]
        yield from small
    # Operators with many tests of their own need fewer variants of each.
    for use in chance.sample(small, min(len(small), 24)):
        yield from at_edges(use, generator)
        yield from with_odd_operands(use, generator)
    for use in {tuple(each is None for each in use.operands): use for use in small}.values():
        yield from retyped_at_edges(use, generator)
    for opset in versions_of(small[0]):
        yield from (use.but(opset=opset) for use in [small[0], small[-1], chance.choice(small)])
    for _ in range(12 * len(small[0].schema().attributes)):
        yield reconfigured(chance.choice(small), seen, chance)
    if op_type in ("Cast", "CastLike"):
        yield from all_casts(small[0])


def all_casts(use):
    numbers = use.with_slots([0], lambda _: np.array([-3, -1, 0, 0.5, 1, 2.5, 7], np.float32))
    types = tensor_types(use.schema().outputs[0].types)
    for source in retyped(numbers.but(operands=numbers.operands[:1])):
        for target in types if use.op_type == "Cast" else []:
            yield source.but(attributes={"to": target})


BRANCH = "y = If (yes) <then_branch = t () => (p) { p = Identity(a) }, else_branch = e () => (q) { q = Identity(b) }>"
# The reference evaluator stacks scan outputs rightly only if they are vectors.
STEP = "step (int64 i, bool c, s) => (bool d, t, u) { d = Less(i, one) t = Identity(b) u = Identity(pair) }"
PAIR = "list = SequenceConstruct(a, b)"
SCAN = "num_scan_inputs = 1, body = step (s, r) => (t, u) { t = Identity(s) u = Identity(r) }"
PLACES = ("", ", zero", ", last")
JOINS = ("axis = 0", "axis = 1", "axis = -1, new_axis = 0", "axis = 0, new_axis = 1", "axis = 1, new_axis = 1")
SPLITS = ("(a)", "<axis = 1> (a, two)", "<axis = -1, keepdims = 0> (a)", "<axis = 0, keepdims = 1> (a)")
# Operators whose node tests have more than one node, or no tensors. The named node is the subject.
RECIPES = {
    "If": [f"[subject] {BRANCH}"],
    "Loop": [f"[subject] y, z = Loop ({count}, yes, a) <body = {STEP}>" for count in ("two", "one", '""', "many")],
    "Scan": [f"[subject] y, z = Scan (a, b) <{SCAN}>"],
    "SequenceConstruct": [f"[subject] {PAIR} y = SequenceAt(list, one)"],
    "SequenceAt": [f"{PAIR} [subject] y = SequenceAt(list, {at})" for at in ("zero", "one", "last")],
    "SequenceLength": [f"{PAIR} [subject] y = SequenceLength(list)"],
    "SequenceErase": [f"{PAIR} [subject] less = SequenceErase(list{at}) y = SequenceAt(less, zero)" for at in PLACES],
    "SequenceInsert": [f"{PAIR} [subject] all = SequenceInsert(list, a{at}) y = SequenceAt(all, two)" for at in PLACES],
    "SequenceEmpty": [
        "[subject] none = SequenceEmpty <dtype = TYPE> () list = SequenceInsert(none, a) y = SequenceAt(list, zero)"
    ],
    "ConcatFromSequence": [f"{PAIR} [subject] y = ConcatFromSequence <{join}> (list)" for join in JOINS],
    "SplitToSequence": [f"[subject] list = SplitToSequence {split} y = SequenceAt(list, last)" for split in SPLITS],
}
RECIPE_CONSTANTS = """bool yes = {1}, int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 last = {-1},
    int64 many = {300}, int64[2] pair = {1, 2}"""


def recipe_models(op_type, seed):
    generator = np.random.default_rng(seed)
    for text in RECIPES[op_type]:
        for element in (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT32, TensorProto.INT64):
            plain = converted(generator.normal(size=(2, 3)), helper.tensor_dtype_to_np_dtype(element))
            arrays = [(21, array) for array in [plain, plain[:, :0], *value_edges(plain, generator)]]
            for opset, array in arrays + [(opset, plain) for opset in (9, 11, 13, 16, 19, 23, 24, 25)]:
                outputs = "y, z" if "y, z" in text else "y"
                model = onnx.parser.parse_model(
                    f'<ir_version: 10, opset_import: ["" : {opset}]> g () => ({outputs}) <{RECIPE_CONSTANTS}> '
                    f"{{ {text.replace('TYPE', str(element))} }}"
                )
                yield bound(model, {"a": array, "b": array[::-1]})


def operators():
    return sorted({*standard_uses(), *RECIPES})


def cases(op_type, seed):
    """Gives models, each with its expected outputs if it is one of the node tests."""
    for use, outputs in standard_uses().get(op_type, []):
        yield use.model(), outputs
    with np.errstate(all="ignore"):
        models = (
            recipe_models(op_type, seed) if op_type in RECIPES else (use.model() for use in variants(op_type, seed))
        )
        for data in dict.fromkeys(model.SerializeToString() for model in models):
            yield onnx.load_from_string(data), None
