"""Work at the limits, under a cap on the address space: python -m tests.stress.at_the_limits

With --quick it leaves out what takes long and little memory: the comb, and PTK on most shapes.
"""

import json
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

CAP = 2 << 30

if __name__ == "__main__":  # Each thread of the linear algebra would reserve space of its own.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))

import gzip  # noqa: E402
import random  # noqa: E402

import online_tk as tk  # noqa: E402
from online_tk.engines.labels import MAX_CLASSES  # noqa: E402
from online_tk.kernels import PTK, SST  # noqa: E402
from online_tk.utils.compression import FREE_BYTES  # noqa: E402
from online_tk.utils.lines import MAX_LINE  # noqa: E402
from tests.stress import shapes  # noqa: E402


def through_the_product(tree, kernel, folder):
    """Write, read, learn, save, load, predict and explain."""
    tk.write([({"tree": "(A b)"}, "small"), ({"tree": tree}, "large")], folder / "in.trees")
    model = tk.OnlineSVM(kernel)
    for x, y in tk.read(folder / "in.trees"):
        model.learn_one(x, y)
    tk.save(model, folder / "model")
    model = tk.load(folder / "model")
    assert model.predict_one(tree) == "large" and model.top_fragments("large", 1)
    try:
        assert model.explain_one(tree).label == "large"
    except tk.InputError as error:
        assert "too deep to explain" in str(error)
        return "too deep to explain"
    return "done"


def many_classes(folder):
    """The default budget, full of trees of 41 nodes with all their words new."""
    rng, model = random.Random(0), tk.OnlineSVM(steps=0)  # Revisits take time, and no memory.

    def tree(i):
        words = [tk.Tree(f"T{rng.randrange(30)}", [f"w{i}.{j}"]) for j in range(16)]
        return tk.Tree("S", [tk.Tree(f"P{j}", words[2 * j : 2 * j + 2]) for j in range(8)])

    for i in range(model.budget + 10):
        model.learn_one(last := tree(i), i % MAX_CLASSES)
    assert (len(model.classes), len(model.support)) == (MAX_CLASSES, model.budget)
    expected = model.predict_many([last])
    tk.save(model, folder / "model")
    del model
    model = tk.load(folder / "model")
    assert [model.explain_one(last).label] == expected
    return "done"


def longest_line(folder):
    word = "w" * (MAX_LINE - len("large\t(S )\n"))
    return through_the_product(tk.Tree("S", [word]), SST(), folder)


def greatest_expansion(folder):
    line = b"a\t(S " + b"w" * (FREE_BYTES // 256 - 7) + b")\n"
    (folder / "in.gz").write_bytes(gzip.compress(line * 256))
    assert sum(1 for _ in tk.read(folder / "in.gz")) == 256
    return "done"


def cases(quick):
    def on(shape, kernel):
        return lambda folder: through_the_product(shape(), kernel, folder)

    for shape in (shapes.many_labels, shapes.chain, *([] if quick else [shapes.comb])):
        yield f"{shape.__name__} SST", on(shape, SST())
        if not quick or shape is shapes.many_labels:
            yield f"{shape.__name__} PTK", on(shape, PTK(leaf_weight=5))
    for shape in (shapes.equal_children, shapes.distinct_children):
        yield f"{shape.__name__} SST", on(shape, SST(0.1))  # 1.4 ** 5000 would overflow.
        if not quick or shape is shapes.equal_children:
            yield f"{shape.__name__} PTK", on(shape, PTK(leaf_weight=5))
    yield "longest_line", longest_line
    yield "greatest_expansion", greatest_expansion
    if not quick:
        yield "many_classes", many_classes


if __name__ == "__main__":
    wanted = [word for word in sys.argv[1:] if word != "--quick"]
    for name, case in cases("--quick" in sys.argv):
        if wanted and name not in wanted:
            continue
        start = time.process_time()
        with tempfile.TemporaryDirectory() as folder:
            outcome = case(Path(folder))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        seconds = round(time.process_time() - start, 1)
        line = {"case": name, "outcome": outcome, "cpu_seconds": seconds, "peak_mib_so_far": peak}
        print(json.dumps(line), flush=True)
