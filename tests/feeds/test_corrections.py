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


CONLL = "# sent_id = {}\n# text = {}\n1\t{}\t_\tX\t_\t_\t9\troot\t_\t_\n\n"
# The start of a file, rows that must stay, and rows about the example 7, whose text is "hi".
REJECTED = {
    "feed.jsonl": (
        "",
        jsonl({"id": 71, "text": "hi there", "label": "z"}, {"id": 8, "text": "7", "label": "hi"}),
        '{"ID": 7, "text": "hi", "tree": "(S"}\n{"id": 9, "text": "hi", "lab\n'
        + jsonl({"id": 9, "label": "a"}, {"id": "7", "label": "a"}),
    ),
    "feed.csv": (
        "label,text,id\na,fine,1\n",
        '7,other,8\nhi,"two\n\nhi\n",71\n',
        'refused,hi,7\nrefused,"hi",9\nz,hi,10,too many\n',
    ),
    "feed.conllu": ("", CONLL.format(71, "hi there", "hi"), CONLL.format(7, "hi", "hi")),
}


@pytest.mark.parametrize("named", [{"id": 7}, {"text": "hi"}])
@pytest.mark.parametrize("name", REJECTED)
def test_forgetting_takes_just_its_own_rows_from_the_rejects(name, named, tmp_path, checkpoint):
    start, kept, gone = REJECTED[name]
    append(tmp_path / name, start + gone + kept)
    options = {"checkpoint": checkpoint, "labels": ["a"], "bad_records": "skip"}
    list(tk.Run(tmp_path / name, model=tk.TableSVM(), **options))
    rejects = tmp_path / "model.otk.rejects"
    assert rejects.read_text().split() == (gone + kept).split()
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("*model.otk*")} == {0o600}
    list(tk.Run([named | {"forget": True}], **options))
    assert rejects.read_text().split() == kept.split()


def test_rejects_with_no_index_are_known_by_their_whole_fields(checkpoint):
    kept = "71,a,hi there\n8,hi,a long text\n" + CONLL.format(8, "other", "hi")
    gone = '7;broken\n9,"say ""hi""",x\nb\tsay "hi"\n' + CONLL.format(7, "Zyxwell", "Zyxwell")
    rejects = checkpoint.with_name("model.otk.rejects")
    rejects.write_text(gone + kept)
    erasures = [{"id": 7, "forget": True}, {"text": 'say "hi"', "forget": True}]
    finished(*erasures, checkpoint=checkpoint)
    assert rejects.read_text() == kept


def test_a_text_that_only_a_rejected_row_names_leaves_the_model(checkpoint):
    finished(SECRET | {"label": ["two", "labels"]}, checkpoint=checkpoint)
    finished(
        SECRET | {"id": "mended", "label": "a"}, {"id": "s", "forget": True}, checkpoint=checkpoint
    )
    assert not any(b"Zyxwell" in path.read_bytes() for path in checkpoint.parent.iterdir())


def test_forgetting_says_when_the_weight_stays(caplog):
    records = [{"id": n, "text": f"w{n} v{n % 5}", "label": "ab"[n % 2]} for n in range(2300)]
    erasures = [{"id": id, "forget": True} for id in (2290, 1, "never")]
    list(tk.Run(records + erasures, model=tk.TableSVM()))
    assert [message.partition(",")[0] for message in caplog.messages] == [
        "record 2302: this example is erased",
        "record 2303: nothing of this example was still held; if it was learned long ago",
    ]
    assert "so its weight stays" in caplog.messages[0]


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
