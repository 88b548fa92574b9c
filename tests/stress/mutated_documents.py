"""Trials for the readers of documents. Any exception is a fault."""

import importlib.util
import io

import online_tk as tk
from tests.stress.mutated_text import garbled

SEEDS = [
    (
        "xml",
        '<?xml version="1.0" encoding="latin-1"?>\n<n:a xmlns:n="u" b="c">é<![CDATA[<]]></n:a>',
    ),
    ("xml", '<!DOCTYPE a [<!ENTITY e "x"><!ATTLIST a b CDATA "&e;">]><a c="&e;">&e;&#233;<b/></a>'),
    ("html", '<meta charset="koi8-r"><title>a</title><p class="b c"><b>1<p>2</b><table>x<td>&amp'),
    ("html", "<svg><a xlink:href=x></svg><template><li></template><!-- c --><script>a<b</script>"),
    ("json", '{"label": ["a"], "b": [1, 2.5e3, null, true, {"": "c \\u00e9\\ud83d"}], "d": {}}'),
    (
        "python",
        '# coding: latin-1\nclass A:\n  async def f(s, *a):\n    "d"\n    return f"{a!r}", 1j\n',
    ),
    ("python", "  def f(x=b'a'):\n    match x:\n      case {1: [y, *_]}: global z\n"),
]
if importlib.util.find_spec("tree_sitter"):
    SEEDS += [
        ("c", "#if A\nint *f(void) { /* b */ return g(\"c\\n\", 1) ? 'd' : 0; }\n#endif\n"),
        ("javascript", "const f = (a) => `b${a}`; class C { g() { return /d/.e } } // h\n"),
    ]
KINDS = list(dict.fromkeys(kind for kind, _ in SEEDS))


def check_document(data, kind, choice):
    """Say whether it is accepted. The bits of `choice` pick the options."""
    is_code = kind not in ("xml", "html", "json")
    parser = tk.trees.DocumentParser(
        "code" if is_code and kind != "python" else kind,
        language=kind if is_code and kind != "python" else None,
        functions=is_code and bool(choice & 1),
        values=bool(choice & 2),
    )
    options = {
        "encoding": "utf-8" if choice & 4 else None,
        "label_from": "label" if kind == "json" and choice & 1 else None,
    }
    try:
        found = list(tk.read(io.BytesIO(data), format=parser.format, documents=parser, **options))
    except tk.InputError as error:
        assert str(error).startswith("the stream"), "the message does not name the file"
        return False
    for x, _ in found:
        assert tk.Tree.parse(str(x["tree"]).encode().decode()) == x["tree"]
    return True


def documents(rng, path):
    kind, text = rng.choice(SEEDS)
    return check_document(garbled(text, rng), kind, rng.getrandbits(3))


def guided(data, path):
    """The first byte picks the kind, and the length picks the options."""
    if data:
        check_document(data[1:], KINDS[data[0] % len(KINDS)], len(data))


GUIDED_SEEDS = [bytes([KINDS.index(kind)]) + text.encode() for kind, text in SEEDS]
