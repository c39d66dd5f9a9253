"""Measures Whittle's float16, int8 and int4 beside ONNX Runtime's quantizers, into build/bench."""

import argparse
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub
import numpy as np
import onnxruntime
from compare import OUTPUT, find_models, row
from matplotlib.figure import Figure
from measure import WHITTLE, Feeds, ToolError, latency_over, load, run_process

PUBLISHED = "Xenova/all-MiniLM-L6-v2"
SENTENCES = (
    "the train to the coast leaves an hour before the market opens",
    "she planted beans along the fence and forgot to water them all summer",
    "our neighbours moved out after the river rose for the second time",
    "add the flour slowly and keep stirring until the sauce turns thick",
    "the court will hear the case again when the new judge takes office",
    "he fixed the old radio with parts that he found in the garage",
    "prices fell sharply last year although demand for steel stayed strong",
    "the children built a small boat and named it after their teacher",
    "a doctor should look at that knee before you run again this week",
    "nobody in the village remembers who painted the church door green",
    "the software failed because two programs wrote to the same file",
    "they walked home in silence while snow covered the empty road",
)
# By the name of each result: its colour in the chart, and its flags or the name of the peer.
OURS = {
    "fp16": ("C0", ["--dtype=fp16"]),
    "int8": ("C2", ["--quantize=int8"]),
    "int4": ("C3", ["--quantize=int4"]),
    "int4, calibrated": ("C1", ["--quantize=int4", "--calibration={calibration}"]),
}
PEERS = {"ONNX Runtime int8": ("C2", "onnxruntime-int8"), "ONNX Runtime int4": ("C3", "onnxruntime-int4")}


@dataclass
class Figures:
    size: float  # These two are over the original's.
    latency: float
    error: float
    seconds: float
    peak_bytes: float


def sentence_feeds() -> Feeds:
    """Each word is a token of the model's own."""
    words = Path(huggingface_hub.hf_hub_download(PUBLISHED, "vocab.txt")).read_text().splitlines()
    ids = {word: number for number, word in enumerate(words)}
    texts = [
        ["[CLS]", *f"{one} . {other} .".split(), "[SEP]"]
        for one, other in zip(SENTENCES[::2], SENTENCES[1::2], strict=True)
    ]
    tokens = np.zeros((len(texts), max(map(len, texts))), np.int64)
    for line, text in zip(tokens, texts, strict=True):
        line[: len(text)] = [ids.get(word, ids["[UNK]"]) for word in text]
    return {"input_ids": tokens, "attention_mask": np.sign(tokens), "token_type_ids": np.zeros_like(tokens)}


def halves(feeds: Feeds) -> tuple[Feeds, Feeds]:
    """The rows to calibrate on, and the others to judge on. An array of one row goes with both."""
    middle = max(len(array) for array in feeds.values()) // 2
    first = {name: array[:middle] if len(array) > 1 else array for name, array in feeds.items()}
    return first, {name: array[middle:] if len(array) > 1 else array for name, array in feeds.items()}


def completed(feeds: Feeds, session: onnxruntime.InferenceSession) -> Feeds:
    """With each array in the model's own type, and a decoder's cache empty."""
    batch = max(len(array) for array in feeds.values())
    whole = {}
    for value in session.get_inputs():
        empty = [batch, *(size if isinstance(size, int) else 0 for size in value.shape[1:])]
        dtype = "float32" if value.type == "tensor(float)" else value.type.removeprefix("tensor(").removesuffix(")")
        whole[value.name] = feeds.get(value.name, np.zeros(empty)).astype(dtype)
    return whole


def error_of(name: str, wanted: np.ndarray, got: np.ndarray) -> float:
    """As docs/precision.md defines it."""
    wanted, got = wanted.astype(np.float64), got.astype(np.float64)
    if name != "logits" or wanted.ndim != 3:
        return float(np.linalg.norm(got - wanted) / np.linalg.norm(wanted))
    p, q = (logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True) for logits in (wanted, got))
    return float(np.sqrt(max((np.exp(p) * (p - q)).sum(-1).mean(), 0)))


def command_of(tool: str, model: Path, result: Path, calibration: Path) -> list[str | Path]:
    if tool in PEERS:
        return [sys.executable, Path(__file__).resolve().with_name("peer.py"), PEERS[tool][1], model, result]
    flags = [flag.format(calibration=calibration) for flag in OURS[tool][1]]
    return ["env", "-u", "WHITTLE_SERVER", WHITTLE, "optimize", model, result, "--target=onnxruntime", *flags]


