"""Training by rounds on a local Dask cluster.

python -m benchmarks.distributed              two workers against one; it needs two idle cores
python -m benchmarks.distributed --accuracy   four partitions of TREC against one machine
"""

from __future__ import annotations

import argparse
import functools
import pickle
import time

from distributed import Client, LocalCluster

import online_tk as tk
from benchmarks.baseline import held_out_accuracy
from benchmarks.corpora import trec_view
from benchmarks.timing import duration, interleaved, ratio
from online_tk.dask import rounds

EXAMPLES, ROUNDS, BUDGET = 5000, 2, 500
# What the calculation assumes.
EXAMPLES_A_MACHINE, BYTES_A_SECOND = 100_000, 125e6


def cluster(n_workers: int) -> LocalCluster:
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


def partition(seed: int, size: int = EXAMPLES) -> list:
    return list(tk.datasets.Questions(seed=seed).take(size))


def timing() -> None:
    model = tk.OnlineSVM(tk.kernels.SST(), budget=BUDGET)
    partitions = [functools.partial(partition, seed) for seed in range(2)]
    with cluster(1) as small, cluster(2) as large, Client(small) as one, Client(large) as two:
        warm = [functools.partial(partition, seed, 700) for seed in range(2)]
        for client in (one, two, two):
            tk.dask.train(client, model, warm, rounds=2)
        runs = {
            name: functools.partial(tk.dask.train, client, model, partitions, rounds=ROUNDS)
            for name, client in [("one", one), ("two", two)]
        }
        seconds = interleaved(runs, rounds=2, clock=time.perf_counter, warm_up=False)
    print(
        f"one worker {duration(seconds['one'])}, two workers {duration(seconds['two'])}: "
        f"{ratio(seconds['one'], seconds['two'])}"
    )
    calculation(model)


def calculation(model: tk.OnlineSVM) -> None:
    """Measure the pieces of a round in this process, and scale them up."""
    corpora = [model.corpus_of(*zip(*partition(seed, 1500), strict=True)) for seed in range(4)]
    state = rounds.packed(model)
    for first in (True, False):  # The second turn is the one that counts: all is compiled.
        start = time.process_time()
        parts = [rounds.learn(model, state, corpus, first=True) for corpus in corpora]
        step, start = (time.process_time() - start) / (4 * 1500), time.process_time()
        merged = rounds.average(model, state, *parts, factors=[0.25] * 4)
        merging = (time.process_time() - start) / 4
        if first:
            state = merged
    assert len(pickle.loads(merged)["supports"]["examples"]) == BUDGET
    down, up = len(merged), len(parts[0])
    print(
        f"measured: {duration(step)} an example, {duration(merging)} to merge each model, "
        f"{down / 1e3:.0f} kB to each machine and {up / 1e3:.0f} kB back"
    )
    print("| Machines (calculated) | Bytes a round | Learning | Network | Merging | Round |")
    print("|---|---|---|---|---|---|")
    for machines in (10, 100):
        moved = machines * (down + up)
        times = [EXAMPLES_A_MACHINE * step, moved / BYTES_A_SECOND, machines * merging]
        shown = " | ".join(map(duration, [*times, sum(times)]))
        print(f"| {machines} | {moved / 1e6:.1f} MB | {shown} |")


def accuracy() -> None:
    train, test = trec_view(), trec_view(split="test")
    print("| Budget | Passes | One machine | Four partitions |\n|---|---|---|---|")
    with cluster(1) as workers, Client(workers) as client:
        for budget in (2000, None):
            model = tk.OnlineSVM(budget=budget)
            spread = tk.dask.train(client, model, [train[i::4] for i in range(4)], rounds=3)
            model.fit(*zip(*train, strict=True), epochs=3)
            scores = " | ".join(f"{held_out_accuracy(m, test):.1f}" for m in (model, spread))
            print(f"| {budget or 'none'} | 3 | {scores} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--accuracy", action="store_true")
    accuracy() if parser.parse_args().accuracy else timing()
