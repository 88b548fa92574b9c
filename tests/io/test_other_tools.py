"""Files as fastText, annotation tools, treebanks and parsers write them."""

import csv
import io
import json

import pytest

from online_tk import InputError, Tree, write
from online_tk.io.records import Reader, parse_entry
from tests.io.samples import examples, piped, skipping

T = Tree.parse


def labels(text, **options):
    return [y for _, y in examples(text, **options)]


def with_label(cell):
    csv.writer(out := io.StringIO()).writerows([("text", "label"), ("a warm room", cell)])
    return out.getvalue()


@pytest.mark.parametrize(
    "template",
    [
        "__label__{y} {text}",
        "__label__{y}\t{text}",
        "__label__{y},{text}",
        "__label__{y}, {text}",
        '"__label__{y}";"{text}"',
        "  __label__{y}  \t {text}",
        "{text} __label__{y}",
        "{text}\t__label__{y}",
        "{text},__label__{y}",
    ],
)
def test_fasttext_is_known_by_its_mark(template):
    rows = [("up", "The room (so far) was warm"), ("0.5", "review"), ("up", "A quiet street")]
    text = "".join(template.format(y=y, text=text) + "\n" for y, text in rows)
    expected = [({"text": text}, y) for y, text in rows]
    assert examples(text) == [record[:2] for record in piped(text)] == expected


@pytest.mark.parametrize("place", [0, 1, 300])
@pytest.mark.parametrize("format", [None, "labelled", "fasttext"])
def test_a_fasttext_line_without_a_label_stays_whole(place, format):
    lines = ["__label__up a warm room"] * 300
    lines.insert(place, "Breakfast, sadly, was cold")
    found = examples("\n".join(lines), format=format)
    assert found.pop(place) == ({"text": "Breakfast, sadly, was cold"}, None)
    assert found == [({"text": "a warm room"}, "up")] * 300


def test_fasttext_labels_may_stand_anywhere():
    assert examples("__label__a a warm __label__b room\n") == [
        ({"text": "a warm room"}, ("a", "b"))
    ]
    assert labels("__label__a\t(S (N room))\n") == ["a"]


def test_labelled_text_with_some_marked_lines_reads_back():
    pairs = [({"text": "A warm room"}, y) for y in (("up", "cheap"), "up", "down")]
    write(pairs, file := io.StringIO(), format="labelled")
    assert examples(file.getvalue()) == examples(file.getvalue(), format="labelled") == pairs


@pytest.mark.parametrize(
    "cell",
    [
        "['bed', 'it, too']",
        '["bed", "it, too"]',
        "('bed', 'it, too')",
        "{'it, too', 'bed'}",
        "['bed' 'it, too']",
        '{"choices": ["bed", "it, too"]}',
        '[{"value": {"choices": ["bed"]}}, {"taxonomy": [["room", "it, too"]]}]',
        "{'bed': True, 'bath': False, 'it, too': 0.9}",
    ],
)
def test_a_list_in_a_cell(cell):
    assert labels(with_label(cell), multilabel=True) == [{"bed": True, "it, too": True}]
    assert labels(with_label(cell)) == [("bed", "it, too")]
    assert parse_entry({"text": "a warm room", "label": cell}).y == ("bed", "it, too")


def test_brackets_with_no_quotes_are_a_list_only_where_one_is_expected():
    for cell in ("[0, 10]", "{0,10}"):
        assert labels(with_label(cell)) == [cell]
        assert labels(with_label(cell), multilabel=True) == [{"0": True, "10": True}]
    assert labels(with_label("[]"), multilabel=True) == [{}]


@pytest.mark.parametrize("label", [[[0, 4, "PLACE"]], {"start": 0, "end": 4}, {"who": "me"}])
def test_spans_are_no_labels(label):
    with pytest.raises(InputError, match="a label must be"):
        examples(json.dumps({"text": "Oslo", "label": label}))


