import gzip
import io
import json
import os
from email.message import EmailMessage
from pathlib import Path

import pytest

import online_tk as tk
from online_tk.io.formats.base import Options
from online_tk.io.records import parse_entry
from online_tk.trees import DocumentParser


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def found(source, **options):
    return [(Path(x["id"]).as_posix(), y) for x, y in tk.read(source, **options)]


def trees(source, **options):
    return [(str(x["tree"]), y) for x, y in tk.read(source, **options)]


PAGES = {
    "pages/news/2020/a.html": "<p>old",
    "pages/news/b.HTM": "<p>new",
    "pages/shop/c.html.gz": gzip.compress(b"<table>"),
}
CLUTTER = {
    "pages/.git/x.html": "",
    "pages/news/._b.HTM": b"\0",
    "pages/news/logo.png": b"\x89PNG",
    "pages/news/2020/a_files/ad.html": "",
}


@pytest.mark.parametrize(
    "source", ["pages", "pages/", Path("pages"), "pages/*", ["pages/news", "pages/shop"]]
)
@pytest.mark.parametrize("format", [None, "html"])
def test_a_folder_gives_an_example_for_each_file(source, format):
    put(PAGES | CLUTTER)
    assert sorted(found(source, format=format, label_from="@folder")) == [
        (name, name.split("/")[1]) for name in PAGES
    ]


def test_the_class_of_a_pattern():
    put(PAGES)
    assert found("pages/**/a.html", label_from="@folder") == [("pages/news/2020/a.html", "news")]
    assert found("pages/*/*/*.html", label_from="@folder") == [("pages/news/2020/a.html", "2020")]
    with pytest.raises(FileNotFoundError):
        tk.read("pages/*.xml")
    put({"pages/[a].xml": "<a/>"})
    assert found("pages/[a].xml") == [("pages/[a].xml", None)]


def test_order_by_class_is_undone():
    put({f"all/{kind}/{i}.xml": "<a/>" for kind in "ab" for i in range(10)})
    mixed = found("all", label_from="@folder")
    assert sorted(mixed) == found("all", label_from="@folder", shuffle=False) != mixed
    put({f"bank/{kind}/1.mrg": "(S a)\n" * 10 for kind in "ab"})
    mixed = trees("bank", label_from="@folder")
    assert sorted(mixed) == trees("bank", label_from="@folder", shuffle=False) != mixed


def test_the_ending_chooses_and_what_is_left_out_is_said(caplog):
    put({"d/a.xml": "<a/>", "d/b.json": '{"a": 1}', "d/c.py": "pass", "d/notes.txt": "hello"})
    assert [tree for tree, _ in trees("d")] == ["(a)", "(object (a 1))", "(Module Pass)"]
    assert "notes.txt" in caplog.text and "several kinds" in caplog.text
    assert trees("d", format="xml") == trees("d/a.xml") == [("(a)", None)]
    assert trees(io.StringIO("<a/>"), format="xml") == [("(a)", None)]
    put({"odd/a.config": "<a/>"})
    assert trees("odd", format="xml") == [("(a)", None)]
    with pytest.raises(tk.InputError, match="give the format"):
        tk.read("odd")


def test_folders_of_texts_and_of_treebanks():
    put({"mail/spam/1.txt": "Buy\nnow\n", "bank/wsj/1.mrg": "(S a)\n(S b)\n"})
    ((x, y),) = tk.read("mail", label_from="@folder")
    assert (x["text"], y) == ("Buy\nnow", "spam")
    assert trees("bank", label_from="@folder") == [("(S a)", "wsj"), ("(S b)", "wsj")]


def test_a_link_back_up_is_followed_once():
    put({"d/a/x.xml": "<a/>"})
    os.symlink("..", "d/a/up")
    assert found("d") == [("d/a/x.xml", None)]


def test_a_bad_file_is_one_bad_record():
    put({"d/a.xml": "<a>\n</b>", "d/b.xml": "<b/>", "d/c.xml.gz": gzip.compress(b"<c/>")[:-4]})
    errors = []
    assert trees("d", on_error=lambda raw, error: errors.append(str(error))) == [("(b)", None)]
    assert errors == [
        f"{Path('d/a.xml')}, line 2, column 3: this is not well-formed XML: mismatched tag",
        f"{Path('d/c.xml.gz')}: the compressed data is cut short",
    ]


