import copy
import errno
import io
import json
import os
import signal
import subprocess
import sys

import pytest

import online_tk as tk
from online_tk.engines.machine.machine import Machine
from online_tk.streaming import signals, window
from online_tk.streaming.checkpoint import load_with
from tests.feeds.helpers import (
    Background,
    append,
    eventually,
    ids,
    lines,
    mixed_records,
    names,
    new_model,
    record,
)


def jsonl(*records):
    return io.StringIO("".join(json.dumps(r) + "\n" for r in records))


def unlabelled(number):
    return record(number, None)


def late(number, label="a"):
    return {"id": f"r{number}", "label": label}


def saved_counts(checkpoint):
    return load_with(checkpoint, {})[1]["feed"]["counts"]


def test_a_run_equals_the_loop_written_by_hand():
    records = mixed_records(150)
    model, waiting, expected = new_model(), {}, []
    for r in records:
        if r["id"].startswith("bad"):
            continue
        if "tree" not in r:
            if r["id"] in waiting:
                model.learn_one(waiting.pop(r["id"]), r["label"])
            continue
        expected.append((r["id"], model.predict_one(r["tree"]), model.predict_proba_one(r["tree"])))
        if "label" in r:
            model.learn_one(r["tree"], r["label"])
        else:
            waiting = dict([*waiting.items(), (r["id"], r["tree"])][-10:])

    run = tk.Run(jsonl(*records), model=new_model(), window=10)
    found = list(run)
    assert [(a.id, a.label) for a in found] == [e[:2] for e in expected]
    assert [a.probabilities for a in found] == [pytest.approx(e[2]) for e in expected]
    assert [a.n for a in found] == list(range(1, 151))
    assert all(run.counts.values())
    counts = run.counts
    assert counts["answered"] == counts["learned"] + counts["expired"] + counts["waiting"]


def test_an_answer_comes_before_its_record_is_learned():
    run = tk.Run(jsonl(record(1)), model=new_model())
    assert [(answer.label, len(run.model.support)) for answer in run] == [(None, 0)]
    assert len(run.model.support) == 1


def test_a_record_without_an_id_gets_its_number_and_does_not_wait():
    run = tk.Run(io.StringIO("(S a)\nx\t(S b)\n"), model=new_model())
    assert [answer.id for answer in run] == [1, 2]
    assert (run.counts["learned"], run.counts["waiting"]) == (1, 0)


def test_a_number_and_its_text_are_one_id():
    run = tk.Run(jsonl({"id": 7, "tree": "(S a)"}, {"id": "7", "label": "x"}), model=new_model())
    assert [answer.id for answer in run] == [7]
    assert run.model.classes == ["x"]


def test_a_label_is_learned_once_however_often_it_comes():
    feed = jsonl(unlabelled(1), late(1), late(1), unlabelled(2), record(2), late(2))
    run = tk.Run(feed, model=new_model())
    list(run)
    assert [run.counts[name] for name in ("learned", "unmatched", "waiting")] == [2, 2, 0]


def test_the_window_is_bounded_in_bytes_too(monkeypatch):
    monkeypatch.setattr(window, "MAX_BYTES", 1000)
    run = tk.Run(jsonl(*map(unlabelled, range(100))), model=new_model())
    list(run)
    assert 0 < run.counts["waiting"] == 100 - run.counts["expired"] < 20


def test_examples_wait_across_runs_and_feeds(tmp_path, checkpoint):
    conllu = "# sent_id = s1\n1\tDogs\tdog\tNOUN\tNNS\t_\t2\tnsubj\t_\t_\n"
    conllu += "2\tbark\tbark\tVERB\tVBP\t_\t0\troot\t_\t_\n\n"
    model = tk.OnlineSVM(tk.kernels.SST(), prepare=tk.trees.View("lct"))
    [answer] = tk.Run(tk.Feed(io.StringIO(conllu), view=None), model=model, checkpoint=checkpoint)
    assert ids(jsonl({"id": "s1", "label": "noise"}), checkpoint) == []
    model.learn_one(answer.x, "noise")
    assert tk.load(checkpoint).decision_one(answer.x) == model.decision_one(answer.x) != {}


def test_a_record_that_could_not_be_saved_does_not_get_to_wait(checkpoint):
    deep = json.loads("[" * 300 + "]" * 300)
    assert ids(jsonl(unlabelled(1) | {"more": deep}, unlabelled(2)), checkpoint) == names(2)
    assert saved_counts(checkpoint)["rejected"] == 1


@pytest.mark.parametrize(
    ("learner", "reading", "kind"),
    [
        (tk.OnlineSVR, {"label": float}, float),
        (tk.OnlineSVR, {}, float),
        (tk.MultiLabelSVM, {}, dict),
        (tk.OneClassSVM, {}, float),
        (tk.MultiLabelSVM, {"multilabel": True}, dict),
    ],
)
def test_other_learners(learner, reading, kind, checkpoint):
    feed = tk.Feed(jsonl(record(1, "2"), unlabelled(2)), **reading)
    run = tk.Run(feed, model=learner(tk.kernels.SST()), checkpoint=checkpoint)
    assert type(list(run)[-1].label) is kind
    assert run.counts["learned"] == (2 if learner is tk.OneClassSVM else 1)


