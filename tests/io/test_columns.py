"""Which columns are read, what the labels are, and which rows are no examples."""

import csv
import io
import json

import pytest

from online_tk import InputError, Tree, read, write
from online_tk.io.formats.base import NAMING, Options
from online_tk.io.reading import records
from online_tk.io.records import Reader, parse_entry, record_of
from tests.io.samples import examples, piped, skipping

ROWS = [("The fan rattles badly", "fix"), ("Where is my order now", "post")] * 2
ROWS = [(f"{text} {i}", label) for i, (text, label) in enumerate(ROWS)]
PAIRS = [({"text": text}, label) for text, label in ROWS]


def table(*rows, delimiter=","):
    csv.writer(out := io.StringIO(), delimiter=delimiter).writerows(rows)
    return out.getvalue()


def lines(*objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def labels(text, **options):
    return [y for _, y in examples(text, **options)]


def for_a_learner(text, **options):
    return list(records(io.StringIO(text), options=Options(only_named=True, **options)))


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("order", [1, -1])
def test_a_header_with_other_names_is_no_example(delimiter, order, caplog):
    rows = [row[::order] for row in [("What they wrote", "Desk"), *ROWS]]
    assert examples(table(*rows, delimiter=delimiter).strip()) == PAIRS
    assert "'Desk'" in caplog.text and "taken for a header" in caplog.text
    caplog.clear()
    assert examples(table(*rows[1:], delimiter=delimiter)) == PAIRS and not caplog.text


def test_the_label_is_the_column_that_comes_again():
    rows = [("oak", "trees and shrubs"), ("cod", "fish of the sea")]
    rows += [("elm", "trees and shrubs"), ("ling", "fish of the sea")]
    assert examples(table(*rows)) == [({"text": text}, label) for text, label in rows]


def test_labels_that_never_come_again_are_a_guess(caplog):
    assert labels("a\tthe first of them\nb\tthe second of them\n") == ["a", "b"]
    assert "taken for an example, as label,text" in caplog.text


def test_a_class_with_a_usual_name_makes_no_header():
    text = "review,Lovely\nquestion,When\nreview,Stale\nquestion,Where\n"
    assert labels(text) == ["review", "question"] * 2
    text = "text,shop,kind,label\nFair prices,Target,review,up\n"
    assert labels(text) == ["up"]


def test_a_table_that_is_drawn_as_text():
    text = "| text | label |\n|:-----|-------|\n| Soft bed | up |\n"
    assert examples(text) == [({"text": "Soft bed"}, "up")]


def test_the_ending_tsv_on_a_table_with_commas(tmp_path):
    (path := tmp_path / "a.tsv").write_text(table(*ROWS))
    assert list(read(path)) == PAIRS


@pytest.mark.parametrize("second", [("label", "text"), ("Class", "Message"), ("label", "text", "")])
def test_joined_files_may_differ_in_their_columns(second):
    text = table(("text", "label"), *ROWS[:2], second, *(row[::-1] for row in ROWS[2:]))
    text = text.replace("\r\n", ",\r\n") if len(second) > 2 else text
    assert examples(text) == [record[:2] for record in piped(text)] == PAIRS
    reader = Reader("feed")
    positions = [reader.position for _ in reader.records([text.encode()])]
    rest = Reader("feed", position=positions[2]).records([text.encode()[positions[2]["offset"] :]])
    assert [record[:2] for record in rest] == PAIRS[3:]


def test_rows_that_are_skipped_above_a_header_are_counted(caplog):
    assert examples(table(*ROWS[:3], ("text", "label"), ROWS[3])) == PAIRS[3:]
    assert "3 rows above the header" in caplog.text


@pytest.mark.parametrize(
    "last", [("Total", 4, 10), ("Grand total", "", "1,200"), ("", "Sum:", "$10")]
)
def test_a_row_of_totals(last, caplog):
    text = table(("text", "label", "n"), *((*row, 1) for row in ROWS), last)
    assert labels(text) == [label for _, label in ROWS]
    assert "line 6: the row" in caplog.text


def test_what_only_resembles_a_total(caplog):
    assert labels("text,label\nsum it up,1\nTotal,1\n") == ["1", "1"]
    assert labels("label,a,b\ntotal,1,2\n") == ["total"] and not caplog.text
    assert labels(table(("text", "label"), *ROWS, ("Yhteensä", 4)))[-1] == "4"
    assert "line 6: the label '4' is a number, unlike all above it" in caplog.text


def test_names_that_come_twice():
    [(x, _)] = examples("text,label,note,Note\nup,a,1,2\n")
    assert x == {"text": "up", "note": 1, "note_4": 2}
    for header, options in [("review,y,review", {}), ("text,n,n", {"fields": "n"})]:
        with pytest.raises(InputError, match="same name"):
            examples(f"{header}\nup,1,2\n", **options)


def test_a_text_under_a_usual_name_is_always_text():
    texts = ["fine", None, "10", "N/A", "(so so)"]
    expected = [({"text": text}, "a") for text in texts]
    assert examples(table(("review", "label"), *((text, "a") for text in texts))) == expected
    found = examples(lines(*({"review": text} for text in ("fine", None, 10))))
    assert [x["text"] for x, _ in found] == ["fine", None, "10"]
    assert examples("review,message,label\n5,fine,a\n")[0][0] == {"review": 5, "text": "fine"}


def test_a_cell_of_many_lines():
    log = "\n".join(f"step {i},done" for i in range(2500))
    text = table(("text", "label"), ROWS[0], (log, "log"), ROWS[1])
    assert examples(text) == [PAIRS[0], ({"text": log}, "log"), PAIRS[1]]
    good, bad = skipping(table(("text", "label"), ROWS[0], (log, "log", "extra"), ROWS[1]))
    assert good == PAIRS[:2] and len(bad) == 1


def test_no_line_of_a_cell_past_the_limit_is_an_example(monkeypatch):
    monkeypatch.setattr("online_tk.io.formats.tables.MAX_LINE", 1000)
    log = "\n".join(f"step {i},done" for i in range(200))
    found = piped(table(("text", "label"), ROWS[0], (log, "log"), ROWS[1]))
    assert [record[:2] for record in found if not record.error] == PAIRS[:2]
    bad = [record for record in found if record.error]
    assert "the limit" in str(bad[0].error) and log in "\n".join(record.raw for record in bad)


def test_a_stray_quote_does_not_hold_up_a_feed_for_long():
    text = 'text,label\nfine,a\n"stray,a\n' + "more,a\n" * 1200
    found = list(Reader("feed").feed(text.encode()))
    assert [record.y for record in found] == ["a", None] + ["a"] * 1200


@pytest.mark.parametrize("name", ["a.tsv", "a.txt"])
def test_quoted_texts_beside_fasttext_labels(name, tmp_path):
    rows = [("__label__a", "One line."), ("__label__a __label__b", "Two\nlines.")]
    (path := tmp_path / name).write_text(table(*rows, delimiter="\t"), newline="")
    assert list(read(path)) == [({"text": "One line."}, "a"), ({"text": "Two\nlines."}, ("a", "b"))]


@pytest.mark.parametrize(
    ("name", "text"), [("a.yml", "nlu:\n- intent: hi\n"), ("a", "- text: a b\n")]
)
def test_yaml_is_refused_by_its_name(name, text, tmp_path):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="looks like YAML"):
        list(read(path))


