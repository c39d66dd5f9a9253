"""Optimizes seeded random graphs, and has other programs run each before and after.

WHITTLE_RANDOM_GRAPHS and WHITTLE_FIRST_SEED choose the graphs, and WHITTLE_PROGRAM another build of `whittle`.
"""

import collections
import functools
import multiprocessing
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from answers import default_session, difference, mended_reference, ort_session
from programs import CORES, HELPERS, in_parallel, optimize_folder

FLAGS = [
    [],
    [],
    ["--opset=21"],
    ["--numerics=exact"],
    [],
    ["--target=portable"],
    ["--opset=23"],
    ["--target=onnxruntime"],
]
SIZES = [{"N": 2, "M": 3}, {"N": 1, "M": 1}]
EMPTY_SIZES = [{"N": 0, "M": 2}, {"N": 3, "M": 0}]
COMPARED, NOT_RUN, CRASHED = "compared", "it does not run the original", "it crashes on the original"
REFUSED, EMPTY_ATTENTION = "the request is refused by name", "Attention that was asked for refuses an empty operand"
ASTRAY = "it is wrong on the original"
VENDOR = "the result is for ONNX Runtime"
OWN_FUSION = "its own ReshapeFusion writes a -1 that an empty tensor cannot resolve"
# The share of the graphs that each excuse may cover, under any one oracle.
CAPS = {
    CRASHED: 0.002,
    REFUSED: 0.005,
    EMPTY_ATTENTION: 0.005,
    ASTRAY: 0.02,
    VENDOR: 0.03,
    OWN_FUSION: 0.002,
    NOT_RUN: 0.08,
}
RESULT_RUNS = "the original has run, and the result is next"


class Fault(str):
    """A verdict that fails the test."""


def flags_of(seed):
    return FLAGS[seed % len(FLAGS)]


def trials_of(model, seed, all_sizes):
    generator = np.random.default_rng(seed)
    for number, sizes in enumerate(all_sizes):
        feeds = {"flag": np.array(number % 2 == 0)}
        for value in model.graph.input[1:]:
            shape = [sizes.get(dim.dim_param, dim.dim_value) for dim in value.type.tensor_type.shape.dim]
            feeds[value.name] = generator.normal(size=shape).astype(np.float32)
        yield feeds


def attempt(function, *arguments):
    try:
        return function(*arguments)
    except Exception as error:
        return error


def answers_of(oracle, model, trials):
    run = attempt(oracle, model)
    return [run if isinstance(run, Exception) else attempt(run, feeds) for feeds in trials]


def has_failed(answers):
    return isinstance(answers, Exception)


def differ(wanted, got):
    return str(got) if has_failed(got) else difference(wanted, got, floor=1)


class Comparison:
    def __init__(self, seed, folder, summary):
        self.seed, self.summary = seed, summary
        self.original = onnx.load(folder / f"in/{seed}.onnx")
        self.result = None if "failure" in summary else onnx.load(folder / f"out/{seed}.onnx")

    @functools.cached_property
    def trials(self):
        """The feeds that ONNX Runtime takes, with its answers. Another program's answer to the rest means nothing."""
        feeds = list(trials_of(self.original, self.seed, SIZES + EMPTY_SIZES))
        trials = zip(feeds, answers_of(ort_session, self.original, feeds), strict=True)
        return [(feeds, answers) for feeds, answers in trials if not has_failed(answers)]

    @property
    def trials_with_elements(self):
        """No size runs to zero in these. Where a window does not fit its input, OpenVINO writes past its buffers."""
        empties = [[np.size(each) == 0 for each in answers] for _, answers in self.trials]
        return [
            (feeds, answers)
            for (feeds, answers), own in zip(self.trials, empties, strict=True)
            if own == empties[0] and all(each.size for each in feeds.values())
        ]

    def verdict(self, oracle, is_quick, note_result_runs):
        """With `is_quick`, the oracle runs the original only if its answers for the result are in doubt."""
        is_ort = oracle in (ort_session, default_session)
        trials = self.trials if is_ort else self.trials_with_elements
        if self.result is None:
            failure = self.summary["failure"]
            if not trials and failure["reason"] != "INVARIANT_BROKEN":
                return NOT_RUN
            return REFUSED if "--opset" in failure["message"] else Fault(failure["message"])
        if not trials:
            return NOT_RUN
        if not is_ort and any(node.domain for node in onnx_nodes(self.result.graph)):
            return VENDOR
        feeds, plain = zip(*trials, strict=True)
        trusts_plain = is_quick and not self.may_hold_ort_bug(oracle)
        if trusts_plain and not any(map(differ, plain, answers_of(oracle, self.result, feeds))):
            return COMPARED
        own = plain if oracle == ort_session else answers_of(oracle, self.original, feeds)
        rows = [row for row in zip(feeds, plain, own, strict=True) if not has_failed(row[2])]
        note_result_runs()
        got = answers_of(oracle, self.result, [row[0] for row in rows])
        verdicts = [self.judge(oracle, *row, answers) for row, answers in zip(rows, got, strict=True)]
        return max(verdicts, key=lambda each: (isinstance(each, Fault), each != COMPARED), default=NOT_RUN)

    def may_hold_ort_bug(self, oracle):
        """Where the reference departs from the runtime on a node that was folded there, the runtime may be wrong."""
        return oracle == mended_reference and self.applied("interpret-constants")

    def judge(self, oracle, feeds, plain, wanted, got):
        if not (fault := differ(wanted, got)):
            return COMPARED
        was_asked = any(flag.startswith(("--opset", "--target")) for flag in flags_of(self.seed))
        if was_asked and "Attention" in fault and "must be greater than 0" in fault:
            return EMPTY_ATTENTION
        if oracle == default_session and has_failed(got):
            unfused = functools.partial(ort_session, optimizes=True, without=["ReshapeFusion"])
            if not differ(wanted, *answers_of(unfused, self.result, [feeds])):
                return OWN_FUSION
        return ASTRAY if differ(plain, wanted) and not self.may_hold_ort_bug(oracle) else Fault(fault[-300:])

    def applied(self, name):
        rules = (rule for each in self.summary["passes"] for rule in each["rules"])
        return any(rule["ruleName"] == name and int(rule["applied"]) for rule in rules)


