import codecs
import inspect
import pickle
from pathlib import Path

import pytest

import online_tk as tk
from online_tk import InputError, Tree
from online_tk.trees import DocumentParser, syntax
from online_tk.trees.sources.builder import MAX_DEPTH
from online_tk.trees.sources.documents import functions_of

NOTE = (
    '<n:note xmlns:n="urn:x" to="Ann Lee" at="9"><!-- no -->'
    "Call <b>m&#101;</b><![CDATA[a<b]]></n:note>"
)


def laughs(levels):
    entities = [f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(levels)]
    return f'<!DOCTYPE a [<!ENTITY e0 "ha">{"".join(entities)}]><a b="&e{levels};">&e{levels};</a>'


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "(note (@at 9) (@to Ann Lee) Call (b me) a b)"),
        ({"values": False}, "(note @at @to Call (b me) a b)"),
        ({"attributes": False, "text": False}, "(note b)"),
    ],
)
def test_the_shape_of_xml(options, expected):
    assert str(Tree.from_xml(NOTE, **options)) == expected


def test_entities_stay_names_and_nothing_is_fetched(tmp_path):
    (tmp_path / "secret").write_text("hidden")
    (tmp_path / "a.dtd").write_text('<!ENTITY outer "hidden"><!ATTLIST a c CDATA "hidden">')
    document = (
        f'<!DOCTYPE a SYSTEM "{(tmp_path / "a.dtd").as_uri()}" [<!ENTITY inner "hidden">'
        f'<!ENTITY file SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
        '<a b="&inner;">&inner; &outer; &file; &nbsp; x&amp;y</a>'
    )
    assert str(Tree.from_xml(document)) == "(a (@b inner) inner outer file nbsp x y)"
    tricky = '<!DOCTYPE a [<!ENTITY e "hidden"><!ENTITY f "<!--">]><a b="&e;"/>'
    assert str(Tree.from_xml(tricky)) == "(a (@b e))"
    assert str(Tree.from_xml(laughs(3))) == "(a (@b e3) e3)"


@pytest.mark.parametrize(
    "data",
    [
        "<a>café</a>".encode("utf-8-sig"),
        "<a>cafe\u0301</a>".encode("utf-16"),
        '\r\n<?xml version="1.0" encoding="ISO-8859-1"?><a>café</a>'.encode("latin-1"),
        '<?xml version="1.0" encoding="GB18030"?><a>café</a>'.encode("gb18030"),
        '<?xml version="1.0" encoding="utf-16"?><a>café</a>'.encode(),
        '<?xml version="1.0" encoding="UTF-16"?><a>café</a>'.encode("utf-16-le"),
        '<?xml version="1.0" encoding="x-mac-roman"?><a>café</a>'.encode("mac-roman"),
        '<?xml version="1.0" encoding="US-ASCII"?><a>café…</a>'.encode("cp1252"),
        '<?xml version="1.0" encoding="cp850"?><a>café</a>'.encode("cp850"),
        '\ufeff<?xml version="1.0" encoding="ISO-8859-1"?><a>café</a>',
    ],
)
def test_xml_says_its_own_encoding(data):
    assert Tree.from_xml(data) == Tree("a", ["café"])


@pytest.mark.parametrize(
    ("page", "body"),
    [
        ("<b>1<p>2</b>3", "(body (b 1) (p (b 2) 3))"),
        ("<table>x<td>y", "(body x (table (tbody (tr (td y)))))"),
        ("<P HIDDEN>a&nbsp;b<script>if (a<b) c()</script>", "(body (p @hidden a b script))"),
        ("<p>हिन्दी, 中文!</p></html><!-- end -->", "(body (p हिन्दी 中 文))"),
        ('<meta charset="koi8-r"><p>Мир'.encode("koi8-r"), "(body (p Мир))"),
        ("<p>café".encode("cp1252"), "(body (p café))"),
        (codecs.BOM_UTF16_BE + "<p>café".encode("utf-16-be"), "(body (p café))"),
        ("", "(body)"),
    ],
)
def test_html_is_mended_as_browsers_do(page, body):
    assert str(Tree.from_html(page).children[1]) == body


