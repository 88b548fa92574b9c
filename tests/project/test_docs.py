"""The docs' code runs, and their links lead somewhere."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "streams" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LOOK_UP = {"README.md", "accuracy.md", "speed.md", "reference.md", "architecture.md"}
BLOCK = re.compile(r"(<!-- not run -->\s*)?^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def name(page):
    return str(page.relative_to(ROOT))


def code(page):
    return [text for marked, text in BLOCK.findall(page.read_text(encoding="utf-8")) if not marked]


@pytest.mark.parametrize("page", [page for page in PAGES if code(page)], ids=name)
def test_the_python_blocks_run(page, tmp_path):
    shutil.copytree(ROOT / "streams", tmp_path / "streams")
    script = "\n".join(code(page))
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", [page for page in PAGES if page.name not in LOOK_UP], ids=name)
def test_a_page_for_a_job_starts_with_code_that_is_run(page):
    """Python blocks are run above, and `sh` blocks by tests/cli/test_page.py."""
    opening = page.read_text(encoding="utf-8").split("\n## ")[0]
    introduction, fence, _ = re.split(r"^(```\w*)$", opening + "\n```", maxsplit=1, flags=re.M)
    assert fence in ("```python", "```sh")
    assert "not run" not in introduction
    assert len(introduction.split()) < 60


def test_every_picture_is_shown():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    pictures = [*ROOT.glob("docs/images/*.png"), *ROOT.glob("docs/images/*.svg")]
    assert [path.name for path in pictures if f"images/{path.name})" not in text] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [name(page) for page in PAGES[1:] if f"({name(page)})" not in readme] == []
