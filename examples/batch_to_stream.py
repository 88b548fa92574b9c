"""Start from a labelled corpus, then go on with a stream.

    python examples/batch_to_stream.py [--quick]

Two sites each train an exact SVM on their own synthetic questions. Their models are merged into
one within a budget, which is saved, loaded, and goes on learning as new questions arrive.
"""

import argparse
import tempfile
from pathlib import Path

import online_tk as tk


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="use smaller corpora")
    size = 150 if parser.parse_args().quick else 400
    tests, truths = zip(*tk.datasets.Questions(seed=9, noise=0).take(size), strict=True)

    def report(name, model):
        right = sum(said == y for said, y in zip(model.predict_many(tests), truths, strict=True))
        print(f"{name:<24} {len(model.support):>5} supports  {right / size:.1%} right")

    models = []
    for site in (1, 2):
        xs, ys = zip(*tk.datasets.Questions(seed=site).take(size), strict=True)
        models.append(tk.OnlineSVM(tk.kernels.SST(), budget=None).fit(xs, ys))
        report(f"site {site}", models[-1])
    report("merged", tk.merge(models))
    model = tk.merge(models, budget=size)
    report("merged within a budget", model)

    with tempfile.TemporaryDirectory() as folder:
        tk.save(model, Path(folder, "questions.otk"))
        model = tk.load(Path(folder, "questions.otk"))
    for x, y in tk.datasets.Questions(seed=3).take(3 * size):
        model.learn_one(x, y)
    report("after the stream", model)


if __name__ == "__main__":
    main()
