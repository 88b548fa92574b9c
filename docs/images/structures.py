"""Draw the pictures of docs/tasks.md. structure-NAME.svg is the page's variable NAME."""

import re
from collections.abc import Iterator
from pathlib import Path

from online_tk.trees.drawing import HIGHLIGHT, Node, picture, visible

HERE = Path(__file__).parent
MARKED = re.compile(r"(ARG|E1|E2|ANA|ANTE|REL)\b|.*#\d|</?m>")


def pictures() -> Iterator[tuple[Path, str]]:
    page = (HERE.parent / "tasks.md").read_text(encoding="utf-8")
    variables: dict = {}
    for block in re.findall(r"```python\n(.*?)```", page, re.S):
        exec(block, variables)
    for name in re.findall(r"\(images/structure-([\w-]+)\.svg\)", page):
        yield HERE / f"structure-{name}.svg", draw(variables[name.replace("-", "_")])


def draw(value) -> str:
    if isinstance(value, list):
        words = value
        nodes = [Node("", -1, children=list(range(1, len(words) + 1))), *map(Node, words)]
    else:
        words = value.leaves()
        nodes = visible(value)
    for node in nodes:
        if MARKED.match(node.label):
            node.fill = HIGHLIGHT
    return picture(nodes, " ".join(words), edges=[] if value is words else None)


if __name__ == "__main__":
    for path, svg in pictures():
        path.write_text(svg + "\n", encoding="utf-8")
