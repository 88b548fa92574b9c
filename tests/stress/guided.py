"""Coverage-guided fuzzing with atheris: python -m tests.stress.guided csv kelp --cpu-seconds 300

Each target runs in a process of its own, one after another, until that has used so much CPU time.
The first input that shows each kind of fault is kept in `--keep`, for `--replay FILE` to run.
To add a target, put a function of the bytes and a scratch path, with its seeds, in `targets`.
"""

import argparse
import contextlib
import functools
import gc
import io
import json
import logging
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
import traceback
import types
from pathlib import Path

# Functions that numba compiles cannot be instrumented, so these are the parsers alone.
INSTRUMENTED = (
    *(
        "online_tk.io",
        "online_tk.utils.lines",
        "online_tk.utils.compression",
        "online_tk.trees.syntax",
    ),
    *("online_tk.trees.sources", "online_tk.trees.cleaning", "online_tk.trees.dependency"),
    *("online_tk.kernels.expression", "online_tk.kernels.similarity.table"),
)
MEMORY = 3 << 30
SLOW = 5  # CPU seconds for one input.
WORDS = [
    "|BT|",
    "|ET|",
    "|BV|",
    "|EV|",
    "|BSQ|",
    "|ESQ|",
    "|<|",
    "|,|",
    "|>|",
    "label",
    "text",
    "tree",
    "id",
    "answer",
    "reject",
    "choices",
    "taxonomy",
    "__label__",
    "global.columns",
    "HEAD",
    "FORM",
    "sent_id",
    "newdoc",
    "1-2",
    "2.1",
    "r:1.5",
    "1e999",
    "nan",
    "null",
    "*pro*",
    "(ID",
    "<DOC>",
    ";;",
    "1,200",
    "qid:",
]
MORE_SEEDS = {
    "brackets": [
        "<S>\n; a\n(A a) (B\n b)\n</S>\n",
        "( (IP (NP *pro*) (C 0)) (ID a))\n(R ( (S a)))",
    ],
    "kelp": ["r:1.5 |BSQ:s| (a) (b\\)) |ESQ|\n"],
    "conllu": [
        "# global.columns = FORM HEAD X\na\t0\tb\n\n",
        "1\ta\ta\tN\tO\t0\troot\n\n1\ta\ta\ta\tN\tN\t_\t_\t0\t0\tR\tR\t_\t_\n",
    ],
    "jsonl": ['{"Sentence": "a", "label": [{"choices": ["b"]}, {"c": 1}], "answer": "reject"}\n'],
    "csv": [
        'Title\nid;label;text;"n\nm"\n1;"[\'a\', \'b\']";"x\r\n""y""";1,5\n2;a#b;z\n',
        'label\ttext\na\t"up\nb\tdown"\nc\t"a" b\n',
    ],
    "labelled": ["__label__a, b __label__c\nd e\n", "a b\n__label__a __label__b c\n"],
}
VECTORS = [b"2 2\na 1 0.5\n  1 2\n", b';0;1\n"a";1,5;2\nb\xc3;1;2\n', b"a\t1\t2\n"]