@pytest.mark.parametrize("separator", "#|;")
def test_a_separator_between_labels(separator, caplog):
    text = "text,label\nwarm,bed\ncold,bed@bath\n".replace("@", separator)
    assert labels(text, label_separator=separator) == ["bed", ("bed", "bath")]
    assert labels(text, label_separator=separator, multilabel=True)[1] == {
        "bed": True,
        "bath": True,
    }
    assert labels("text,label\nwarm,C#\ncold,BED#SIZE\nhot,BED#PRICE\n")[1] == "BED#SIZE"
    assert not caplog.text
    assert labels(text)[1] == f"bed{separator}bath"
    assert f"line 3: '{separator}' is read as part of a label" in caplog.text


def test_annotation_tools(caplog):
    rows = [{"label": "up", "answer": answer} for answer in ("accept", "reject", "ignore")]
    rows += [{"accept": ["up", "cheap"], "answer": "accept"}]
    text = "".join(json.dumps({"text": "warm"} | row) + "\n" for row in rows)
    assert labels(text) == ["up", None, None, ("up", "cheap")]
    assert caplog.text.count('"reject"') == 1
    assert labels(text, label_from="answer")[1] == "reject"
    cats = '{"text": "warm", "cats": {"UP": 1.0, "DOWN": 0.0}}'
    assert labels(cats, label_from="cats") == ["UP"]
    assert labels(cats, label_from="cats", multilabel=True) == [{"UP": True}]


def test_a_label_studio_export():
    ann, bo = {"start": 0, "end": 3, "labels": ["WHO"]}, {"start": 8, "end": 10, "labels": ["WHO"]}
    spans = [{"id": "a", "value": ann}, {"id": "b", "value": bo}]
    link = {"type": "relation", "from_id": "b", "to_id": "a", "labels": ["knows"]}
    results = [[*spans, link], spans[:1], [*spans, {"value": {"choices": ["past"]}}]]
    tasks = [
        {
            "id": i,
            "annotations": [{"was_cancelled": True, "result": []}, {"result": result}],
            "data": {"text": "Ann met Bo"},
            "project": 1,
        }
        for i, result in enumerate(results)
    ]
    found = examples(json.dumps(tasks), spans="spans")
    assert [(x["spans"], y) for x, y in found] == [
        *(([bo, ann], "knows"), ([ann], "WHO"), ([ann, bo], "past"))
    ]
    assert examples(json.dumps(tasks), spans="spans", text_from="data.text") == found
    assert examples(json.dumps(tasks), spans="annotations")[0][0]["annotations"] == [bo, ann]
    assert list(examples(json.dumps(tasks))[0][0]) == ["id", "text", "spans"]


def test_json_may_have_another_name_for_its_text():
    assert examples('{"Review": "warm"}')[0][0] == {"Review": "warm", "text": "warm"}
    assert "text" not in examples('{"question": "Warm?", "sentence": "Yes"}')[0][0]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Document: ID=a.txt (1 sentences)\n(ROOT\n  (S (N a)))\n", "CoreNLP"),
        ("Sentence #1 (1 tokens):\nGo\n(ROOT\n  (S (V Go)))\n", "CoreNLP"),
        ("%% word tag\n#BOS 7\nLauf\tVV\t--\tHD\t0\n#EOS 7\n", "NEGRA"),
        ("1 | warm room\n0 | cold bath\n", "Vowpal"),
        ("1:0.5,2:1 'a|w warm |n size:2\n|w cold\n", "Vowpal"),
        ('<?xml version="1.0"?>\n<s id="1">\n<t word="a b"/>\n</s>\n', "markup"),
        ("<corpus>\n<s> warm room </s>\n<s> cold bath </s>\n", "markup"),
        ("% Rooms\n@RELATION rooms\n@attribute text string\n", "ARFF"),
        ("-DOCSTART- -X- O O\n\nOslo NNP I-NP I-LOC\n", "CoNLL-2003"),
        ("nsubj(ran-2, I-1)\nroot(ROOT-0, ran-2)\n", "Stanford"),
        ("T1\tPlace 0 4\tOslo\n", "brat"),
        ("I\tPRP\t2\tSBJ\nran\tVBD\t0\tROOT\n", "Malt"),
    ],
)
def test_another_format_is_refused_by_its_name(text, name):
    with pytest.raises(InputError, match=f"looks like .*{name}.*format option"):
        examples(text)
    assert len(examples(text, format="text")) == len(text.strip().replace("\n\n", "\n").split("\n"))