def onnx_nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from onnx_nodes(attribute.g)


def judge_in_turn(jobs, is_retry, pipe):
    for number, (comparison, oracle) in enumerate(jobs):
        pipe.send(comparison.verdict(oracle, number > 0 or not is_retry, functools.partial(pipe.send, RESULT_RUNS)))


def judge_until_crash(jobs, is_retry):
    """Runtimes crash on some graphs, so a child runs them. Gives all that it said."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=judge_in_turn, args=(jobs, is_retry, sender))
    child.start()
    sender.close()
    messages = []
    while not has_failed(message := attempt(receiver.recv)):
        messages.append(message)
    child.join()
    assert child.exitcode <= 0
    return messages


def judge_all(jobs):
    """Gives a verdict for each job. One that crashes is tried again with the original first, to see which does."""
    verdicts, is_retry = [], False
    while len(verdicts) < len(jobs):
        messages = judge_until_crash(jobs[len(verdicts) :], is_retry)
        given = [message for message in messages if message != RESULT_RUNS]
        crashed_again = is_retry and not given
        verdicts += [Fault("it crashes on the result") if messages else CRASHED] if crashed_again else given
        is_retry = not crashed_again
    return verdicts


def judge_batch(oracles, seeds):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.check_call([HELPERS / "write-graphs", str(seeds.start), str(len(seeds)), folder])
        comparisons = []
        for number, flags in enumerate(FLAGS):
            group = folder / str(number)
            (group / "in").mkdir(parents=True)
            own = [seed for seed in seeds if seed % len(FLAGS) == number]
            for seed in own:
                (folder / f"{seed}.onnx").rename(group / f"in/{seed}.onnx")
            summaries = optimize_folder(group / "in", group / "out", "--jobs=1", *flags) if own else {}
            comparisons += [Comparison(seed, group, summaries[str(seed)]) for seed in own]
    jobs = [(comparison, oracle) for comparison in comparisons for oracle in oracles]
    return [
        (oracle.__name__, each.seed, verdict) for (each, oracle), verdict in zip(jobs, judge_all(jobs), strict=True)
    ]


def chosen_seeds(count):
    first = int(os.environ.get("WHITTLE_FIRST_SEED", "0"))
    return range(first, first + int(os.environ.get("WHITTLE_RANDOM_GRAPHS", count)))


def check_random_graphs(least_compared, count):
    """`least_compared` has the oracles, each with the share of the graphs that it must compare."""
    seeds = chosen_seeds(count)
    count = len(seeds)
    size = min(-(-count // CORES), 1000)
    batches = [seeds[start : start + size] for start in range(0, count, size)]
    tally, faults = collections.Counter(), []
    for batch in in_parallel(functools.partial(judge_batch, list(least_compared)), batches):
        for oracle, seed, verdict in batch:
            tally[oracle, "FAULT" if isinstance(verdict, Fault) else verdict] += 1
            if isinstance(verdict, Fault):
                faults.append(seed)
                print(f"seed {seed} {flags_of(seed)} in {oracle}: {' '.join(verdict.split())}", flush=True)
    print(*(f"{oracle}: {verdict}: {n} of {count}" for (oracle, verdict), n in sorted(tally.items())), sep="\n")
    assert faults == []
    assert [key for key, n in tally.items() if key[1] != COMPARED and n > 3 + CAPS[key[1]] * count] == []
    assert all(tally[oracle.__name__, COMPARED] >= share * count for oracle, share in least_compared.items())