def test_json_may_have_nan():
    found = examples('{"text": "a", "label": NaN, "n": NaN, "m": -Infinity}')
    assert found == [({"text": "a", "n": None, "m": None}, None)]


# Labels.


@pytest.mark.parametrize("cell", ["#N/A", "NULL", "nan", "\\N", "#REF!"])
def test_a_missing_value_is_no_label(cell, caplog):
    text = table(("text", "label"), ("up", cell), ("down", ""))
    assert [(r.y, r.no_label is None) for r in piped(text)] == [(None, True), (None, False)]
    assert "is read as no label" in caplog.text
    assert labels(text, label=str) == [cell, None]
    write([("up", cell)], file := io.StringIO(), format="csv")
    assert labels(file.getvalue()) == [cell]


def test_a_class_may_be_called_na(caplog):
    assert labels("text,label\nOhio,NA\nnothing,None\n") == ["NA", "None"]
    assert labels(lines({"text": "w", "label": "NULL"})) == ["NULL"]
    assert caplog.text.count("is read as a class") == 2


def test_a_class_has_one_spelling(tmp_path):
    written = ["1", "1.0", "0.0", "0", "2.1", "2.10", "01", "a b\u200b", "a\xa0b", "TRUE", "true"]
    text = table(("text", "label"), *(("w", label) for label in written))
    assert labels(text) == [
        "1",
        "1",
        "0.0",
        "0.0",
        "2.1",
        "2.10",
        "01",
        *["a b"] * 2,
        *["TRUE"] * 2,
    ]
    assert labels(text, label=str) == written
    files = [io.StringIO(lines({"text": "w", "label": label})) for label in (1, 1.0)]
    assert [y for _, y in read(files)] == ["1", "1"]


