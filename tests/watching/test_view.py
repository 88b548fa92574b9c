import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from rich.console import Console

import online_tk as tk
from online_tk.cli.commands import demo
from online_tk.cli.display import dashboard as view
from online_tk.cli.display.dashboard import accuracy_chart
from online_tk.streaming.monitoring.monitor import Monitor


@pytest.fixture
def monitor():
    monitor = Monitor(tk.OnlineSVM(tk.kernels.SST()), freeze_after=20)
    for n, (x, y) in enumerate(tk.datasets.Questions().take(60)):
        demo.step(monitor, n, x, y)
    return monitor


@pytest.mark.parametrize(("width", "height"), [(80, 24), (200, 60), (30, 16)])
def test_the_panel_fits_and_keeps_text_as_text(monitor, width, height):
    console = Console(file=io.StringIO(), width=width, height=height)
    console.print(view.Dashboard(monitor, console, "[red]\x1b[2J").panel())
    shown = console.file.getvalue()
    assert r"[red]\x1b[2J" in shown
    assert len(shown.splitlines()) < height
    assert max(map(len, shown.splitlines())) <= width
    if width >= 80:
        now = monitor.sample()
        assert view.sharing(now) in shown
        assert f"linear model {now.accuracy['linear']:.1%}" in shown


def test_the_chart_puts_curves_and_alarms_where_they_belong(monitor):
    points = [(0, 1.0), (49, 1.0), (51, 0.0), (100, 0.0)]
    samples = [monitor.sample()._replace(examples=n, accuracy={"model": a}) for n, a in points]
    *rows, axis, _ = accuracy_chart(samples, [75], 100, 26, 5).plain.splitlines()
    assert (rows[0][6:15], rows[0][17:].strip()) == ("⠉" * 9, "")
    assert (rows[-1][6:15].strip(), rows[-1][17:]) == ("", "⣀" * 9)
    assert axis.index("▲") == 6 + 15


def test_a_pipe_gets_a_line_now_and_then_but_none_while_idle(monitor, monkeypatch):
    monkeypatch.setattr(view, "_LINE_SECONDS", 0)
    console = Console(file=io.StringIO(), force_terminal=True)
    with view.Dashboard(monitor, console, "title") as shown:
        shown.on_tick()
        shown.on_tick()
    [line] = console.file.getvalue().splitlines()
    assert line.startswith("examples 60  accuracy ")
    assert line.isprintable()


def test_on_a_terminal_run_draws_on_stderr_and_keeps_stdout_for_answers(tmp_path):
    pty = pytest.importorskip("pty")
    screen, device = pty.openpty()
    feed = Path(__file__).parents[2] / "streams" / "questions.jsonl"
    command = [sys.executable, "-m", "online_tk", "run", feed, "--model", "m", "--kernel", "sst"]
    env = os.environ | {"TERM": "xterm", "PYTHONIOENCODING": "utf-8", "COLUMNS": "90"}
    env |= {"TTY_COMPATIBLE": "", "TTY_INTERACTIVE": ""}
    with open(tmp_path / "out", "w") as out:
        process = subprocess.Popen(command, cwd=tmp_path, env=env, stdout=out, stderr=device)
    os.close(device)
    drawn = b""
    with open(screen, "rb", buffering=0) as terminal:
        try:
            while piece := terminal.read(1 << 16):
                drawn += piece
        except OSError:  # Linux's way to say that the other side has closed.
            pass
    assert process.wait() == 0
    assert "╭" in drawn.decode()
    assert b"answered 300, learned 300" in drawn
    assert b"\x1b[?25h" in drawn  # The cursor is given back.
    answers = (tmp_path / "out").read_text().splitlines()
    assert [json.loads(line)["n"] for line in answers] == list(range(1, 301))