def test_a_file_stops_at_a_bad_record_and_goes_on_once_it_is_mended(feed, checkpoint):
    append(feed, lines(1, 2) + '{"tree": "(S"}\n' + lines(4))
    for _ in range(2):
        with pytest.raises(tk.InputError, match=r"feed\.jsonl, line 3"):
            ids(feed, checkpoint)
        assert saved_counts(checkpoint)["learned"] == 2
    feed.rename(f"{feed}~")  # As an editor saves.
    append(feed, lines(1, 2, 3, 4))
    assert ids(feed, checkpoint) == names(3, 4)


def test_a_live_feed_skips_counts_and_copies(checkpoint, caplog):
    bad = ['{"tree": "(S"}', '{"text": "no tree here"}', '{"id": "gone", "label": "a"}']
    feed = io.StringIO(lines(1) + "\n".join(bad) + "\n" + lines(2))
    assert ids(feed, checkpoint) == names(1, 2)
    assert checkpoint.with_name("model.otk.rejects").read_text().splitlines() == bad
    assert [saved_counts(checkpoint)[name] for name in ("rejected", "unmatched")] == [2, 1]
    assert [f"line {n}" in text for n, text in enumerate(caplog.messages, 2)] == [True] * 3


def test_either_policy_can_be_chosen(feed, tmp_path):
    text = lines(1) + "{broken\n" + lines(2)
    append(feed, text)
    assert ids(feed, bad_records="skip") == ids(feed, rejects=tmp_path / "bad") == names(1, 2)
    assert (tmp_path / "bad").read_text() == "{broken\n"
    with pytest.raises(tk.InputError, match="line 2"):
        ids(io.StringIO(text), bad_records="stop")


def test_a_label_that_the_learner_refuses_leaves_its_example_waiting():
    feed = jsonl(unlabelled(1), late(1, "many"), late(1, "3"))
    label = lambda y: float(y) if y.isdigit() else y  # noqa: E731
    run = tk.Run(tk.Feed(feed, label=label), model=tk.OnlineSVR(tk.kernels.SST()))
    list(run)
    assert (run.counts["rejected"], run.counts["joined"]) == (1, 1)


def test_a_restart_just_after_a_drift_begins_gives_the_answers_of_an_unbroken_run(checkpoint):
    swapped = {"person": "place", "place": "person"}
    records = [
        (x, y if number < 400 else swapped.get(y, y))
        for number, (x, y) in enumerate(tk.datasets.Questions().take(600))
    ]
    unbroken = tk.Run(records, model=tk.Classifier())
    expected = [answer.label for answer in unbroken]
    found = []
    for part in (records[:410], records[410:425], records[425:]):
        found += [a.label for a in tk.Run(part, model=tk.Classifier(), checkpoint=checkpoint)]
    assert found == expected
    assert tk.load(checkpoint).drift_alarms == unbroken.model.drift_alarms > 0


def test_checkpoints_by_count(feed, checkpoint):
    append(feed, lines(*range(9)))
    run = tk.Run(feed, model=new_model(), checkpoint=checkpoint, checkpoint_every=3)
    assert [saved_counts(checkpoint)["learned"] for _ in run] == [0, 1, 1, 1, 4, 4, 4, 7, 7]
    assert saved_counts(checkpoint)["learned"] == 9


def test_checkpoints_by_time_while_idle_and_only_after_a_change(feed, checkpoint):
    append(feed, lines(1, 2, 3))
    with Background(tk.Feed(feed, follow=True), checkpoint, checkpoint_seconds=0.05) as live:
        eventually(lambda: checkpoint.exists() and saved_counts(checkpoint)["learned"] == 3)
        written = checkpoint.stat().st_mtime_ns
        live.expect(names(1, 2, 3))
        assert checkpoint.stat().st_mtime_ns == written


def test_after_a_break_the_answer_in_hand_is_given_again(feed, checkpoint):
    append(feed, lines(1, 2, 3, 4))
    before = signal.getsignal(signal.SIGINT)
    for answer in tk.Run(feed, model=new_model(), checkpoint=checkpoint):
        if answer.n == 3:
            break
    assert signal.getsignal(signal.SIGINT) is before
    assert [(a.n, a.id) for a in tk.Run(feed, checkpoint=checkpoint)] == [(3, "r3"), (4, "r4")]


def during_learning(monkeypatch, step, action):
    """Act in the middle of the given learning step."""
    finish = Machine.finish_step

    def finish_later(self):
        if self.supports.seen + 1 == step:
            action()
        finish(self)

    monkeypatch.setattr(Machine, "finish_step", finish_later)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_waits_for_the_step_to_end(number, feed, checkpoint, monkeypatch):
    append(feed, lines(1, 2, 3, 4))
    during_learning(monkeypatch, 3, lambda: [signal.raise_signal(number) for _ in range(2)])
    run = tk.Run(feed, model=new_model(), checkpoint=checkpoint)
    assert ([answer.id for answer in run], run.stopped) == (names(1, 2, 3), True)
    assert tk.load(checkpoint).summary().seen == 3
    assert ids(feed, checkpoint) == names(4)