@pytest.mark.parametrize(("yes", "no"), [(1, 0), ("TRUE", "FALSE"), ("x", ""), (0.9, 0.1)])
def test_a_column_for_each_label(yes, no):
    rows = [("w", yes, no, no), ("w", no, yes, yes)]
    names = ("text", "Bed", "bath", "view")
    objects = lines(*(dict(zip(names, row, strict=True)) for row in rows))
    for text in (table(names, *rows), objects):
        found = examples(text, label_from=names[1:], multilabel=True)
        assert found == [
            ({"text": "w"}, {"Bed": True}),
            ({"text": "w"}, {"bath": True, "view": True}),
        ]


def test_several_columns_of_labels():
    options = {"label_from": ["a", "b"], "multilabel": True}
    assert labels("text,a,b\nw,1,\nw,7,1\nw,bed,NULL\nw,,\n", **options) == [
        *({"1": True}, {"7": True, "1": True}, {"bed": True}, None)
    ]
    late = piped("text,a,b\nw,1,0\nw,7,0\n", options=Options(**options))
    assert late[0].y == {"a": True} and "expected 1 or 0 in 'a'" in str(late[1].error)


def test_the_usual_separators_of_several_labels():
    text = "text,label\nw,a|b\nw,a; c\nw,C#\n"
    assert [list(y) for y in labels(text, multilabel=True)] == [["a", "b"], ["a", "c"], ["C#"]]
    assert list(labels(text, multilabel=True, label_separator=",")[0]) == ["a|b"]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("text,mood\nw,up\n", {}, "no column is called 'label'; there are 'text', 'mood'"),
        ('{"text": "w", "a": {"b": 1}}', {"label_from": "a.c"}, "'a.c'; there are 'text', 'a.b'"),
        ("text,class\nw,\n", {}, "no label in 'class'"),
        ("Some words\n", {}, "read as plain text"),
    ],
)
def test_a_record_says_why_it_has_no_label(text, options, cause):
    assert cause in piped(text, options=Options(**options))[0].no_label


# Texts and fields.

TICKET = {"id": "7", "Subject": "(no subject)", "body": "12", "seats": 3, "note": "x", "label": "a"}
NAMED = {"text_from": ["subject", "Body"], "fields": ["seats"]}


def test_only_the_named_columns_are_given():
    x = {"id": "7", "subject": "(no subject)", "Body": "12", "seats": 3}
    as_text = {name: str(value) for name, value in TICKET.items()}
    for text in (table(TICKET, TICKET.values()), lines(TICKET), lines(as_text)):
        assert examples(text, **NAMED) == [(x, "a")]
    assert parse_entry(as_text, options=Options(**NAMED)).x == x
    assert examples(lines(TICKET), text_from=["body"])[0][0]["text"] == "12"


def test_a_field_comes_beside_the_usual_text_and_tree():
    [(x, _)] = examples("text,tree,plan,note\nw,(S w),gold,x\n", fields="plan")
    assert x == {"text": "w", "tree": Tree("S", ["w"]), "plan": "gold"}