class Choices(random.Random):
    """Draws what the fuzzer's bytes say, so that it steers a trial that takes a generator."""

    def __init__(self, data):
        super().__init__(0)
        self._data = io.BytesIO(data)

    def getrandbits(self, bits):
        piece = self._data.read((bits + 7) // 8)
        return int.from_bytes(piece) % (1 << bits) if piece else super().getrandbits(bits)

    def random(self):
        return self.getrandbits(16) / (1 << 16)


def targets():
    """Each target's function, which raises only at a fault, and its seeds."""
    import online_tk as tk
    from online_tk.io.records import Reader
    from online_tk.kernels.similarity.table import read_vectors
    from tests.io.samples import SAMPLES
    from tests.stress import fuzz, mutated_documents, mutated_text

    def resumed_alike(data, format):
        reader = Reader("feed", format=format)
        steps = [(record, json.dumps(reader.position)) for record in reader.records([data])]
        if steps:
            position = json.loads(steps[0][1])
            rest = Reader("feed", format=format, position=position).records(
                [data[position["offset"] :]]
            )
            assert [later.raw for later in rest] == [later.raw for later, _ in steps[1:]]

    def reading(formats, data, path):
        """The length picks the format and the options, so that any input is a plain file."""
        format = formats[len(data) % len(formats)]
        mutated_text.check_reading(data, format=format, multilabel=len(data) % 5 == 0, view=None)
        with contextlib.suppress(tk.InputError):
            resumed_alike(data, format)
            for x, _ in tk.read(io.BytesIO(data), format=format):
                if isinstance(x.get("tree"), tk.Tree):
                    tk.trees.clean(x["tree"])

    def vectors(data, path):
        path.write_bytes(data)
        with contextlib.suppress(tk.InputError):
            read_vectors(path, None)

    def steered(trial, data, path):
        trial(Choices(data), path)

    def seeds(*names):
        lists = (mutated_text.SEEDS, MORE_SEEDS, {name: [SAMPLES[name]] for name in SAMPLES})
        return [text.encode() for name in names for of in lists for text in of.get(name, [])]

    families = {name: [name] for name in ("brackets", "kelp", "svmlight", "conllu", "jsonl")}
    families |= {"csv": ["csv", "tsv"], "text": ["labelled", "fasttext", "text"]}
    found = {k: (functools.partial(reading, v), seeds(*v)) for k, v in families.items()}
    found["detect"] = functools.partial(reading, [None]), seeds(*SAMPLES)
    found["documents"] = mutated_documents.guided, mutated_documents.GUIDED_SEEDS
    found["vectors"] = vectors, VECTORS
    for name in ("expression", "model"):
        draws = [random.Random(seed).randbytes(64) for seed in range(30)]
        found[name] = functools.partial(steered, fuzz.PARSERS[name]), draws
    return found


def work(name, seconds, keep, folder):
    """Fuzz one target, and end this process with the count of faults."""
    import atheris

    function, seeds = targets()[name]
    for found in gc.get_objects():
        if type(found) is types.FunctionType and str(found.__module__).startswith(INSTRUMENTED):
            atheris.instrument_func(found)
    logging.disable()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    (corpus := folder / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
    (folder / "words").write_text("".join(f'"{word}"\n' for word in WORDS))
    kinds = set()
    count = 0
    start = time.process_time()

    def report(kind, data):
        if kind not in kinds:
            kinds.add(kind)
            (path := keep / f"{name}-{len(kinds)}").write_bytes(data)
            print(f"{path}: {kind}", flush=True)

    def one(data):
        nonlocal count
        count += 1
        before = time.process_time()
        try:
            function(data, folder / "input")
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [frame for frame in frames if "site-packages" not in frame.filename][-1]
            report(f"{type(error).__name__} at {Path(last.filename).name}:{last.lineno}", data)
        now = time.process_time()
        if now - before > SLOW and count > len(seeds) + 1:  # A seed may have to compile.
            report("slow", data)
        if now - start >= seconds:
            print(
                f"{name}: {now - start:.0f} s of CPU, {count:,} inputs, "
                f"{len(os.listdir(corpus)) - len(seeds):,} with new coverage, {len(kinds)} faults",
                flush=True,
            )
            os._exit(bool(kinds))

    flags = [f"-dict={folder / 'words'}", f"-artifact_prefix={keep}/{name}-", "-max_len=2048"]
    atheris.Setup([sys.argv[0], str(corpus), *flags, "-timeout=300"], one)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TARGET", help="(default: all)")
    parser.add_argument("--cpu-seconds", type=float, default=300, help="for each target")
    parser.add_argument("--keep", type=Path, default=Path(tempfile.gettempdir()) / "faults")
    parser.add_argument("--replay", type=Path, metavar="FILE")
    parser.add_argument("--scratch", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    args.keep.mkdir(parents=True, exist_ok=True)
    if args.scratch:
        work(args.names[0], args.cpu_seconds, args.keep, args.scratch)
    failed = False
    for name in args.names or targets():
        with tempfile.TemporaryDirectory() as folder:
            if args.replay:
                targets()[name][0](args.replay.read_bytes(), Path(folder) / "input")
                continue
            command = [sys.executable, "-m", __spec__.name, name, "--scratch", folder]
            command += ["--cpu-seconds", str(args.cpu_seconds), "--keep", str(args.keep)]
            with open(args.keep / f"{name}.log", "wb") as log:
                if subprocess.run(command, stderr=log).returncode:
                    print(f"{name} failed: see {log.name}", flush=True)
                    failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
