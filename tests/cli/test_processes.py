"""The command in processes of its own, with real pipes, signals and terminals."""

import contextlib
import json
import os
import pty
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import online_tk as tk

COMMAND = [sys.executable, "-m", "online_tk"]
TREES = "streams/questions.trees"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
PATIENCE = 300


@pytest.fixture(autouse=True)
def buffered_output(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)


@contextlib.contextmanager
def started(*words, **streams):
    with subprocess.Popen([*COMMAND, *words], **PIPES | streams) as process:
        try:
            yield process
        finally:
            process.kill()


def next_line(pipe):
    assert select.select([pipe], [], [], PATIENCE)[0], "nothing came"
    return pipe.readline().decode()


def test_another_process_answers_each_line_at_once_and_ends_quietly(cli):
    cli("learn", TREES, "--model", "m")
    cli("predict", TREES, "--model", "m")  # So that the cache has all that is needed.
    model = tk.load("m")
    with started("predict", "--model", "m") as process:
        for x, _ in list(tk.read("streams/unlabelled.ptb"))[:3]:
            process.stdin.write(f"{x['tree']}\n".encode())
            process.stdin.flush()
            assert next_line(process.stdout) == f"{model.predict_one(x)}\n"
        process.stdout.close()
        process.stdin.write(b"(S unheard)\n")
        process.stdin.flush()
        assert process.wait(PATIENCE) == 141
        assert process.stderr.read() == b""


def test_ctrl_c_while_waiting_for_input_saves_the_model(cli):
    cli("learn", TREES)
    with started("learn", "-", "--model", "m", "--bad-records", "skip", "--json") as process:
        process.stdin.write(b"a\t(S a)\nb\t(S b)\nc\t(())\n")
        process.stdin.flush()
        while "skipped" not in (line := next_line(process.stderr)):
            assert line
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 130
        report = json.load(process.stdout)
    assert (report["examples"], report["stopped"]) == (2, True)
    assert tk.load("m").classes == ["a", "b"]


def test_progress_goes_to_the_terminal_and_not_into_the_pipe(cli, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    ours, theirs = pty.openpty()
    shown = b""
    with started("learn", TREES, "--json", stderr=theirs) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):  # This is how a terminal ends.
            while select.select([ours], [], [], PATIENCE)[0] and (piece := os.read(ours, 4096)):
                shown += piece
        os.close(ours)
        assert json.load(process.stdout)["examples"] == 300
    assert b"learning" in shown and b" examples" in shown and b"\x1b[" in shown


def test_the_installed_command_and_an_ascii_terminal(cli):
    cli("learn", "-", "--model", "m", stdin="café\t(S a)\n")
    command = [Path(sys.executable).with_name("online-tk"), "predict", "--model", "m"]
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(command, input=b"(S a)\n", capture_output=True, env=env, check=True)
    assert done.stdout == b"caf\\xe9\n"


def test_trec_is_learned_by_one_process_and_predicted_by_another(cli, data):
    train, test = data / "trec/train_5500.coarse.klp.gz", data / "trec/TREC_10.coarse.klp.gz"
    flags = ["--kernel", "ptk", "--on", "grct", "--budget", "500", "--model", "m", "--json"]
    report = cli("learn", train, "--test", test, *flags).json
    assert (report["examples"], report["supports"]) == (5452, 500)
    assert report["accuracy"] > 0.74 and report["test_accuracy"] > 0.8

    said = subprocess.check_output([*COMMAND, "predict", test, "--model", "m"], text=True)
    right = [label == y for label, (_, y) in zip(said.split(), tk.read(test), strict=True)]
    assert sum(right) / 500 == report["test_accuracy"]