def test_spans_count_the_characters_as_they_are_written():
    text = "Zoe\u0308 met Ann"
    x = {"text": text, "at": [[0, 4], [9, 12]]}
    written = json.dumps(x, ensure_ascii=False)
    for data in (written, f"[{written}]", table(("Sentence", "At"), (text, json.dumps(x["at"])))):
        assert examples(data, spans="at") == [(x, None)]
    [(x, _)] = examples(table(("body", "at"), (text, [(0, 4)])), text_from="body", spans="at")
    assert x == {"text": text, "at": [(0, 4)]}
    with pytest.raises(InputError, match="no key is called 'spans'; there are 'text', 'at'"):
        examples(written, spans="spans")


def test_a_named_column_of_amounts():
    cells = ["$1,200.50", "-€3", "12,5 %", "１２", "US$ 4", "4x4"]
    found = examples(table(("text", "n"), *(("w", cell) for cell in cells)), fields="n")
    assert [x["n"] for x, _ in found] == [1200.5, -3, 12.5, 12, "US$ 4", "4x4"]


def test_paths():
    data = {"body": "Hi", "turns": [{"n": 1}, {"n": 2}], "topic": "a"}
    options = {"text_from": "data.body", "label_from": "Data.topic"}
    for text in (lines({"data": data}), table(("data", "n"), (json.dumps(data), ""))):
        [(x, y)] = examples(text, **options)
        assert (x["text"], x["data"], y) == ("Hi", {"turns": data["turns"]}, "a")
        [(x, _)] = examples(text, fields="data.turns.1.n", **options)
        assert x == {"data.body": "Hi", "data.turns.1.n": 2}
    assert examples("data.body,data.topic\nHi,a\n", **options) == [({"text": "Hi"}, "a")]


def test_a_named_column_is_never_dropped_in_silence(caplog):
    for text in (table(TICKET, TICKET.values()), lines(TICKET)):
        with pytest.raises(InputError, match=r"is called 'bdy'; there are .*'body'"):
            examples(text, text_from="bdy")
    assert examples(lines(TICKET), text_from="body", fields="plan")[0][0]["plan"] is None
    assert "no key is called 'plan'" in caplog.text
    examples("a\t(S w)\n", fields="plan")
    assert "brackets, which has no column 'plan'" in caplog.text


@pytest.mark.parametrize(
    "options",
    [
        {"label_from": "a", "fields": "A"},
        {"fields": "id"},
        {"label_from": ["a", "@file"]},
        {"text_from": [1]},
        {"fields": "a", "documents": "html"},
    ],
)
def test_names_that_make_no_sense_together(options):
    with pytest.raises(InputError):
        read(io.BytesIO(), **options)


def test_a_learner_gets_no_column_that_was_not_chosen(caplog):
    [record] = for_a_learner("question,sentence,who,label\nWhy,So,me,a\n")
    assert record.x == {"question": "Why", "sentence": "So"} and "leaving out 'who'" in caplog.text
    remark = lines({"review": "Fine", "note": "(see above)", "parse": None})
    assert for_a_learner(remark)[0].x == {"review": "Fine", "text": "Fine"}
    assert list(for_a_learner("text,parse\nw,(S (N w))\n")[0].x) == ["text", "parse"]
    assert for_a_learner("a,b,label\n1,2.5,x\n")[0].x == {"a": 1, "b": 2.5}
    assert for_a_learner("text;n;m;label\nw;1,200;1;a\n")[0].y == "a"
    for text in ("a,body,label\n1,Hi,x\n", lines({"a": 1, "data": {"body": "Hi"}})):
        assert "has a usual name for a text" in str(for_a_learner(text)[0].error)


def test_a_live_feed_keeps_its_late_labels_and_instructions():
    options = Options(only_named=True, **NAMED)
    assert record_of({"id": 7, "label": "a"}, options)[:3] == (None, "a", 7)
    assert record_of({"id": 7, "forget": True}, options).x == {"id": "7", "forget": True}
    assert record_of({"relabel": {"a": "b"}}, options).x == {"relabel": {"a": "b"}}
    assert record_of(TICKET | {"forget": True}, options).x["forget"] is True


def test_columns_that_a_model_remembers_need_not_be_there():
    options = Options(label_from="team", text_from="body", optional=NAMING)
    for text in ("team,body\na,w\n", "label,text\na,w\n", lines({"label": "a", "text": "w"})):
        assert piped(text, options=options)[0][:2] == ({"text": "w"}, "a")
