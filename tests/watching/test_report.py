import html
import re
import shutil
import subprocess

import pytest

import online_tk as tk
from online_tk.cli.commands import demo
from online_tk.cli.display import report
from online_tk.streaming.monitoring.monitor import Monitor

pytest.importorskip("matplotlib")

CHROMIUM = shutil.which("chromium")
AWKWARD = {"person": "<b>", "place": "<script>document.title='$x^$'</script>", "time": "\x1b[2J"}


@pytest.fixture(scope="module")
def watched():
    monitor = Monitor(demo.new_model(300), freeze_after=500, snapshots=True)
    for n, (x, y) in enumerate(tk.datasets.Drift(at=1600).take(2100)):
        demo.step(monitor, n, x, AWKWARD.get(y, y))
    return monitor, report.html(monitor, "<i>title</i>")


def rows_of(page, kind):
    table = re.search(f'<table class="{kind}">(.*?)</table>', page, re.DOTALL)[1]
    rows = re.findall("<tr>(.*?)</tr>", table, re.DOTALL)
    return [re.findall(r"<t[hd]\b[^>]*>(.*?)</t[hd]>", row, re.DOTALL) for row in rows]


def test_the_matrix_holds_every_answer(watched):
    monitor, page = watched
    header, *rows = rows_of(page, "matrix")
    assert sum(int(cell) for row in rows for cell in row[1:]) == 2100
    [row] = [row for row in rows if row[0] == "thing"]
    assert int(row[header.index("&lt;b&gt;")]) == monitor.confusion["thing", "<b>"]
    assert int(row[header.index("thing")]) == monitor.confusion["thing", "thing"]


def test_fragments_are_from_before_the_drift_and_the_swapped_labels_come_first(watched):
    monitor, page = watched
    assert monitor.before_drift[0] <= 1600 < monitor.alarms[-1]
    header, first, second, *_ = rows_of(page, "fragments")
    assert header[1].startswith("Before the drift")
    assert {html.unescape(first[0]), html.unescape(second[0])} == {"<b>", AWKWARD["place"]}
    assert first[1].count("<svg") == first[2].count("<svg") == 3


def as_written(page, folder):
    return page


def as_chromium_reads_it(page, folder):
    path = folder / "report.html"
    path.write_text(page, encoding="utf-8")
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    flags += ["--enable-logging=stderr", f"--user-data-dir={folder / 'profile'}", "--dump-dom"]
    done = subprocess.run([CHROMIUM, *flags, path.as_uri()], capture_output=True, timeout=120)
    assert b"Content Security Policy" not in done.stderr
    return done.stdout.decode()


@pytest.mark.parametrize("read", [as_written, as_chromium_reads_it] if CHROMIUM else [as_written])
def test_labels_are_text_and_nothing_is_fetched(watched, tmp_path, read):
    dom = read(watched[1], tmp_path)
    assert "<h1>&lt;i&gt;title&lt;/i&gt;</h1>" in dom
    assert "&lt;script&gt;" in dom
    assert not re.search("<script|<b>|\x1b", dom)
    assert all(f">{title}</text>" in dom for title in ("frozen copy", "drift alarm", "Supports"))
    assert not re.findall(r'(?:src|href)="(?!#|data:)', dom)


def test_a_run_with_nothing_in_it():
    assert "Confusion" not in report.html(Monitor(tk.OnlineSVR()), "empty")


def test_many_labels_and_a_kernel_without_fragments():
    monitor = Monitor(tk.OnlineSVM(tk.kernels.Linear()), snapshots=True)
    for n in range(40):
        demo.step(monitor, n, {f"f{n}": 1.0}, f"c{n}")
    page = report.html(monitor, "vectors")
    assert len(rows_of(page, "matrix")) == 1 + report.MAX_CLASSES
    assert "most common of 40 labels" in page
    assert "Top fragments" not in page
