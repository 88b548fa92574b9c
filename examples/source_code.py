"""Learn which package of the standard library a function is from, and trace a copy to its source.

python examples/source_code.py
"""

import sysconfig
from pathlib import Path

import online_tk as tk

LIBRARY = Path(sysconfig.get_path("stdlib"))
PACKAGES = ["concurrent", "json", "wsgiref"]
NEW = """
def wait_for_worker(self, seconds=None):
    with self._condition:
        if self._state == FINISHED:
            return self._result
        self._condition.wait(seconds)
        raise TimeoutError()
"""


def main():
    parser = tk.trees.DocumentParser("python", functions=True)
    model = tk.Classifier(prepare=parser)
    folders = [LIBRARY / package for package in PACKAGES]

    right = []
    for x, y in tk.read(folders, documents=parser, label_from="@folder", shuffle=True):
        right.append(model.predict_one(x) == y)
        model.learn_one(x, y)
    print(f"{sum(right)} of {len(right)} functions were placed rightly before they were learned.")

    print(f"{NEW}\nbelongs in {model.predict_one(NEW)}. Most like it are:")
    for neighbor in model.neighbors_one(NEW, 3):
        print(f"  {neighbor.similarity:.2f}  {Path(neighbor.id).relative_to(LIBRARY)}")


if __name__ == "__main__":
    main()
