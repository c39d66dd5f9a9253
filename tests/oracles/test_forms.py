"""Holds the forms that ONNX Runtime may fold, core/ops/trusted_forms.inc, against ONNX's reference evaluator."""

import collections
import dataclasses
import functools
import itertools
import re
import subprocess
import tempfile
import textwrap
from pathlib import Path

import form_cases
import onnx
from answers import difference, reference
from onnx import numpy_helper
from programs import HELPERS, ROOT, in_parallel

TABLE = ROOT / "core/ops/trusted_forms.inc"
# The node tests' own relative tolerance is 1e-3. The table is written at half of it, so that another processor passes.
SLACK = 10
FLOOR = 1e-3
SEEDS = (0, 1, 2)
INTEGER_PRODUCTS = {"ConvInteger", "MatMulInteger", "QLinearConv", "QLinearMatMul"}


@dataclasses.dataclass(frozen=True)
class Outcome:
    op_type: str
    words: frozenset
    is_trusted: bool
    is_node_test: bool
    fault: str


def expected(model, outputs):
    try:
        return outputs or reference(model)({})
    except Exception:
        return None


def slack_for(answers, margin):
    return (SLACK if all(each.dtype.itemsize > 2 for each in answers) else 2) * margin


def known_fault(op_type, words):
    """For forms that go wrong on other values or processors than these cases have."""
    if op_type in INTEGER_PRODUCTS and any("int8" in word.split(",") for word in words):
        return "it saturates on processors that have AVX2 and no VNNI"
    if op_type == "Pow" and any(re.match(r"int\d+,(b?float|double)", word) for word in words):
        return "the last bit of a real power differs between processors, and decides the whole number"
    return "an axis is skipped or cut" if {"idle-scale", "past-kernel"} & set(words) else ""


def try_operator(job):
    """An outcome for each case that both ONNX Runtime and the reference can evaluate."""
    op_type, seed, updates = job
    cases = list(form_cases.cases(op_type, seed))
    outcomes = []
    with tempfile.TemporaryDirectory() as folder:
        for number, (model, _) in enumerate(cases):
            onnx.save(model, Path(folder, f"{number}.onnx"))
        lines = subprocess.check_output([HELPERS / "evaluate-forms", folder], text=True)
        for number, trust, name, *words in (line.split(" ") for line in lines.splitlines()):
            model, outputs = cases[int(number)]
            if (trust == "true" or updates) and (wanted := expected(model, outputs)) is not None:
                holder = onnx.GraphProto.FromString(Path(folder, f"{number}.answers").read_bytes())
                answers = [numpy_helper.to_array(tensor) for tensor in holder.initializer]
                fault = known_fault(name, words) or difference(
                    wanted, answers, slack_for(answers, 0.5 if updates else 1), FLOOR
                )
                outcomes.append(Outcome(name, frozenset(words), trust == "true", outputs is not None, fault))
    return outcomes


def outcomes_by_operator(seed, updates):
    found = collections.defaultdict(list)
    for outcomes in in_parallel(try_operator, [(op_type, seed, updates) for op_type in form_cases.operators()]):
        for outcome in outcomes:
            found[outcome.op_type].append(outcome)
    return found


def cheapest_ban(good, bad):
    """The word, or the pair of words, that rules out the most disagreements for the fewest agreements."""

    def count(outcomes):
        words = [sorted(each.words) for each in outcomes]
        return collections.Counter(
            ban for each in words for size in (1, 2) for ban in itertools.combinations(each, size)
        )

    gained, lost, node_tests_lost = count(bad), count(good), count(each for each in good if each.is_node_test)
    # One word also rules out the forms that were not tried, and so is worth more.
    return min(gained, key=lambda ban: (node_tests_lost[ban], (lost[ban] + 1) * len(ban) ** 3 / gained[ban], ban))


def attribute_pairs(op_type, words):
    """The pairs of words that are about two different attributes."""
    names = attribute_names(op_type)
    own = sorted(word for word in words if word.partition("=")[0] in names)
    return {(a, b) for a, b in itertools.combinations(own, 2) if a.partition("=")[0] != b.partition("=")[0]}


@functools.cache
def attribute_names(op_type):
    schemas = onnx.defs.get_all_schemas_with_history()
    return {name for schema in schemas if schema.name == op_type.rpartition(".")[2] for name in schema.attributes}


def untried_pairs(op_type, outcomes):
    words = set().union(*(each.words for each in outcomes))
    return attribute_pairs(op_type, words).difference(*(attribute_pairs(op_type, each.words) for each in outcomes))


def derive_row(covering, others):
    """The words of the agreeing cases among `covering`, less what it takes to rule out every disagreement."""
    good = [each for each in covering if not each.fault]
    bans = []
    while True:
        words = set().union(*(each.words for each in good))
        allowed = [
            each
            for each in covering + others
            if each.words <= words and not any(set(ban) <= each.words for ban in bans)
        ]
        if not (bad := [each for each in allowed if each.fault]):
            bans += untried_pairs(covering[0].op_type, good)
            return words, sorted({"&".join(ban) for ban in bans if set(ban) <= words})
        bans.append(cheapest_ban([each for each in allowed if not each.fault], bad))
        good = [each for each in good if not set(bans[-1]) <= each.words]


def literal(items):
    parts = textwrap.wrap(" ".join(items), 112, drop_whitespace=False, break_on_hyphens=False) or [""]
    return "\n ".join(f'"{part}"' for part in parts)


def shortened(words):
    edges = collections.defaultdict(str)
    for word in sorted(words):
        edges[word.partition(":")[0]] += word.partition(":")[2]
    return [f"{word}:{letters}" if letters else word for word, letters in edges.items()]


def write_table():
    first, *others = [outcomes_by_operator(seed, updates=True) for seed in SEEDS]
    lines = ["// Written by `./run test oracles -k forms --update`."]
    for op_type, covering in sorted(first.items()):
        words, exceptions = derive_row(covering, [each for other in others for each in other[op_type]])
        if words:
            gap = "\n " if exceptions else " "
            lines.append(f'{{"{op_type}",\n {literal(shortened(words))},{gap}{literal(exceptions)}}},')
    TABLE.write_text("\n".join(lines) + "\n")


def listed_rows():
    return re.findall(r'{"(.*?)","(.*?)", ?"(.*?)"}', re.sub(r'"\n "|\n ', "", TABLE.read_text()))


def listed_words():
    for op_type, words, _ in listed_rows():
        for word in words.split():
            types, _, letters = word.partition(":")
            yield from ((op_type, each) for each in [types, *(f"{types}:{letter}" for letter in letters)])


def test_every_trusted_form_agrees_with_the_reference_evaluator(updates):
    if updates:
        write_table()
        return
    groups = outcomes_by_operator(SEEDS[0], updates=False)
    outcomes = [each for group in groups.values() for each in group]
    assert [(each.op_type, *sorted(each.words), each.fault) for each in outcomes if each.fault] == []
    assert {(each.op_type, word) for each in outcomes for word in each.words} == set(listed_words())
    for op_type, _, exceptions in listed_rows():
        assert set(map("&".join, untried_pairs(op_type, groups[op_type]))) <= set(exceptions.split()), op_type
