"""`DocumentParser`: XML, HTML, JSON and source code as trees, as a River transformer."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, NamedTuple

from river import base

from online_tk.trees.sources import code, html, json, python, xml
from online_tk.trees.sources.builder import EDITION, Builder, DocumentError, Nodes
from online_tk.trees.tree import Tree, unchecked_tree
from online_tk.trees.views import check_options, is_built
from online_tk.utils.errors import InputError, brief, check_choice, check_count

KINDS = ("xml", "html", "json", "python", "code")
ENDINGS = {
    **dict.fromkeys([".xml", ".xsd", ".xsl", ".xslt", ".svg", ".rss", ".atom", ".rdf"], "xml"),
    **dict.fromkeys([".html", ".htm", ".xhtml"], "html"),
    **dict.fromkeys([".json", ".geojson"], "json"),
    **dict.fromkeys([".py", ".pyi", ".pyw"], "python"),
    **dict.fromkeys(code.LANGUAGES, "code"),
}


class Function(NamedTuple):
    name: str
    line: int
    tree: Tree


@dataclass(eq=False, repr=False)
class DocumentParser(base.Transformer):
    """Replace the document in an example with its tree, in the field `tree`.

    As a learner's `prepare` it is saved with the model, which then takes documents as they are.
    `x` is a document, or a dict that holds one; other fields pass through. An example that has its
    tree already is left as it is.

    Parameters
    ----------
    format
        `"xml"`, `"html"`, `"json"`, `"python"`, or `"code"` for a language that tree-sitter reads.
        With None, `tk.read` goes by each file's ending.
    on
        The field that holds the document. By default it is the one named after the format, or
        `document`, or `text`; but for JSON it is the whole example, apart from its `id`.
    attributes
        Keep the attributes of XML and HTML.
    text
        Keep the words between tags, and those of comments and docstrings in code.
    values
        Keep the values of attributes, of JSON and of literals in code.
    identifiers
        Keep the names in code.
    language
        For `"code"`, a name such as `"java"`. With None, `tk.read` goes by each file's ending.
    functions
        Have `tk.read` give an example for each function of a source file. A model that has learned
        so takes the source of one function.
    edition
        Which release's trees to make. A saved model keeps its own, and so its scores.

    Examples
    --------
    >>> parser = DocumentParser("html", on="body", text=False)
    >>> parser.transform_one({"id": "7", "body": "<ul><li>One<li>Two</ul>"})
    {'id': '7', 'tree': Tree.parse('(html head (body (ul li li)))')}
    """

    format: str | None = None
    _: KW_ONLY
    on: Hashable = None
    attributes: bool = True
    text: bool = True
    values: bool = True
    identifiers: bool = True
    language: str | None = None
    functions: bool = False
    edition: int = EDITION

    def __post_init__(self) -> None:
        if self.format is not None:
            check_choice("a document's format", self.format, KINDS)
        check_options(self)
        check_count("edition", self.edition, at_most=EDITION)
        if self.language is not None:
            code.check_language(self.language)
            if self.format not in ("code", None):
                raise InputError(f"a language is for the format code, not for {self.format}")
        if self.functions and self.format in ("xml", "html", "json"):
            raise InputError(f"source code has functions, and {self.format} has none")

    def transform_one(self, x: Any) -> dict[Any, Any]:
        if isinstance(x, Tree):
            return {"tree": x}
        if not isinstance(x, Mapping):
            return {"tree": tree_of(self, x)}
        x = dict(x)
        if x.get("tree") is not None and is_built(x["tree"]):
            return x
        if self.on is None and self.format == "json":
            kept = {"id": x.pop("id")} if "id" in x else {}
            return kept | {"tree": tree_of(self, x)}
        usual = [self.on] if self.on is not None else [self.format, "document", "text"]
        name = next((name for name in usual if x.get(name) is not None), None)
        if name is None:
            wanted = " or ".join(brief(name) for name in usual if name is not None)
            raise InputError(f"expected a document in the field {wanted}, found {brief(list(x))}")
        try:
            x["tree"] = tree_of(self, x.pop(name))
        except InputError as error:
            raise InputError(f"field {brief(name)}, {error}") from None
        return x


def for_ending(parser: DocumentParser, ending: str) -> DocumentParser:
    """The parser, with what it leaves open settled by a file's ending."""
    kind = parser.format or ("code" if parser.language else ENDINGS.get(ending))
    if kind == "code" and parser.language is None and ENDINGS.get(ending) == "python":
        kind = "python"
    language = parser.language or (code.LANGUAGES.get(ending) if kind == "code" else None)
    return changed(parser, format=kind, language=language)


def changed(parser: DocumentParser, **changes: Any) -> DocumentParser:
    """As `clone`, which is too slow to call for each file."""
    return replace(parser, **changes)


def tree_of(parser: DocumentParser, source: Any) -> Tree:
    """The tree of one document. For JSON, text is parsed and any other value is taken as it is."""
    if isinstance(source, os.PathLike):
        raise InputError(f"expected a document, found the path {brief(source)}: tk.read reads it")
    if parser.format in ("xml", "html"):
        return _built((xml if parser.format == "xml" else html).parse, source, parser)
    if parser.format == "json":
        value = json.load(source) if isinstance(source, (str, bytes)) else source
        return _built(json.convert, value, parser)
    reader, root = _loaded(parser, source)
    found = list(reader.functions(root)) if parser.functions else []
    if parser.functions and len(found) != 1:
        raise InputError(f"expected the source of one function, found {len(found)}")
    return _built(reader.convert, found[0] if found else root, parser)


def functions_of(parser: DocumentParser, source: str | bytes) -> Iterator[Function]:
    """The functions and methods of a source file."""
    reader, root = _loaded(parser, source)
    for node in reader.functions(root):
        name, line = reader.place_of(node)
        try:
            yield Function(name, line, _built(reader.convert, node, parser))
        except InputError as error:
            raise DocumentError(str(error), line, 1) from None


def _loaded(parser: DocumentParser, source: Any) -> tuple[Any, Any]:
    """The module that reads the parser's language, and the root that it finds in the source."""
    if parser.format == "python":
        return python, python.load(source)
    if parser.language is not None:
        return code, code.load(source, parser.language, parser.edition)
    if parser.format == "code":
        raise InputError("the language of this code is not known: give the language option")
    raise InputError(f"the kind of document is not known: give a format, of {', '.join(KINDS)}")


def _built(convert: Callable[..., Nodes], source: Any, parser: DocumentParser) -> Tree:
    options = {option.name: getattr(parser, option.name) for option in fields(Builder)}
    return unchecked_tree(*convert(source, **options))