def test_a_doubtful_first_word_is_reported(caplog):
    examples("HUM Who sang\nLOC Where to\n")
    examples("Sport Team wins\nMoney Bank fails\n" * 5)
    examples("warm room\ncold bath\n", format="labelled")
    assert labels("<s> warm room </s>\n" * 4) == [None] * 4
    assert not caplog.text
    examples("warm room\nwarm bath\n")
    assert "a guess: give the format option, labelled or text" in caplog.text


@pytest.mark.parametrize(
    ("top", "between"),
    [
        ("", ";;1: Go (now), then\n"),
        ("*x*x*x*x*\n*x* Copyright (C) 1990 *x*\n", ""),
        ("%% by hand\n", "// Go on\n#2\n"),
        ("<DOC>\n<DATE>May (1)</DATE>\n", '</S>\n<S ID="2">\n'),
    ],
)
def test_comments_and_markup_around_trees(top, between):
    text = top + f"{between}( (S (V Go)\n  (R on)) )\n" * 3
    assert examples(text) == [({"tree": T("(S (V Go) (R on))")}, None)] * 3
    assert [record[:2] for record in piped(text)] == examples(text)


def test_wrappers_under_the_root():
    assert T("(TOP ( ( (S (V Go)) )))") == T("(TOP (S (V Go)))")
    assert T("(TOP ( (S (V Go)) (. !) ))") == T("(TOP (S (V Go)) (. !))")


def test_trees_that_share_a_line_are_each_a_record():
    text = "(A a)(B b) (())  (C\n  c) (D d)\n(E e)\n"
    reader = Reader("feed")
    steps = [(record, json.dumps(reader.position)) for record in reader.records([text.encode()])]
    assert [record.raw for record, _ in steps] == [
        *("(A a)", "(B b)", "(())", "(C\n  c)", "(D d)", "(E e)")
    ]
    assert "line 1, column 13" in str(steps[2][0].error) and steps[4][0].line == 2
    for i, (_, saved) in enumerate(steps, 1):
        position = json.loads(saved)
        rest = Reader("feed", position=position).records([text.encode()[position["offset"] :]])
        assert [later.raw for later in rest] == [later.raw for later, _ in steps[i:]]
    for line in ("y\t(A a) (B b)", "(A (X :)) (B b))", "(A a) and (B b)"):
        assert skipping(line, format="brackets") == ([], [line])


@pytest.mark.parametrize(
    ("text", "cause"),
    [("(TOP ())", "empty tree that a parser"), ("(S (X \\) (N a))", "column 7: .*backslash")],
)
def test_the_advice_names_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        examples(text)


def test_svmlight_labels_are_numbers():
    text = "".join(f"{y} |BT| (A a) |ET|\n" for y in ("+1.00", "1e0", "-1.", "10", "1.5"))
    assert labels(text) == [True, True, False, "10", "1.5"]


def test_kelp_regression():
    text = "price:2.5 |BT:t| (A a) |ET|\nprice:3 |BT:t| (A a) |ET|\n"
    assert labels(text, label=float) == [2.5, 3.0]
    assert labels(text, label=str) == ["price:2.5", "price:3"]
    assert labels("size:1 price:2 |BT:t| (A a) |ET|", label_from="price", label=float) == [2.0]
    write(examples(text, label=float), file := io.StringIO(), format="kelp")
    assert file.getvalue().startswith("target:2.5 ") and labels(file.getvalue()) == ["2.5", "3.0"]


def test_kelp_sequences():
    assert examples("y |BSQ| (a::n)(b c) |ESQ|") == [({"0": ("a::n", "b c")}, "y")]
    pairs = [({"words": (":)", "a b", "\\")}, "y")]
    write(pairs, file := io.StringIO(), format="kelp")
    assert examples(file.getvalue()) == pairs
    with pytest.raises(InputError, match="expected a token in brackets"):
        examples("y |BSQ:s| (a) b |ESQ|")
