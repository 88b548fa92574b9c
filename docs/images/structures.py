"""Draw the pictures of docs/tasks.md. structure-NAME.svg is the page's variable NAME."""

import re
from collections.abc import Iterator
from pathlib import Path

from online_tk.trees.drawing import svg as drawing_svg
from online_tk.trees.drawing.layout import HIGHLIGHT, PLAIN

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
        boxes = [(word, HIGHLIGHT if MARKED.match(word) else PLAIN, "") for word in value]
        row, width = drawing_svg.legend(boxes, 0)
        return drawing_svg.document([row], width, drawing_svg.BOX_HEIGHT, " ".join(value))
    marked = [node for node, subtree in enumerate(value.subtrees()) if MARKED.match(subtree.label)]
    return drawing_svg.draw_svg(value, highlight=marked)


if __name__ == "__main__":
    for path, picture in pictures():
        path.write_text(picture + "\n", encoding="utf-8")
