"""Classify a folder of web pages, find the most similar ones, and spot an odd one.

    python examples/documents.py [FOLDER]

FOLDER has a folder of HTML files for each class. Without it, synthetic pages are written.
"""

import random
import sys
import tempfile
from pathlib import Path

import online_tk as tk

FOODS = ["rice", "leeks", "eggs", "lentils", "flour", "apples", "butter", "onions"]
TEMPLATES = {
    "recipe": "<h1>{0} with {1}</h1><ol><li>Wash the {0}<li>Add {1}<li>Cook for {2} minutes</ol>",
    "shop": "<h1>Offers</h1><table><tr><td>{0}<td>{2} cents<tr><td>{1}<td>sold out</table>",
    "forum": "<div class=post><b>user{2}</b><p>Can I use {0} instead of {1}?</div>",
}


def write_pages(folder):
    rng = random.Random(0)
    for kind, template in TEMPLATES.items():
        (folder / kind).mkdir()
        for number in range(30):
            page = template.format(*rng.sample(FOODS, 2), rng.randrange(5, 60))
            (folder / kind / f"{number}.html").write_text(page)


def main(folder):
    # With the parser as `prepare`, a model takes pages as they are, also after saving and loading.
    parser = tk.trees.DocumentParser("html")
    model = tk.Classifier(prepare=parser)
    detector = tk.NoveltyDetector(prepare=parser)

    right = []
    for x, y in tk.read(folder, documents=parser, label_from="@folder", shuffle=True):
        right.append(model.predict_one(x) == y)
        model.learn_one(x, y)
        detector.learn_one(x)
    print(f"{sum(right)} of {len(right)} pages were classified rightly before they were learned.")

    page = "<h1>Leeks with rice</h1><ol><li>Wash the leeks<li>Add rice</ol>"
    print(f"\nA new page is of the class {model.predict_one(page)}. Most like it are:")
    for neighbor in model.neighbors_one(page, 3):
        print(f"  {neighbor.similarity:.2f}  {Path(neighbor.id).relative_to(folder)}")

    error = "<center><h1>502 Bad Gateway</h1></center><hr>"
    print(f"\nAn error page has the novelty {detector.score_one(error):.2f}", end=" ")
    print("and is flagged." if detector.flag_one(error) else "and is not flagged.")


if __name__ == "__main__":
    if sys.argv[1:]:
        main(Path(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            write_pages(Path(scratch))
            main(Path(scratch))
