"""Plays random histories on a folder, and checks after each step that no model or other file has come to harm.

WHITTLE_HISTORY_STEPS and WHITTLE_FIRST_SEED choose the histories, and WHITTLE_PROGRAM another build of `whittle`.
"""

import collections
import contextlib
import os
import random
import shutil
import subprocess

import pytest

import disk
from harness import PROGRAMS
from whittle_onnx import OptionError

PROGRAM = os.environ.get("WHITTLE_PROGRAM", PROGRAMS / "whittle")
STEPS_A_HISTORY = 40
FOLDERS = ["in", "in", "in/sub", "out", "out", "out/sub"]
MODELS = ["a.onnx", "b.onnx", "c.onnx"]
LOCATIONS = [[], ["w.bin"], ["w.bin"], ["a.onnx.data"], ["b.onnx.data"], ["w.bin", "x.bin"], ["sub/w.bin"], ["data/w"]]
WEIGHTS = [[], [], ["--weights=same"], ["--weights=external"], ["--weights=inline"]]


class History:
    def __init__(self, root, seed, client, tally):
        self.root, self.random, self.client, self.tally = root, random.Random(seed), client, tally
        self.models = {}  # The seed that each answers as.
        self.precious = set()  # Files that are more than a model's data.
        self.ours = set()  # Data files that a run has written.
        self.log = []
        self.kind = ""  # Of the step that is being played.
        for folder in FOLDERS:
            (root / folder).mkdir(parents=True, exist_ok=True)

    def step(self):
        steps = [self.add, self.add, self.rename, self.share, self.link, self.remove]
        steps += [self.optimize] * 3 + [self.optimize_in_place] * 2 + [self.optimize_folder] * 2
        step = self.random.choice([*steps, self.optimize_folder_in_place, self.optimize_from_python])
        self.kind = step.__name__
        step() if self.models else self.add()
        for path, seed in self.models.items():
            disk.seed_of(path, [seed])

    # What a user does.

    def any_model(self):
        return self.random.choice(sorted(self.models))

    def any_path(self):
        path = self.root / self.random.choice(FOLDERS) / self.random.choice(MODELS)
        path.parent.mkdir(exist_ok=True)
        return path

    def free_name(self, model):
        name = self.random.choice([*MODELS, "v1.onnx", "a.onnx.bak", "old"])
        return None if os.path.lexists(model.with_name(name)) else model.with_name(name)

    def links_to(self, model):
        return [path for path in self.models if path.is_symlink() and path.with_name(os.readlink(path)) == model]

    def add(self):
        path, locations, header = self.any_path(), self.random.choice(LOCATIONS), self.random.random() < 0.2
        files = [path.parent / location for location in locations]
        if not any(map(os.path.lexists, [path, *files])):
            self.models[path] = seed = self.random.randrange(8)
            # Those of another name fail under --dim.
            disk.save(path, seed, locations, header=header, dim=self.random.choice(["batch", "batch", "rows"]))
            self.precious.update(files if header else [])
            self.ours.difference_update(files)
            self.log.append(("add", path, locations, header))

    def rename(self):
        model = self.any_model()
        if (target := self.free_name(model)) and not self.links_to(model):
            self.models[model.rename(target)] = self.models.pop(model)
            self.log.append(("rename", model, target))

    def share(self):
        model = self.any_model()
        if target := self.free_name(model):
            self.random.choice([shutil.copyfile, os.link])(model.resolve(), target)
            self.models[target] = self.models[model]
            self.log.append(("share", model, target))

    def link(self):
        model = self.any_model()
        if (target := self.free_name(model)) and not model.is_symlink():
            target.symlink_to(model.name)
            self.models[target] = self.models[model]
            self.log.append(("link", model, target))

    def remove(self):
        """The model goes, and its data files stay."""
        model = self.any_model()
        if not self.links_to(model):
            self.ours -= disk.data_files(model)
            del self.models[model]
            model.unlink()
            self.log.append(("remove", model))

    # What Whittle does. `sources` has, for each file that a run is told to write, the file that it is made from.

    def optimize(self):
        source, output = self.any_model(), self.any_path()
        self.run([source, "-o", output], {output: source}, inputs=[source, *disk.data_files(source)])

    def optimize_in_place(self):
        model = self.any_model()
        self.run([model, "--in-place"], {model: model})

    def optimize_folder(self):
        source, output = self.random.sample([self.root / "in", self.root / "out"], 2)
        files = list(disk.snapshot(source))
        kept = [file for file in files if file in self.models or file not in self.all_data() or file in self.precious]
        self.run([source, "-o", output], {output / file.relative_to(source): file for file in kept}, inputs=files)

    def optimize_folder_in_place(self):
        folder = self.root / self.random.choice(["in", "out"])
        models = [path for path in self.models if path.is_relative_to(folder) and path.suffix == ".onnx"]
        self.run([folder, "--in-place"], {model: model for model in models})

    def optimize_from_python(self):
        source, output = self.any_model(), self.any_path()
        weights = self.random.choice(["auto", "same", "external", "inline"])

        def call():
            with contextlib.suppress(OptionError):
                return self.client.optimize(source, output, weights=weights) and 0
            return 2

        self.log.append(("python", source, output, weights))
        self.check(call, {output: source}, [source, *disk.data_files(source)], is_spoilt=False)

    def run(self, words, sources, inputs=()):
        words = [*words, *self.random.choice(WEIGHTS), *self.random.choice([[], [], [], ["--dim=batch=1"]])]
        how = self.random.choice(["", "", "kill", "kill", "fail"])
        # With two jobs, the number of a step would not say which one is spoilt.
        words.append("--jobs=1" if how else self.random.choice(["--jobs=1", "--jobs=2"]))
        step = self.random.randint(1, 20 * self.random.randint(1, 1 + len(sources)))
        environment = disk.sabotage(how, step) if how else None
        self.log.append((*words, how, step))

        def call():
            ended = subprocess.run([PROGRAM, "optimize", *words], env=environment, capture_output=True, check=False)
            self.log.append((ended.returncode, ended.stderr))
            assert ended.returncode in (0, 1, 2, 3, -9)
            assert b"bug" not in ended.stderr
            return ended.returncode

        self.check(call, sources, inputs, is_spoilt=bool(how))

    def all_data(self):
        return {file for model in self.models for file in disk.data_files(model)}

    def check(self, call, sources, inputs, is_spoilt):
        before = disk.snapshot(self.root)
        outputs = {output for output, source in sources.items() if source in self.models}
        own_data = {file for output in outputs & set(self.models) for file in disk.data_files(output)} - self.precious
        leftovers = self.ours - self.all_data()
        status = call()
        self.tally[{0: "done", -9: "killed"}.get(status, "failed")] += 1
        self.tally[self.kind, status == 0] += not is_spoilt
        after = disk.snapshot(self.root)

        changed = {path for path in before if after.get(path) != before[path]}
        assert not changed & set(inputs), "an input has changed"
        assert changed <= set(sources) | own_data | leftovers, "a file that was no output has changed"
        self.follow_outputs({output: self.models[sources[output]] for output in outputs}, before, after, status)
        copies = {path for path in sources if path not in outputs and after.get(path) == before[sources[path]]}
        self.precious = self.precious - changed | {path for path in copies if sources[path] in self.precious}
        self.ours = (self.ours | changed | after.keys() - before.keys()) & after.keys() - self.models.keys() - copies
        # A run that is stopped may leave the data of the model that it has replaced, for the next to clear.
        self.ours |= (own_data & after.keys()) - self.all_data() - sources.keys()
        if status == 0 and not is_spoilt:
            self.check_tidy({output.parent for output in outputs})

    def follow_outputs(self, new_seeds, before, after, status):
        for output, seed in new_seeds.items():
            # A link that a stopped run has not replaced yet goes on following its target.
            if status == 0 or (output in after and not output.is_symlink()):
                may_be_old = status != 0 and output in self.models
                self.models[output] = disk.seed_of(output, [seed, self.models[output]] if may_be_old else [seed])
            assert output in after or output not in before, f"{output} is gone"
        for path in self.models:
            if path.is_symlink():
                self.models[path] = self.models[path.resolve()]

    def check_tidy(self, folders):
        assert not [path for folder in folders for path in folder.glob(".whittle-*")], "a staging folder is left"
        if not list(self.root.rglob(".whittle-*")):
            self.tally["checked for orphans"] += 1
            assert not self.ours - self.all_data(), "a data file is left orphaned"


def test_no_history_loses_a_file_or_spoils_a_model(tmp_path, client):
    first = int(os.environ.get("WHITTLE_FIRST_SEED", "0"))
    steps = int(os.environ.get("WHITTLE_HISTORY_STEPS", "1600"))
    tally = collections.Counter()
    for seed in range(first, first + steps // STEPS_A_HISTORY):
        history = History(tmp_path / str(seed), seed, client, tally)
        try:
            for _ in range(STEPS_A_HISTORY):
                history.step()
        except (AssertionError, OSError) as error:
            told = "\n".join(" ".join(map(str, line)) for line in history.log).replace(f"{history.root}/", "")
            pytest.fail(f"history {seed}: {error}\n{told}")
        shutil.rmtree(history.root)
    print(f"{steps} steps: {dict(tally)}")
    assert min(tally[end] for end in ("done", "killed", "failed", "checked for orphans")) > steps // 50
    # A tool that refuses everything loses nothing either.
    kinds = [name for name in dir(History) if name.startswith("optimize")]
    assert not [kind for kind in kinds if tally[kind, True] <= tally[kind, False]], "these runs mostly fail"
