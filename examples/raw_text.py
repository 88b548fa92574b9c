"""From raw text to predictions. The model holds its parser, so after loading it takes text too.

    pip install ".[spacy]" && python -m spacy download en_core_web_sm

By default it learns the synthetic questions of streams/questions.txt.
"""

import argparse
import itertools
import os
import tempfile
from pathlib import Path

import online_tk as tk

STREAMS = Path(__file__).resolve().parents[1] / "streams"
NEW = [
    "Who composed the old opera?",
    "In which city did the captain live?",
    "Why did the famous ship sink?",
    "When did the painter arrive?",
]

options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
options.add_argument("file", nargs="?", default=STREAMS / "questions.txt", help="labelled text")
options.add_argument("--encoding", help="the file's, if it is not UTF-8")
options.add_argument(
    "--parser",
    default=os.environ.get("ONLINE_TK_SPACY_MODEL") or "en_core_web_sm",
    help="a spaCy model's name or folder",
)
options.add_argument("--quick", action="store_true", help="learn from 100 examples only")
args = options.parse_args()

parser = tk.trees.SpacyParser(args.parser, view="grct")
model = tk.OnlineSVM(prepare=parser)

# The model would parse each text itself, but a file is quicker to parse in batches.
examples = itertools.islice(tk.read(args.file, encoding=args.encoding), 100 if args.quick else None)
right = seen = 0
for x, y in parser.transform_stream(examples):
    right += model.predict_one(x) == y
    seen += 1
    model.learn_one(x, y)
print(f"{seen:,} texts, each predicted before it was learned: {right / seen:.1%} right\n")

with tempfile.TemporaryDirectory() as folder:
    tk.save(model, Path(folder, "text.otk"))
    loaded = tk.load(Path(folder, "text.otk"))

for text, probabilities in zip(NEW, loaded.predict_proba_many(NEW), strict=True):
    label = max(probabilities, key=probabilities.get)
    print(f"{label:>8} {probabilities[label]:4.0%}  {text}")
