"""The immutable tree."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, TypeVar

from online_tk.trees import syntax
from online_tk.trees.sources import code, html, json, python, xml
from online_tk.trees.syntax import FlatTree
from online_tk.trees.syntax import preorder as preorder
from online_tk.trees.syntax import subtree_sizes as subtree_sizes
from online_tk.utils.errors import InputError, brief

T = TypeVar("T")


class Tree(FlatTree):
    """An ordered, labelled tree that never changes and can be a dict key.

    A leaf is a node like any other, so `(N cat)` has two nodes. The nodes are stored flat, in
    preorder, so no operation recurses and depth is no danger.

    Parameters
    ----------
    label
        The root's label: any text but the empty string. It is put in Unicode form NFC.
    children
        Trees, or strings for leaves.

    Examples
    --------
    >>> tree = Tree.parse("(S (NP (D a) (N cat)) (V sleeps))")
    >>> len(tree), tree.label, tree.leaves()
    (8, 'S', ['a', 'cat', 'sleeps'])
    >>> tree.children[1] == Tree("V", ["sleeps"])
    True
    >>> print(Tree("X", [":)"]))
    (X :\\))
    """

    __slots__ = ()

    def __new__(cls, label: str, children: Iterable[Tree | str] = ()) -> Tree:
        if isinstance(children, str) or not isinstance(children, Iterable):
            raise InputError(f"children must be a list of trees or strings, not {brief(children)}")
        texts = [syntax.encoded([_checked(label)]) + b"\0"]
        shapes = []
        size = 1
        for child in children:
            if isinstance(child, Tree):
                text, shape = _sections(child)
            else:
                text, shape = syntax.encoded([_checked(child)]) + b"\0", bytes(4)
            texts.append(text)
            shapes.append(shape)
            size += len(shape) // 4
            syntax.check_size(size)
        return _packed_tree(b"".join([*texts, struct.pack("<i", len(shapes)), *shapes]), size)

    @classmethod
    def parse(cls, text: str) -> Tree:
        """Read bracketed text. `str(tree)` is the inverse."""
        if not isinstance(text, str):
            raise InputError(f"expected bracketed text, found {brief(text)}")
        return unchecked_tree(*syntax.parse(text))

    @classmethod
    def from_tuple(cls, nested: Any) -> Tree:
        """Convert `(label, child, ...)`, where a child is a string, a tree or such a tuple or list.

        >>> print(Tree.from_tuple(("NP", ("D", "a"), ("N", "cat"))))
        (NP (D a) (N cat))
        """

        def split(node: Any) -> tuple[Any, Sequence[Any]]:
            if isinstance(node, Tree):
                node = node.to_tuple()
            elif is_nltk(node):  # It is a list, but of its children alone.
                raise InputError("an nltk.Tree is not a nested tuple: use Tree.from_nltk")
            return (node[0], node[1:]) if isinstance(node, (tuple, list)) and node else (node, ())

        return unfold(nested, split)

    def to_tuple(self) -> Any:
        """The inverse of `from_tuple`. A leaf becomes a string."""
        return fold(self, lambda label, children: (label, *children) if children else label)

    @classmethod
    def from_nltk(cls, tree: Any) -> Tree:
        """Convert an `nltk.Tree`.

        An unlabelled root is treated as in bracketed text. A leaf `(word, tag)`, which nltk's
        chunkers make, becomes the tag over the word.
        """

        def split(node: Any) -> tuple[Any, Sequence[Any]]:
            if not is_nltk(node):
                tagged = isinstance(node, tuple) and len(node) == 2
                return (node[1], node[:1]) if tagged else (node, ())
            wrapper = node is tree and node.label() == "" and len(node) > 1
            return "ROOT" if wrapper else node.label(), list(node)

        if not is_nltk(tree):
            raise InputError(f"expected an nltk.Tree, found {brief(tree)}")
        return unfold(tree[0] if tree.label() == "" and len(tree) == 1 else tree, split)

    def to_nltk(self, factory: Callable[[str, list[Any]], Any] | None = None) -> Any:
        """Convert to an `nltk.Tree`, or to any class built as `factory(label, children)`."""
        if factory is None:
            try:
                from nltk import Tree as NltkTree
            except ImportError as error:
                raise ImportError("to_nltk needs nltk: run pip install nltk") from error
            factory = NltkTree
        if self.is_leaf:
            return factory(self.label, [])
        return fold(self, lambda label, children: factory(label, children) if children else label)

    @classmethod
    def from_xml(
        cls, source: str | bytes, *, attributes: bool = True, values: bool = True, text: bool = True
    ) -> Tree:
        """Read XML. No entity is expanded and nothing is fetched. Options: `DocumentParser`.

        >>> print(Tree.from_xml('<note to="Ann">Call <b>me</b>!</note>'))
        (note (@to Ann) Call (b me))
        """
        return unchecked_tree(*xml.parse(source, attributes=attributes, values=values, text=text))

    @classmethod
    def from_html(
        cls, source: str | bytes, *, attributes: bool = True, values: bool = True, text: bool = True
    ) -> Tree:
        """Read HTML as a browser does. Options: `DocumentParser`.

        >>> print(Tree.from_html("<p class=lead>One<p>Two"))
        (html head (body (p (@class lead) One) (p Two)))
        """
        return unchecked_tree(*html.parse(source, attributes=attributes, values=values, text=text))

    @classmethod
    def from_json(cls, value: Any, *, values: bool = True) -> Tree:
        """Convert a value such as `json.loads` gives. Without `values`, only their types show.

        >>> print(Tree.from_json({"user": {"name": "Ann Lee"}, "codes": [404, None]}))
        (object (codes (number 404) null) (user (name Ann Lee)))
        """
        return unchecked_tree(*json.convert(value, values=values))

    @classmethod
    def from_python(
        cls,
        source: str | bytes,
        *,
        identifiers: bool = True,
        values: bool = True,
        text: bool = True,
    ) -> Tree:
        """Read Python source, without running it. Options: `DocumentParser`.

        >>> print(Tree.from_python("x = y + 1"))
        (Module (Assign (Name x) (BinOp (Name y) Add (Constant 1))))
        """
        root = python.load(source)
        nodes = python.convert(root, identifiers=identifiers, values=values, text=text)
        return unchecked_tree(*nodes)

    @classmethod
    def from_code(
        cls,
        source: str | bytes,
        language: str,
        *,
        identifiers: bool = True,
        values: bool = True,
        text: bool = True,
    ) -> Tree:
        """Read source code with the tree-sitter grammar of a language such as `"java"`."""
        root = code.load(source, language)
        return unchecked_tree(
            *code.convert(root, identifiers=identifiers, values=values, text=text)
        )

    @property
    def label(self) -> str:
        """The root's label."""
        return syntax.decoded(self.packed[: self.packed.index(0)])[0]

    @property
    def is_leaf(self) -> bool:
        """Whether the root has no children."""
        return self.n_nodes == 1

    @property
    def children(self) -> tuple[Tree, ...]:
        """The root's children, each copied out as a tree of its own."""
        sizes = subtree_sizes(self)
        starts = [1]
        while starts[-1] < len(sizes):
            starts.append(starts[-1] + sizes[starts[-1]])
        return tuple(subtrees_at(self, ((start, sizes[start]) for start in starts[:-1])))

    def subtrees(self) -> Iterator[Tree]:
        """The subtree at each node, in preorder. A node's place in this order is its number."""
        return subtrees_at(self, enumerate(subtree_sizes(self)))

    def draw(self, width: int = 100) -> str:
        """A picture for a terminal: a diagram or, if that is wider than `width`, an outline.

        Of a huge tree it shows the top, and counts the rest. In a notebook a tree shows as SVG.

        >>> print(Tree.parse("(S (NP (D a) (N cat)) (V sleeps))").draw())
              S
          ┌───┴───┐
         NP       V
        ┌─┴─┐     │
        D   N  sleeps
        │   │
        a  cat
        """
        from online_tk.trees.drawing import draw_text

        return draw_text(self, width=width).plain

    def _repr_svg_(self) -> str:
        from online_tk.trees.drawing import draw_svg

        return draw_svg(self)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tree):
            return NotImplemented
        return self.packed == other.packed

    def __hash__(self) -> int:
        return hash(self.packed)

    def __str__(self) -> str:
        return syntax.write(self.labels, self.arities)

    def __repr__(self) -> str:
        return f"Tree.parse({str(self)!r})"

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a Tree cannot be changed")

    def __delattr__(self, name: str) -> None:
        raise AttributeError("a Tree cannot be changed")

    def __reduce__(self) -> tuple[Callable[[str], Tree], tuple[str]]:
        return Tree.parse, (str(self),)

    def __copy__(self) -> Tree:
        return self

    def __deepcopy__(self, memo: object) -> Tree:
        return self