@pytest.mark.parametrize(
    ("label", "codec", "word"),
    [
        ("iso-8859-1", "cp1252", "œuvre"),
        ("GB2312", "gb18030", "镕"),
        ("Shift_JIS", "cp932", "髙"),
        ("x-sjis", "cp932", "日"),
        ("ks_c_5601-1987", "cp949", "똠"),
        ("windows-874", "cp874", "ไป"),
        ("utf-16", "utf-8", "café"),
    ],
)
def test_a_label_means_what_the_encoding_standard_says(label, codec, word):
    declaration = f'<?xml version="1.0" encoding="{label}"?>'
    for head in (
        f'<!-- <meta charset="koi8-r"> --><meta charset="{label}">',
        f'<META HTTP-EQUIV="Content-Type" CONTENT="text/html; charset={label}">',
        declaration,
    ):
        assert Tree.from_html(f"{head}<p>{word}".encode(codec)).leaves()[-1] == word
    assert Tree.from_xml(f"{declaration}<p>{word}</p>".encode(codec)).leaves() == [word]


@pytest.mark.parametrize(
    ("page", "body"),
    [
        ("2 µl of rain&shy;water, ｆｉｎｅ or ﬁne", "2 µl of rainwater fine or fine"),
        ("<b>M</b>ix to<i class=x>geth</i><!-- -->er", "(b Mix) together (i (@class x))"),
        ("<a>cat</a>s<a>dogs</a> long<wbr>word", "(a cats) (a dogs) longword wbr"),
        ("<b>Price</b><b>Total</b>5<br>a<p>b</p>c", "(b Price) (b Total) 5 br a (p b) c"),
        ("中<b>文</b>", "中 (b 文)"),
        ("Good👍🏽👍 tea❤️ at 80°C, ¼ off — 5€ 🇳🇴", "Good 👍 👍 tea ❤ at 80 ° C ¼ off 5 € 🇳🇴"),
    ],
)
def test_words_are_those_that_a_reader_sees(page, body):
    assert str(Tree.from_html(page).children[1]) == f"(body {body})"


def test_fields_of_xml_are_not_joined():
    assert str(Tree.from_xml("<r><b>ａ</b><i>b😀</i></r>")) == "(r (b a) (i b 😀))"


def test_xhtml_is_read_as_xml_if_it_is_well_formed():
    page = (
        '<html xmlns="http://www.w3.org/1999/xhtml"><head><title/><script src="a"/>'
        "<style>p {}</style></head><body><div/><p>caf&eacute; <![CDATA[a<b]]></p>%s</body></html>"
    )
    assert str(Tree.from_html(page % "")) == (
        "(html (head title (script (@src a)) style) (body div (p café a b)))"
    )
    assert Tree.from_html(page.replace("<title/><script", "<img") % "<p>z").leaves()[-1] == "z"


def test_formatting_that_is_unclosed_in_a_cell_ends_with_it():
    rows = "".join(f'<tr><td><font color="#{i:06}">a</td><td>b</td></tr>' for i in range(3000))
    assert Tree.from_html(f"<table>{rows}</table>").leaves().count("a") == 3000


def test_a_long_page_that_never_closes_its_tags_is_no_bomb():
    page = "<ul>" + "<li><a href=x><font size=2>w</li>" * 2 + "</ul><table>"
    tree = Tree.from_html(page + "<tr><td><font size=2><span>w" * 9000, attributes=False)
    assert tree.leaves().count("w") == 9002


def test_the_shape_of_json():
    value = {"b": [{"c": 1.0}, [], "x y"], "a": {"": True, "d": None, "e": "", "f": {}}}
    rest = "(d null) (e string) (f object))"
    assert str(Tree.from_json(value)) == (
        f'(object (a ("" true) {rest} (b (object (c 1)) array (string x y)))'
    )
    assert str(Tree.from_json(value, values=False)) == (
        f'(object (a ("" boolean) {rest} (b (object (c number)) array string))'
    )