def measure(model: Path, given: Feeds) -> dict[str, Figures]:
    original = load(model)
    calibration, feeds = (completed(half, original) for half in halves(given))
    output = original.get_outputs()[0].name
    (wanted,) = original.run([output], feeds)
    results = {}
    for tool in (*OURS, *PEERS):
        if "calibrated" in tool and all(len(array) < 2 for array in given.values()):
            continue
        with tempfile.TemporaryDirectory(prefix="whittle-bench-", dir="/var/tmp") as scratch:
            result, rows = Path(scratch, "model.onnx"), Path(scratch, "rows.npz")
            np.savez(rows, **calibration)
            seconds, peak_bytes = run_process(command_of(tool, model, result, rows), model.parent)
            size = sum(file.stat().st_size for file in Path(scratch).glob("model.onnx*"))
            session = load(result)
            error = error_of(output, wanted, session.run([output], feeds)[0])
            whole = sum(file.stat().st_size for file in model.parent.glob(f"{model.name}*"))
            results[tool] = Figures(size / whole, latency_over(original, session, feeds), error, seconds, peak_bytes)
    return results


def draw(results: dict[str, dict[str, Figures]], path: Path) -> None:
    figure = Figure(figsize=(12, 1.4 + 0.5 * len(results)), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True)
    for panel, measure_name in zip(panels, ("error", "size", "latency"), strict=True):
        for place, (tool, (color, _)) in enumerate((OURS | PEERS).items()):
            values = [getattr(tools[tool], measure_name) if tool in tools else np.nan for tools in results.values()]
            lines = np.arange(len(results)) + 0.06 * (place - 2.5)
            panel.scatter(values, lines, color=color, marker="x" if tool in PEERS else "o", label=tool)
        panel.set_title("Error" if measure_name == "error" else f"{measure_name.title()}, over the original's")
        panel.grid(axis="x", alpha=0.3)
    panels[0].set_xscale("log")
    panels[0].set_yticks(range(len(results)), list(results), parse_math=False)
    panels[0].set_ylim(len(results) - 0.5, -0.5)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(OURS | PEERS))
    figure.savefig(path, dpi=90)


def summarize(results: dict[str, dict[str, Figures]]) -> list[str]:
    """Each ratio is to the peer of the same width."""
    lines = [row("Over the peer's", "Error", "Size", "Latency", "Time", "Memory"), "|---|--:|--:|--:|--:|--:|"]
    for tool in (name for name in OURS if name.startswith("int")):
        pairs = [(tools[tool], tools[f"ONNX Runtime {tool[:4]}"]) for tools in results.values() if tool in tools]
        cells = []
        for field in ("error", "size", "latency", "seconds", "peak_bytes") if pairs else ():
            ratios = [getattr(ours, field) / getattr(peer, field) for ours, peer in pairs]
            cells.append(f"{statistics.geometric_mean(ratios):.2f} ({max(ratios):.2f})")
        lines.append(row(tool, *cells))
    return lines


def subjects_of(words: list[str]) -> dict[str, tuple[Path, Feeds]]:
    if not words:
        return {name: (path, sentence_feeds()) for name, path in find_models(f"{PUBLISHED}/onnx/model.onnx").items()}
    if len(words) % 2 == 1:
        sys.exit("each model needs an .npz file with real inputs after it")
    pairs = zip(map(Path, words[::2]), map(Path, words[1::2]), strict=True)
    return {inputs.stem: (model.absolute(), dict(np.load(inputs))) for model, inputs in pairs}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench precision", description=__doc__)
    parser.add_argument(
        "files", nargs="*", metavar="MODEL INPUTS.npz", help=f"by default {PUBLISHED}, on a few sentences"
    )
    lines = [row("Model", "Result", "Error", "Size", "Latency", "Seconds", "Peak MiB"), "|---|---|--:|--:|--:|--:|--:|"]
    results = {}
    for name, (model, feeds) in subjects_of(parser.parse_args().files).items():
        try:
            results[name] = measure(model, feeds)
        except ToolError as error:
            sys.exit(f"a tool failed on {name}, with {error}")
        for tool, each in results[name].items():
            cells = (f"{each.error:.3g}", f"{each.size:.3f}", f"{each.latency:.2f}", f"{each.seconds:.1f}")
            lines.append(row(name if tool == "fp16" else "", tool, *cells, round(each.peak_bytes / 2**20)))
    lines += ["", *summarize(results)]
    OUTPUT.mkdir(exist_ok=True)
    (OUTPUT / "precision.md").write_text("\n".join(lines) + "\n")
    draw(results, OUTPUT / "precision.png")
    print(*lines, f"\nWrote precision.md and precision.png in {OUTPUT}", sep="\n")


if __name__ == "__main__":
    main()