_set_packed = vars(FlatTree)["packed"].__set__
_set_n_nodes = vars(FlatTree)["n_nodes"].__set__


def _packed_tree(sections: bytes, size: int) -> Tree:
    tree = object.__new__(Tree)
    _set_packed(tree, sections + size.to_bytes(4, "little"))
    _set_n_nodes(tree, size)
    return tree


def _sections(tree: Tree) -> tuple[bytes, bytes]:
    """The bytes of a tree's labels, and those of its arities."""
    middle = -4 * tree.n_nodes - 4
    return tree.packed[:middle], tree.packed[middle:-4]


def unchecked_tree(labels: Iterable[str], arities: Iterable[int]) -> Tree:
    """Make a tree from labels and arities in preorder that are known to be valid."""
    labels = list(labels)
    size = len(labels)
    return _packed_tree(syntax.encoded(labels) + struct.pack(f"<x{size}i", *arities), size)


def subtrees_at(tree: Tree, nodes: Iterable[tuple[int, int]]) -> Iterator[Tree]:
    """The subtrees at some nodes, given each node's number and its entry in `subtree_sizes`."""
    text, shape = _sections(tree)
    starts = [0, *accumulate(len(label) + 1 for label in text.split(b"\0"))]
    for node, size in nodes:
        stop = node + size
        yield _packed_tree(text[starts[node] : starts[stop]] + shape[4 * node : 4 * stop], size)


def fold(tree: Tree, combine: Callable[[str, list[T]], T]) -> T:
    """Call `combine(label, results of the children)` bottom-up, visiting from right to left."""
    finished: list[T] = []
    for label, arity in zip(reversed(tree.labels), reversed(tree.arities), strict=True):
        finished.append(combine(label, [finished.pop() for _ in range(arity)]))
    return finished[0]


def unfold(root: T, split: Callable[[T], tuple[str, Sequence[T]]]) -> Tree:
    """Build a tree top-down from any structure, given `split(node) -> (label, children)`."""
    labels: list[str] = []
    arities: list[int] = []
    waiting = [root]
    while waiting:
        label, children = split(waiting.pop())
        labels.append(_checked(label))
        arities.append(len(children))
        if children:
            syntax.check_size(len(labels) + len(waiting) + len(children))
            waiting.extend(reversed(children))
    return unchecked_tree(labels, arities)


def _checked(label: object) -> str:
    if not isinstance(label, str) or not label:
        raise InputError(f"a node's label must be text that is not empty, not {brief(label)}")
    # Unlike str(), this gives the text itself of a subclass such as an enum.
    return syntax.normalize(str.__str__(label))


def is_nltk(node: object) -> bool:
    return callable(getattr(node, "label", None))
