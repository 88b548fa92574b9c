"""Mutation fuzzing for as long as you like: python -m tests.stress.fuzz NAME --seconds 600

Trial N of a parser is always the same input, so `--trial N` repeats a fault with its traceback.
Trials run in a child process, with a cap on memory and on the CPU time of each, so that a crash or
a hang is reported like any other fault.
"""

import argparse
import faulthandler
import multiprocessing
import random
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

from tests.stress import mutated_documents, mutated_models, mutated_text

PARSERS = {
    "brackets": mutated_text.brackets,
    "kelp": mutated_text.kelp,
    "svmlight": mutated_text.svmlight,
    "conllu": mutated_text.conllu,
    "documents": mutated_documents.documents,
    "expression": mutated_text.expression,
    "model": mutated_models.model,
}
MEMORY = 2 << 30
PATIENCE = 60  # CPU seconds for one trial, which may have to compile.
NEXT, ACCEPTED, FAULTS = range(3)


def trial(name, number, folder):
    """Whether the parser accepted this input."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)  # numpy's word for an overflow or a NaN.
        return PARSERS[name](random.Random(f"{name} {number}"), Path(folder) / "input")


def _work(name, deadline, counts, folder):
    faulthandler.enable()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    kinds = set()
    while time.monotonic() < deadline:
        signal.setitimer(signal.ITIMER_PROF, PATIENCE)  # Unhandled, it ends the process.
        try:
            counts[ACCEPTED] += trial(name, counts[NEXT], folder)
        except Exception as error:
            counts[FAULTS] += 1
            frames = traceback.extract_tb(error.__traceback__)
            last = [f for f in frames if "site-packages" not in f.filename][-1]
            kind = f"{type(error).__name__} at {Path(last.filename).name}:{last.lineno}"
            if kind not in kinds:
                kinds.add(kind)
                print(f"trial {counts[NEXT]}: {kind}: {str(error)[:150]!r}", flush=True)
        counts[NEXT] += 1


def fuzz(name, seconds, start):
    """Run trials from number `start` on, print each kind of fault once, and count the faults."""
    context = multiprocessing.get_context("fork")
    counts, deadline = context.RawArray("q", [start, 0, 0]), time.monotonic() + seconds
    with tempfile.TemporaryDirectory() as folder:
        while time.monotonic() < deadline:
            child = context.Process(target=_work, args=(name, deadline, counts, folder))
            child.start()
            child.join()
            if child.exitcode:
                how = "hung" if child.exitcode == -signal.SIGPROF else f"died ({child.exitcode})"
                print(f"trial {counts[NEXT]}: {how}", flush=True)
                counts[NEXT] += 1
                counts[FAULTS] += 1
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{name}: {counts[NEXT] - start:,} inputs, {counts[ACCEPTED]:,} accepted, "
        f"{counts[FAULTS]:,} faults, {used.ru_utime + used.ru_stime:.0f} s of CPU"
    )
    return counts[FAULTS]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=PARSERS)
    parser.add_argument("--seconds", type=float, default=600, help="how long, on the clock")
    parser.add_argument("--start", type=int, default=0, help="the number of the first trial")
    parser.add_argument("--trial", type=int, help="run only this trial, in this process")
    args = parser.parse_args()
    if args.trial is None:
        return int(fuzz(args.name, args.seconds, args.start) > 0)
    with tempfile.TemporaryDirectory() as folder:
        print("accepted" if trial(args.name, args.trial, folder) else "refused")
    return 0


if __name__ == "__main__":
    sys.exit(main())