def test_an_example_for_each_function():
    put({"src/a.py": "def f(): pass\nclass A:\n  def g(self): pass\n", "src/b.json": "{}"})
    assert found("src", documents=DocumentParser(functions=True), label_from="@folder") == [
        ("src/a.py:1:f", "src"),
        ("src/a.py:3:g", "src"),
    ]


def test_json_lines_with_the_ending_json_are_still_records():
    put({"a.json": '{"label": "x", "text": "hi"}\n' * 2, "b.json": '{\n"kind": "x", "n": 1}'})
    assert list(tk.read("a.json")) == [({"text": "hi"}, "x")] * 2
    assert trees("b.json", label_from="kind") == [("(object (n 1))", "x")]


def test_a_record_carries_a_document_or_is_one():
    event = {"id": 7, "label": "x", "text": {"to": ["(a b)"]}}
    put({"events.jsonl": json.dumps(event), "pages.csv": "label,body\nx,<p>Hi\n"})
    expected = [({"id": "7", "tree": tk.Tree.from_json({"text": event["text"]})}, "x")]
    assert list(tk.read("events.jsonl", documents="json")) == expected
    assert list(tk.read("events.jsonl", format="json")) == expected
    parser = DocumentParser("html", on="body")
    page = {"tree": tk.Tree.from_html("<p>Hi")}
    assert list(tk.read("pages.csv", documents=parser)) == [(page, "x")]
    assert parse_entry({b"body": b"<p>Hi"}, options=Options(documents=parser)).x == page


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "(3 (2 It) (4 works))"),
        ("a.jsonl", '{"tree": "(3 (2 It) (4 works))"}'),
        ("a.csv", "id,tree\n1,(3 (2 It) (4 works))"),
    ],
)
def test_the_root_is_the_label_and_leaves_the_tree(name, text):
    put({name: text})
    assert trees(name, label_from="@root", label=int) == [("(ROOT (2 It) (4 works))", 3)]


def test_each_note_is_one_example():
    put({"d/a/1.md": b"# Beans\r\n\r\nSow them.\r\n", "d/a/2.txt": "Dig\nnow", "d/a/~$1.md": "x"})
    assert [x["text"] for x, _ in tk.read("d")] == ["# Beans\n\nSow them.", "Dig\nnow"]
    assert found("d/a/1.md") == [("d/a/1.md", None)]


def mail(body, **content):
    message = EmailMessage()
    message["Subject"] = "Café " * 20 + "lamp"
    message["X-Desk"] = "fix"
    message.set_content(body, **content)
    message.add_attachment("Not this", filename="a.txt")
    return message.as_bytes()


@pytest.mark.parametrize(
    "data",
    [
        mail("It is naïve, sadly."),
        mail("It is naïve, sadly.", charset="latin-1", cte="base64").replace(b"\n", b"\r\n"),
        mail("<style>p {}</style><p>It is na&iuml;<b>ve</b>,<br>sadly.", subtype="html"),
    ],
)
def test_a_mail_gives_its_subject_and_body(data):
    put({"d/fix/1.eml": data})
    body = "It is naïve, sadly."
    x = {"id": str(Path("d/fix/1.eml")), "subject": "Café " * 20 + "lamp", "body": body}
    assert list(tk.read("d", label_from="@folder")) == [(x, "fix")]
    assert list(tk.read("d", label_from="x-desk")) == [(x, "fix")]
    assert next(tk.read("d", text_from="body"))[0]["text"] == body


def test_a_bad_mail_names_its_cause():
    put({"a.eml": b"Subject: Hi\n\nna\xefve", "b.eml": "Just words"})
    for name, cause in [("a.eml", "encoding option"), ("b.eml", "no headers")]:
        with pytest.raises(tk.InputError, match=cause):
            list(tk.read(name))
    assert next(tk.read("a.eml", encoding="latin-1"))[0]["body"] == "naïve"
