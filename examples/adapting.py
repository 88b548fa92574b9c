"""Learn from a stream that keeps changing, in fixed memory.

    python examples/adapting.py [--quick]

In the synthetic questions, two labels swap their meanings every 2,000 examples, and the words
change at other times. Three models with the same budget follow the stream: one that never forgets,
one with a half-life, and one that sheds what an alarm shows to be out of date.
"""

import argparse
import itertools
import tempfile
from pathlib import Path

import online_tk as tk

PERIOD = 2000
REPORT_EVERY = 500


def changing_stream():
    new_words = tk.datasets.Drift(at=3000, every=3000, width=1000, new_words=0.3)
    return tk.datasets.Drift(new_words, at=PERIOD, every=PERIOD, swap=("person", "place"))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="stop soon after the first change")
    n_examples = PERIOD + REPORT_EVERY if parser.parse_args().quick else 6 * PERIOD

    kernel = tk.kernels.SST()
    models = {
        "plain": tk.OnlineSVM(kernel, budget=500),
        "half-life": tk.OnlineSVM(kernel, budget=500, half_life=500),
        "detector": tk.OnlineSVM(kernel, budget=500, drift_detector="auto"),
    }
    columns = ["examples", *models, "alarms", "supports", "DAG nodes", "file (kB)"]
    print(*(f"{name:>10}" for name in columns))

    stream = iter(changing_stream())
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = Path(folder, "model.otk")
        for seen in range(REPORT_EVERY, n_examples + 1, REPORT_EVERY):
            right = dict.fromkeys(models, 0)
            for x, y in itertools.islice(stream, REPORT_EVERY):
                for name, model in models.items():
                    right[name] += model.predict_one(x) == y
                    model.learn_one(x, y)

            watched = models["detector"]
            tk.save(watched, checkpoint)  # After a crash, tk.load goes on from here.
            accuracies = [f"{count / REPORT_EVERY:.1%}" for count in right.values()]
            sizes = len(watched.support), watched.support.n_nodes, checkpoint.stat().st_size // 1000
            print(*(f"{cell:>10}" for cell in [seen, *accuracies, watched.drift_alarms, *sizes]))


if __name__ == "__main__":
    main()