SOURCE = 'def f(x):\n    "Twice it."\n    return x * 2\n'


def test_the_shape_of_python():
    whole = "(FunctionDef f (arguments (arg x)) (Docstring Twice it) (Return {}))"
    assert str(Tree.from_python(SOURCE).children[0]) == whole.format(
        "(BinOp (Name x) Mult (Constant 2))"
    )
    assert str(Tree.from_python(SOURCE, identifiers=False, values=False, text=False)) == (
        "(Module (FunctionDef (arguments arg) (Return (BinOp Name Mult (Constant int)))))"
    )


def test_a_method_is_the_same_tree_alone_and_in_its_file():
    parser = DocumentParser("python", functions=True)
    found = {f.name: f.tree for f in functions_of(parser, inspect.getsource(inspect))}
    alone = parser.transform_one(inspect.getsource(inspect.Signature.bind_partial))
    assert alone == {"tree": found["bind_partial"]}
    with pytest.raises(InputError, match="one function, found 2"):
        parser.transform_one(SOURCE * 2)


PROGRAMS = {
    "bash": "# note\nfirst() { echo 42; }\nsecond() { ls; }",
    "c": "// note\nint *first(void) { return 42; }\nvoid second() {}",
    "c_sharp": "class A { // note\nint first() { return 42; }\nvoid second() {} }",
    "cpp": "// note\nint first() { return 42; }\nclass A { void second() {} };",
    "go": "package p // note\nfunc first() int { return 42 }\nfunc (a A) second() {}",
    "java": "class A { // note\nint first() { return 42; }\nvoid second() {} }",
    "javascript": "// note\nfunction first() { return 42 }\nconst second = () => {}",
    "php": "<?php // note\nfunction first() { return 42; }\nclass A { function second() {} }",
    "ruby": "# note\ndef first; 42; end\ndef self.second; end",
    "rust": "// note\nfn first() -> i32 { 42 }\nimpl A { fn second() {} }",
    "tsx": "// note\nfunction first() { return <a>{42}</a> }\nclass A { second() {} }",
    "typescript": "// note\nfunction first(): number { return 42 }\nclass A { second() {} }",
}


@pytest.mark.parametrize("language", PROGRAMS)
def test_each_grammar_gives_functions_and_obeys_the_options(language):
    pytest.importorskip("tree_sitter_" + language.replace("tsx", "typescript"))
    source = PROGRAMS[language]
    found = functions_of(DocumentParser("code", language=language), source.replace("\n", "\r"))
    assert [(f.name, f.line) for f in found] == [("first", 2), ("second", 3)]
    words = {"identifiers": "first", "values": "42", "text": "note"}
    for option, word in words.items():
        leaves = set(Tree.from_code(source, language, **{option: False}).leaves())
        assert leaves & set(words.values()) == set(words.values()) - {word}


@pytest.mark.parametrize(
    ("language", "around", "method"),
    [
        ("c_sharp", "class A { %s }", "public int Size() { return 1; }"),
        ("java", "class A { %s }", "public A(int n) { size = n; }"),
        ("javascript", "class A { %s }", "size(n)\n{ return n.map(x => x) }"),
        ("typescript", "class A { %s }", "private async size(n: number): Promise<void> { }"),
        ("php", "<?php class A { %s }", "public function size() { return 1; }"),
        ("php", "<?php %s", "function size() { return 1; }"),
    ],
)
def test_a_lone_method_is_the_tree_that_it_is_in_its_file(language, around, method):
    pytest.importorskip("tree_sitter_" + language)
    parser = DocumentParser("code", language=language, functions=True)
    assert parser.transform_one(method) == parser.transform_one(around % method)


def test_statements_are_not_taken_for_methods():
    pytest.importorskip("tree_sitter_javascript")
    assert Tree.from_code("if (a) { b() }", "javascript").children[0].label == "if_statement"


