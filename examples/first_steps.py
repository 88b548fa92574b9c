"""Learn from a stream of trees, save the model, load it, and ask it something new.

It needs no download: the questions are synthetic, from a grammar inside the package.
"""

import argparse
import tempfile
from pathlib import Path

from river import metrics

import online_tk as tk

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="learn from fewer questions")
size = 400 if parser.parse_args().quick else 4000

model = tk.OnlineSVM(budget=500)
accuracy = metrics.Accuracy()
for seen, (x, y) in enumerate(tk.datasets.Questions(seed=0).take(size), 1):
    accuracy.update(y, model.predict_one(x))  # Each question is a test before it is a lesson.
    model.learn_one(x, y)
    if seen % (size // 4) == 0:
        print(f"{seen:5,} questions: accuracy {accuracy.get():.1%}, {len(model.support)} supports")

with tempfile.TemporaryDirectory() as folder:
    tk.save(model, Path(folder, "questions.otk"))
    loaded = tk.load(Path(folder, "questions.otk"))

question = tk.Tree.parse(
    "(SBARQ (WHNP (WP who)) (SQ (VP (VBD composed) (NP (DT the) (NN opera)))) (. ?))"
)
label = loaded.predict_one(question)
print(f"\n{question}\nasks for a {label} ({loaded.predict_proba_one(question)[label]:.0%})")
