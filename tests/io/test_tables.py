import csv
import io
import random

import pytest

from online_tk import InputError, Tree, read
from tests.io.samples import examples, piped, skipping

TEXTS = [("a", "Who is it, then; you?"), ("b", 'He said "no" twice'), ("a", "Two\nlines here")]
TREES = [("a", "(S (, ,) (: ;))"), ("b", "(S (N cat))")]


def table(rows, delimiter=",", **options):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, **options).writerows(rows)
    return out.getvalue()


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("top", ["none", "header", "capitals", "title", "dated title", "hint"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("field", ["text", "tree"])
def test_layouts(delimiter, top, quoting, order, field):
    rows, header = (TEXTS if field == "text" else TREES), ("label", field)
    above = {
        "none": [],
        "header": [header],
        "capitals": [(" LABEL", field.title())],
        "title": [("Export of May",), ("", ""), header],
        "dated title": [("Made on", "1 May"), header],
        "hint": [("sep=x",), header],
    }[top]
    text = table([row[::order] for row in above + rows], delimiter, quoting=quoting)
    convert = str if field == "text" else Tree.parse
    assert examples(text) == [({field: convert(value)}, y) for y, value in rows]


@pytest.mark.parametrize(
    "text", ["kettle\trepairs\nlamp\tdelivery\n", "a\t3\tsome text\nb\t4\tmore text\n"]
)
def test_ambiguity_is_named(text):
    with pytest.raises(InputError, match=r"line 1.*is a header.*columns option"):
        examples(text)


def test_naming_columns():
    expected = [({"text": "b c"}, "a")]
    assert examples("Kind,words\na,b c\n", label_from="kind", text_from="Words") == expected
    assert examples("a\t3\tb c\n", columns=["label", "", "text"]) == expected
    assert examples(",sentence,class\n0,b c,a\n") == expected
    assert examples("text\nb c\n") == [({"text": "b c"}, None)]
    with pytest.raises(InputError, match="no column is called 'kind'"):
        examples("label,text\na,b c\n", label_from="kind")
    with pytest.raises(InputError, match="same name"):
        examples("label,text,Text\na,b,c\n")


def test_other_columns_pass_through():
    text = (
        'id,label,text,n,r,code,flag,gap,na,v,t\n07,1,42,3,-.5,007,TRUE,,NaN,"{""a"": 1}",(A a)\n'
    )
    x = {"id": "07", "text": "42", "n": 3, "r": -0.5, "code": "007", "flag": True, "gap": None}
    assert examples(text) == [(x | {"na": None, "v": {"a": 1}, "t": Tree("A", ["a"])}, "1")]


@pytest.mark.parametrize(
    ("delimiter", "cells", "values"),
    [
        (",", ["1,200", "1,200.5", "1.200", "−2", "1,5"], [1200, 1200.5, 1.2, -2, "1,5"]),
        (";", ["1,5", "1,200", "1.200", "1.200,5", "1\xa0200"], [1.5, 1.2, 1200, 1200.5, 1200]),
        ("\t", ["1.200", "1,200,000", "(2.5)"], [1.2, 1_200_000, "(2.5)"]),
    ],
)
def test_numbers_as_spreadsheets_show_them(delimiter, cells, values):
    text = table([("label", "n"), *(("a", cell) for cell in cells)], delimiter)
    assert [x["n"] for x, _ in examples(text)] == values


def test_an_ambiguous_number_is_named():
    with pytest.raises(InputError, match="line 2, column 3: 1,200 may be"):
        examples("label;n\na;1,200\n")


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("ending", ["\r\n", "\n"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_what_csv_writer_wrote_reads_back(delimiter, ending, quoting):
    rng = random.Random(0)
    pieces = [*',;\t"" \n\\#|=é', "\r\n", "\n\n", "x\ry", '""', ' "', "label", "w", "it's", "# "]

    def cell():
        return "".join(rng.choices(pieces, k=rng.randint(1, 5)))

    for _ in range(60):
        names = rng.sample(["label", "text", "note"], 3)
        rows = [{"label": rng.choice("ab"), "text": cell(), "note": cell()} for _ in range(4)]
        rows = [row for row in rows if row["note"].strip(" ")]  # That is a missing value.
        lines = [names, *([row[name] for name in names] for row in rows)]
        text = table(lines, delimiter, lineterminator=ending, quoting=quoting)
        assert [x | {"label": y} for x, y in examples(text)] == rows
        assert [r.x | {"label": r.y} for r in piped(text)] == rows


def test_no_header_is_found_inside_a_cell():
    cell = "Paste:\nid\tlabel\ttext\n1\ta\tb"
    assert examples(table([("label", "text"), ("a", cell)])) == [({"text": cell}, "a")]


def test_a_cell_may_be_larger_than_the_csv_module_allows_at_first():
    assert examples(table([("label", "text"), ("a", "b," * 99_000)]))[0][0]["text"] == "b," * 99_000


def test_spaces_around_cells_go_where_the_header_has_them_too():
    expected = [({"text": "b c", "n": 1}, "a"), ({"text": "d, e", "n": 2}, "a")]
    assert examples('label, text, n\na, b c , 1\na, "d, e" , 2\n') == expected
    assert examples('label,text,n\na ,b c, 1\na, "d, e" ,2 \n') == expected


def test_quotes_that_might_be_text_are_obeyed_with_a_warning(caplog):
    assert examples('label\ttext\na\t"up\nb\tdown"\n') == [({"text": "up\nb\tdown"}, "a")]
    assert "line 2: a quoted cell runs over lines" in caplog.text


def test_a_row_may_leave_out_what_only_passes_through(caplog):
    good, bad = skipping("text,label,n,m\nup,a,1\ndown\nleft,b\n")
    assert [(x["n"], x["m"], y) for x, y in good] == [(1, None, "a"), (None, None, "b")]
    assert bad == ["down"] and caplog.text.count("fewer cells") == 1


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_header_may_hold_line_breaks(delimiter):
    text = table([("seen\nby\r\nwhom", "text", "label"), ("me", "b c", "a")], delimiter)
    expected = [({"seen by whom": "me", "text": "b c"}, "a")]
    assert examples(text) == expected
    text = table([("label", "text", "seen\nby\nwhom"), ("a", "b c", "me")], delimiter)
    assert examples(text) == [record[:2] for record in piped(text)] == expected


def test_tsv_without_quoting():
    texts = ['"Never closed', '"Quoted" and more', 'In "the" middle', '"Open again', 'Closed"']
    text = "label\ttext\n" + "".join(f"a\t{text}\n" for text in texts)
    assert [x["text"] for x, _ in examples(text)] == texts


@pytest.mark.parametrize("row", ['b,"never closed', "b,one, too many", "b", 'b,"one" more'])
@pytest.mark.parametrize("after", ["c,plain", 'c,"in, quotes"'])
def test_a_bad_row_costs_only_itself(row, after):
    good, bad = skipping(f"label,text\na,fine\n{row}\n{after}\nd,last\n")
    assert ([y for _, y in good], bad) == (["a", "c", "d"], [row])


def test_a_header_after_a_title_is_found_on_a_pipe_too():
    assert piped("Export of May\nlabel,text\na,b c\n")[-1][:2] == ({"text": "b c"}, "a")


def test_one_named_column_marks_a_header_with_spaces(tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("Ticket,Customer message\n7,Where is my parcel?\n")
    ((x, y),) = read(path, text_from="Customer message")
    assert (x, y) == ({"ticket": 7, "text": "Where is my parcel?"}, None)
    with pytest.raises(InputError, match=r"'Body'; there are 'ticket', 'customer message'"):
        list(read(path, text_from="Body"))


def test_a_lone_column_may_have_any_name_for_text(tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("Sentence\nWhere is my parcel?\n")
    assert list(read(path)) == [({"text": "Where is my parcel?"}, None)]