def test_a_header_is_cpp_only_if_it_has_what_c_lacks():
    pytest.importorskip("tree_sitter_cpp")
    cpp = "namespace zoo {\nclass Pen {\n public:\n  int size() const { return 1; }\n};\n}"
    assert Tree.from_code(cpp, "c") == Tree.from_code(cpp, "cpp")
    c = "/* a class */ struct pen { int class; int new; };\nAPI(int) size(struct pen *this) PURE;"
    c += "\n#ifdef __cplusplus\nclass Guard {};\n#endif\n"
    old = DocumentParser("code", language="c", edition=1).transform_one(c)["tree"]
    assert Tree.from_code(c, "c") == old != Tree.from_code(c, "cpp")


@pytest.mark.parametrize(
    ("language", "piece"), [("javascript", "/* "), ("javascript", "/["), ("c", "/* ")]
)
def test_code_that_would_be_read_again_and_again_is_refused(language, piece):
    pytest.importorskip("tree_sitter_" + language)
    with pytest.raises(InputError, match="never closed"):
        Tree.from_code(piece * 100_000, language)
    assert "after" in Tree.from_code(f"/*{' word' * 9000} after */ {piece}", language).leaves()


def test_a_missing_grammar_is_named():
    pytest.importorskip("tree_sitter")
    with pytest.raises(ImportError, match="pip install tree-sitter-no-such"):
        Tree.from_code("x", "no-such")
    with pytest.raises(InputError, match="language must be"):
        Tree.from_code("x", "c.os")


def repeated(piece):
    return "".join(piece.replace("#", str(i)) for i in range(5000))