def test_insisting_ends_the_run_without_saving_half_a_step(feed, checkpoint, monkeypatch):
    append(feed, lines(1, 2, 3, 4))
    monkeypatch.setattr(signals, "_INSISTENCE", -1)
    during_learning(monkeypatch, 3, lambda: [signal.raise_signal(signal.SIGINT) for _ in range(2)])
    with pytest.raises(KeyboardInterrupt):
        ids(feed, checkpoint)
    assert len(tk.load(checkpoint).support) == saved_counts(checkpoint)["learned"] == 1


def test_a_full_disk_leaves_the_last_checkpoint(feed, checkpoint, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    append(feed, lines(1, 2, 3))
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        for answer in tk.Run(feed, model=new_model(), checkpoint=checkpoint):
            if answer.n == 3:
                patch.setattr(os, "fsync", full)
    assert ids(feed, checkpoint) == names(2, 3)


def test_one_writer_at_a_time_even_through_a_link(feed, checkpoint, tmp_path):
    append(feed, lines(1))
    (tmp_path / "link").symlink_to(checkpoint)
    with tk.Run(feed, model=new_model(), checkpoint=checkpoint):
        for path in (checkpoint, tmp_path / "link"):
            with pytest.raises(tk.InputError, match="in use"):
                ids(feed, path)
    assert ids(feed, checkpoint) == names(1)


def test_a_kill_frees_the_lock_and_its_draft_is_cleared(feed, checkpoint):
    append(feed, lines(1))
    code = "import sys, online_tk as tk\n"
    code += "run = tk.Run('-', model=tk.OnlineSVM(), checkpoint=sys.argv[1])\n"
    code += "print(flush=True); input()"
    command = [sys.executable, "-c", code, checkpoint]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        draft = checkpoint.with_name(".model.otk.0123abcd.part")
        draft.touch()
        with pytest.raises(tk.InputError, match="in use"):
            ids(feed, checkpoint)
        assert draft.exists()
        other.kill()
    assert ids(feed, checkpoint) == names(1)
    assert not draft.exists()


def test_what_would_fail_later_fails_before_the_first_answer(feed, checkpoint, tmp_path):
    from river import linear_model

    append(feed, lines(1))
    run = tk.Run(feed, model=linear_model.LogisticRegression(), checkpoint=checkpoint)
    with pytest.raises(tk.InputError, match="can be saved"):
        next(iter(run))
    with pytest.raises(FileNotFoundError):
        tk.Run(feed, model=new_model(), checkpoint=tmp_path / "no" / "model.otk")
    with pytest.raises(FileNotFoundError):
        next(iter(tk.Run(feed, model=new_model(), rejects=tmp_path / "no" / "bad")))
    assert not checkpoint.exists()


def test_a_run_that_fails_at_once_leaves_no_model(feed, checkpoint):
    append(feed, '{"text": "no tree"}\n')
    with pytest.raises(tk.InputError, match="line 1"):
        ids(feed, checkpoint)
    assert not checkpoint.exists()


def test_a_missing_parser_stops_the_run_instead_of_getting_every_record_rejected(tmp_path):
    pytest.importorskip("spacy")
    model = tk.OnlineSVM(prepare=tk.trees.SpacyParser(str(tmp_path / "gone")))
    run = tk.Run(jsonl({"text": "Who won?"}), model=model)
    with pytest.raises(tk.InputError, match="gone"):
        list(run)
    assert run.counts["rejected"] == 0


def test_a_damaged_checkpoint_is_left_alone_and_unlocked(feed, checkpoint):
    append(feed, lines(1))
    checkpoint.write_text("my notes")
    for _ in range(2):
        with pytest.raises(tk.InputError, match="not an online_tk model"):
            ids(feed, checkpoint)
    assert checkpoint.read_text() == "my notes"


def test_parts_that_are_code_are_handed_over_again(feed, checkpoint):
    append(feed, lines(1))
    list(
        tk.Run(feed, model=tk.OnlineSVM(tk.kernels.SST(), prepare=copy.copy), checkpoint=checkpoint)
    )
    append(feed, lines(2))
    assert ids(feed, checkpoint, parts={"prepare": copy.copy}) == names(2)


@pytest.mark.parametrize(
    "options",
    [
        {"model": None},
        {"model": tk.kernels.SST()},
        {"window": -1},
        {"checkpoint_every": 0},
        {"checkpoint_seconds": float("nan")},
        {"bad_records": "ignore"},
        {"bad_records": "stop", "rejects": "bad"},
        {"checkpoint": "same", "rejects": "./same"},
    ],
)
def test_bad_arguments(options):
    with pytest.raises(tk.InputError):
        tk.Run(io.StringIO(), **{"model": new_model()} | options)


def test_a_run_goes_once():
    run = tk.Run(io.StringIO(), model=new_model())
    assert list(run) == []
    with pytest.raises(tk.InputError, match="only once"):
        iter(run)
