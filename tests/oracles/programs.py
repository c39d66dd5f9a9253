"""The programs under test, and the cores to run them on."""

import json
import multiprocessing
import os
import subprocess
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[2]
HELPERS = ROOT / "build/tests/oracles"
WHITTLE = os.environ.get("WHITTLE_PROGRAM", ROOT / "build/bin/whittle")
CORES = int(os.environ.get("WHITTLE_TEST_CORES", len(os.sched_getaffinity(0))))


def whittle(*arguments):
    return subprocess.run([WHITTLE, *map(str, arguments)], capture_output=True, text=True, check=False)


def optimize_folder(source, target, *flags):
    """Optimizes every model in one process. Gives each one's summary, by its name without the extension."""
    report = target.with_suffix(".json")
    run = whittle("optimize", source, "-o", target, "--report", report, "--quiet", *flags)
    assert report.exists(), run.stderr
    return {Path(entry["path"]).stem: entry["summary"] for entry in json.loads(report.read_text())["models"]}


def in_parallel(function, items):
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(function, items)