BAD = {
    "tags": ("xml", "\n<a>\n<b></a>", "line 3, column 6: .*mismatched tag"),
    "bytes": ("xml", b"<a>\n\xe9</a>", "line 2, column 1: byte 0xE9 .*encoding"),
    "codec": ("xml", b'<?xml version="1.0" encoding="hex"?><a/>', "no text encoding"),
    "laughs": ("xml", laughs(9), "entity bomb"),
    "deep xml": ("xml", "<a>" * 10**6, "2,000 deep"),
    "deep html": ("html", "<div>" * 10**6, "2,000 deep"),
    "deep templates": ("html", "<template>" * 10**5, "2,000 deep"),
    "deep drawing": ("html", "<svg>" + "<td>" * 10**5, "2,000 deep"),
    "hidden ends": ("html", "<div><title></div></title>" * 10**5, "2,000 deep"),
    "names": ("html", "".join(f"<t{i}></t{i}>" for i in range(20_000)), "kinds of tag"),
    "bodies": ("html", "".join(f"<body a{i}>" for i in range(20_000)), "5,000 attributes"),
    "defaults": ("xml", "<!DOCTYPE a [" + "<!ATTLIST a b CDATA 'c'>" * 1001 + "]><a/>", "DTD"),
    "deep lists": ("html", "<dd><li>" * 10**5, "2,000 deep"),
    "copies": ("html", "<p>" + "".join(f"<b id={i}>" for i in range(500)) + "<p>x" * 10**5, "<b>"),
    "misplaced": ("html", "<table>" + repeated("<b id=#><td></b></td>"), "<b>"),
    "out of scope": ("html", repeated("<p><b id=#><object></b></object></p>x"), "<b>"),
    "attributes": ("html", "<a " + " ".join(f"a{i}" for i in range(10**5)), "5,000 attributes"),
    "comma": ("json", '{"a":\n[1 2]}', "line 2, column 4: this is not JSON"),
    "lines": ("json", "{}\n{}", "jsonl"),
    "deep json": ("json", "[" * 10**6, "too deeply"),
    "digits": ("json", "9" * 10**5, "digits"),
    "a set": ("json", [{1}], "not a JSON value"),
    "syntax": ("python", "x = 1\nprint 2", "line 2, column 1: this is not Python"),
    "deep python": ("python", "x" + "+x" * 10**5, "too deeply|2,000 deep"),
    "marks": ("python", "a" + "\u0301\u0316" * 40_000, "1,000 marks in a row"),
    "nul": ("python", "x\0", "null bytes"),
    "number": ("xml", 42, "as text or bytes"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_document_is_refused_with_its_cause(case):
    kind, source, message = BAD[case]
    with pytest.raises(InputError, match=message) as raised:
        DocumentParser(kind).transform_one(source)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_the_limits_are_exact(monkeypatch):
    assert len(Tree.from_xml("<a>" * MAX_DEPTH + "</a>" * MAX_DEPTH)) == MAX_DEPTH
    cycle = []
    cycle.append(cycle)
    with pytest.raises(InputError, match="deep"):
        Tree.from_json(cycle)
    monkeypatch.setattr(syntax, "MAX_TREE", 10)
    assert len(Tree.from_xml("<a>" + "w " * 9 + "</a>")) == 10
    with pytest.raises(InputError, match="nodes"):
        Tree.from_xml("<a>" + "w " * 10 + "</a>")
    with pytest.raises(InputError, match="nodes"):
        Tree.from_json([1] * 10)
    with pytest.raises(InputError, match="tokens"):
        Tree.from_python("1," * 6)


def test_the_parser_finds_its_field_and_passes_trees_on():
    tree = Tree.from_xml("<a/>")
    for x in ("<a/>", {"xml": "<a/>"}, {"text": "<a/>"}, tree, {"tree": tree}):
        assert DocumentParser("xml").transform_one(x) == {"tree": tree}
    event = DocumentParser("json").transform_one({"id": "7", "a": {"b": 1}})
    assert event == {"id": "7", "tree": Tree.parse("(object (a (b 1)))")}
    with pytest.raises(InputError, match=r"in the field 'body', found \['page'\]"):
        DocumentParser("html", on="body").transform_one({"page": "<p>"})


def test_a_saved_model_remembers_how_its_trees_were_made(tmp_path):
    model = tk.OnlineSVM(prepare=DocumentParser("html", text=False))
    model.learn_one("<ul><li>red", "list")
    model.learn_one("<table><td>blue", "table")
    tk.save(model, tmp_path / "model")
    loaded = tk.load(tmp_path / "model")
    assert loaded.predict_one("<ul><li>blue") == "list"
    assert loaded.decision_one("<ul><li>blue") == loaded.decision_one("<ul><li>red")


def test_a_model_from_format_2_makes_the_trees_that_it_learned_from():
    model = tk.load(Path(__file__).with_name("pages-format-2.otk"))
    page = "<p>un<i>til</i> rain&shy;water ｆｉｎｅ😀"
    tree = "(html head (body (p un (i til) rain water ｆｉｎｅ😀)))"
    assert str(model.prepare.transform_one(page)["tree"]) == tree
    assert model.decision_one(page) == pytest.approx(
        {"a": 0.693630809581004, "b": -0.7381739000927177}
    )


def test_pruning_comes_before_a_kernels_limit():
    page = Tree.from_html("<ul>" + "<li>one two three" * 6000)
    assert pickle.loads(pickle.dumps(page)) == page
    with pytest.raises(InputError, match=r"20,000 nodes.*Clean\(max_nodes=2000\)"):
        tk.OnlineSVM().learn_one(page, "long")
    model = tk.OnlineSVM(prepare=tk.trees.Clean(max_nodes=200))
    model.learn_one(page, "long")
    model.learn_one(Tree.from_html("<p>short"), "short")
    assert model.predict_one(page) == "long"


def test_a_learner_takes_nltk_trees():
    nltk = pytest.importorskip("nltk")
    texts = ["(S (N cats) (V purr))", "(NP (D a) (N dog))"]
    for kernel in (tk.kernels.PTK(), tk.kernels.Sequence()):
        plain = tk.OnlineSVM(kernel)
        model = tk.OnlineSVM(kernel)
        for text in texts:
            plain.learn_one(Tree.parse(text), text[1])
            model.learn_one(nltk.Tree.fromstring(text), text[1])
        tree = nltk.Tree.fromstring(texts[0])
        assert model.decision_one({"parse": tree}) == plain.decision_one(Tree.parse(texts[0]))
    assert str(tk.trees.clean(tree, blank_inner=True)) == "(X (X cats) (X purr))"
