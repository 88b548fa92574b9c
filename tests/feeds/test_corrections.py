import io
import json

import pytest

import online_tk as tk
from tests.feeds.helpers import append, new_model, record

SECRET = {"id": "s", "text": 'Zyxwell "Q" Müller', "tree": "(S (N Zyxwell) (N Müller))"}


def jsonl(*records):
    return "".join(json.dumps(r) + "\n" for r in records)


def finished(*records, **options):
    run = tk.Run(io.StringIO(jsonl(*records)), model=new_model(), **options)
    list(run)
    return run


@pytest.mark.parametrize("second", [{"id": "r1", "label": "b"}, record(1, "b")])
def test_a_later_label_replaces_the_earlier_one_even_in_a_later_run(second, checkpoint):
    first = [record(2, "b"), record(3, "a"), record(1, "a")]
    expected = finished(*first, checkpoint=checkpoint).model
    x = {"id": "r1", "tree": record(1)["tree"]}
    expected.correct(x, "b")
    run = finished(second, {"id": "r1", "label": "b"}, checkpoint=checkpoint)
    assert run.model.predict_one(x) == "b"
    assert run.model.decision_one(x) == pytest.approx(expected.decision_one(x), abs=1e-6)
    assert [run.counts[name] for name in ("learned", "corrected", "unmatched")] == [3, 1, 1]


def test_an_id_that_is_reused_for_another_example_corrects_nothing():
    run = finished(record(1, "a"), record(2, "b") | {"id": "r1"})
    assert (run.counts["learned"], "corrected" in run.counts) == (2, False)


def test_a_label_past_the_window_is_unmatched():
    run = finished(record(1, "a"), record(2, "a"), {"id": "r1", "label": "b"}, window=1)
    assert (run.counts["unmatched"], run.model.classes) == (1, ["a"])


@pytest.mark.parametrize("named", [{"id": "s"}, {"text": SECRET["text"], "tree": SECRET["tree"]}])
def test_after_forget_no_file_holds_the_example(named, feed, checkpoint):
    mistyped = SECRET | {"label": "bb"}
    waiting = SECRET | {"id": "again"}
    append(feed, jsonl(record(1), mistyped, SECRET | {"label": "b"}, waiting, record(2, "cc")))

    def files_after_a_run():
        options = {"checkpoint": checkpoint, "labels": ["a", "b"], "bad_records": "skip"}
        list(tk.Run(feed, model=new_model(), **options))
        return [file.read_bytes() for file in sorted(checkpoint.parent.glob("model.otk*"))]

    assert [b"Zyxwell" in content for content in files_after_a_run()] == [True, True]
    append(feed, jsonl(named | {"forget": True}))
    model, rejects = files_after_a_run()
    assert b"Zyxwell" not in model
    assert rejects.decode() == jsonl(record(2, "cc"))


@pytest.mark.parametrize("word", ["id", "text", "tree", "dict", "r2"])
def test_forgetting_a_text_that_is_the_name_of_a_field_erases_only_its_copies(word):
    others = [record(n, "ab"[n % 2]) | {"text": f"number {n}"} for n in range(1, 6)]
    copies = [{"id": id, "text": word, "tree": "(S word)", "label": "a"} for id in "xy"]
    second_labels = [{"id": id, "label": "c"} for id in ("r1", "r2", "r3", "r4", "r5", "x", "y")]
    run = finished(*others, *copies, {"id": "x", "forget": True}, *second_labels)
    assert (run.counts["corrected"], run.counts["unmatched"]) == (5, 2)


def test_a_feed_can_relabel_and_still_correct():
    run = finished(
        record(1, "Aa"),
        record(2, "b"),
        record(3, "junk"),
        {"relabel": {"Aa": "a", "junk": None}},
        {"relabel": {"absent": "a"}},
        {"id": "r1", "label": "a"},
    )
    assert sorted(run.model.classes) == ["a", "b"]
    assert [run.counts.get(name) for name in ("rejected", "unmatched", "corrected")] == [1, 1, None]


def test_a_label_that_is_not_allowed_is_a_bad_record(caplog):
    run = finished(
        record(1, "card"), record(2, "crad"), {"id": "r1", "label": "x"}, labels=["card"]
    )
    assert (run.model.classes, run.counts["rejected"]) == (["card"], 2)
    assert "did you mean 'card'" in caplog.text


def test_a_list_of_one_label_is_that_label_but_a_callers_tuple_is_a_class():
    assert finished(record(1, ["good"])).model.classes == ["good"]
    assert finished(record(1, ["good", "bad"])).counts["rejected"] == 1
    feed = tk.Feed(io.StringIO(jsonl(record(1, "a:b"))), label=lambda y: tuple(y.split(":")))
    run = tk.Run(feed, model=new_model())
    list(run)
    assert run.model.classes == [("a", "b")]
