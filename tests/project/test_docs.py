"""The docs' code runs, and their links lead somewhere."""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from online_tk.cli import frame, main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / name for name in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md")]
PAGES += [ROOT / "streams" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LOOK_UP = {"accuracy.md", "speed.md", "reference.md", "architecture.md"}
JOBS = [page for page in PAGES if page.parent.name == "docs" and page.name not in LOOK_UP]
BLOCK = re.compile(r"(<!-- not run -->\s*)?^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def name(page):
    return str(page.relative_to(ROOT))


def code(page):
    """A marked block needs a parser or WordNet, so it runs only where those are, as in CI."""
    parser = os.environ.get("ONLINE_TK_SPACY_MODEL")
    has_all = parser and os.environ.get("ONLINE_TK_WORDNET")
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [
        text.replace('"en_core_web_sm"', repr(parser)) if marked else text
        for marked, text in blocks
        if has_all or not marked
    ]


@pytest.mark.parametrize("page", [page for page in PAGES if code(page)], ids=name)
def test_the_python_blocks_run(page, tmp_path):
    shutil.copytree(ROOT / "streams", tmp_path / "streams")
    script = "\n".join(code(page))
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", JOBS, ids=name)
def test_a_page_for_a_job_starts_with_code_that_is_run(page):
    """Python blocks are run above, and `sh` blocks by tests/cli/test_page.py."""
    opening = page.read_text(encoding="utf-8").split("\n## ")[0]
    introduction, fence, _ = re.split(r"^(```\w*)$", opening + "\n```", maxsplit=1, flags=re.M)
    assert fence in ("```python", "```sh")
    assert "not run" not in introduction
    assert len(introduction.split()) < 60


def prompts(page):
    """The lines of `console` blocks that are typed."""
    blocks = re.findall(r"^```console\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)
    return re.findall(r"^(?:\$ |(?=online-tk ))(.*)", "".join(blocks).replace("\\\n", " "), re.M)


def commands(page):
    found = re.findall(r"online-tk ([^|&<>\n]*)", "\n".join(prompts(page)))
    return [shlex.split(command, comments=True) for command in found]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=name)
def test_the_commands_that_need_other_files_or_a_server_can_be_parsed(page):
    for command, *words in commands(page):
        assert frame.parser_of(command).parse_known_intermixed_args(words)[1] == []


@pytest.mark.parametrize("page", ["documents.md", "code.md"])
def test_the_commands_on_folders_work(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    html, function = "<p>Page {}</p>", "def add(x):\n    return x + {}\n"
    files = {"new.html": html, "new/a.html": html, "new.py": function, "snippet.py": function}
    files["tickets.csv"] = f"label,body\na,{html}\nb,<b>Other</b>\n"
    files["events.jsonl"] = '{{"label": "a", "user": {}}}\n'
    for label in "ab":
        files |= {f"{folder}/{label}/1.html": html for folder in ("pages", "usual")}
        files[f"src/{label}/1.py"] = function
    for number, (path, text) in enumerate(files.items()):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text.format(number), encoding="utf-8")
    for words in commands(ROOT / "docs" / page):
        assert main([word for word in words if word != "--follow"]) == 0, words


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_readme_takes_a_csv_to_a_server(tmp_path):
    shutil.copytree(ROOT / "streams", tmp_path / "streams")
    (learn,) = re.findall(r"^online-tk (learn .*)", PAGES[0].read_text(encoding="utf-8"), re.M)
    _, serve, *calls = prompts(PAGES[0])
    program = [sys.executable, "-m", "online_tk"]
    subprocess.run([*program, *shlex.split(learn)], cwd=tmp_path, check=True)
    words = shlex.split(serve.replace("8000", "0"))[1:-1]
    with subprocess.Popen([*program, *words], cwd=tmp_path, stderr=subprocess.PIPE) as server:
        try:
            port = int(next(line for line in server.stderr if b"serving" in line).split(b":")[-1])
            script = "\necho\n".join(calls).replace("8000", str(port))
            printed = subprocess.check_output(["sh", "-ec", script], timeout=120)
        finally:
            server.terminate()
    _, asked, taught, corrected, erased = map(json.loads, filter(None, printed.splitlines()))
    assert asked["label"] == "shipping"
    assert (taught["status"], corrected["status"]) == ("learned", "corrected")
    assert erased["forgotten"] is True


def test_the_picture_of_the_dag_is_current():
    drawn = runpy.run_path(str(ROOT / "docs" / "images" / "dag.py"))["picture"]()
    assert (ROOT / "docs" / "images" / "dag.svg").read_text(encoding="utf-8") == drawn + "\n"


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
