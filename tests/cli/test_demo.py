import os
import signal
import sys

import pytest

import online_tk as tk
from online_tk.cli.commands import demo


def test_with_no_flags_it_recovers_from_the_drift_and_says_so(cli):
    *progress, last = (result := cli("demo")).out.split("\n\n")[0].splitlines()
    assert len(progress) + 1 == demo.EXAMPLES // 500
    assert last.startswith(f"examples {demo.EXAMPLES:,}")
    assert "\x1b" not in result.out
    recent = {
        line.split()[0]: float(line[22:32].rstrip("%"))
        for line in result.lines
        if line.startswith(("online_tk", "frozen copy", "linear model"))
    }
    assert recent["online_tk"] > max(recent["frozen"], recent["linear"]) + 10
    assert "Drift alarms  0" not in result.out


def test_json_agrees_with_the_plain_loop_and_needs_no_extras(cli, monkeypatch):
    for extra in ("matplotlib", "matplotlib.style", "redis", "spacy"):
        monkeypatch.setitem(sys.modules, extra, None)
    found = cli("demo", "--json", "--examples", 200, "--budget", 50, "--seed", 3).json
    model, right = demo.new_model(50), 0
    for x, y in tk.datasets.Questions(3).take(200):
        right += model.predict_one(x) == y
        model.learn_one(x, y)
    assert found["accuracy"] == right / 200
    assert (found["examples"], found["supports"]) == (200, len(model.support))
    assert found["tree_nodes"] > found["dag_nodes"] == model.support.n_nodes
    assert "[report]" in cli("demo", "--report", "demo.html").error


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_forever_ends_on_a_signal_with_its_summary(cli, monkeypatch, number):
    step = demo.step

    def step_and_signal(monitor, n, x, y):
        if n == 30:
            signal.raise_signal(number)
        step(monitor, n, x, y)

    monkeypatch.setattr(demo, "step", step_and_signal)
    assert cli("demo", "--forever", "--examples", 5).status == 2
    assert cli("demo", "--forever", "--json").json["examples"] == 30


def test_a_report_that_cannot_be_written_is_refused_first(cli):
    pytest.importorskip("matplotlib")
    result = cli("demo", "--forever", "--report", os.path.join("nowhere", "demo.html"))
    assert "cannot be written" in result.error
