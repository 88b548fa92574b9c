import pickle
import random
import sys
import unicodedata

import pytest

from online_tk import InputError, Tree
from online_tk.trees import syntax

SPACE = " \t\n\r\f\v"


def slow_tokens(text):
    """Brackets as ints and labels as strings, one character at a time."""
    tokens, label, i = [], "", 0
    while i < len(text):
        c = text[i]
        if c == "\\" and i + 1 < len(text) and text[i + 1] in "()\\" + SPACE:
            i += 1
            label += text[i]
        elif c in "()" + SPACE:
            tokens += [label] * bool(label) + {"(": [1], ")": [-1]}.get(c, [])
            label = ""
        else:
            label += c
        i += 1
    return tokens + [label] * bool(label)


def slow_parse(text):
    """Nested tuples by recursive descent, or None if the text is no tree."""
    tokens = slow_tokens(text)

    def node(is_root=False, is_top=False):
        token = tokens.pop(0)
        if isinstance(token, str) and not is_root:
            return unicodedata.normalize("NFC", token)
        if token != 1:
            raise IndexError
        label = node() if isinstance(tokens[0], str) else None
        children = []
        while tokens[0] != -1:
            children.append(node(is_top=is_root or (is_top and label is None)))
        tokens.pop(0)
        if any(isinstance(child, list) for child in children):  # A wrapper must be an only child.
            if len(children) > 1:
                raise IndexError
            children = children[0]
        if label is None and is_top and children:
            return children
        if label is None:
            if not is_root or not children:
                raise IndexError
            return children[0] if len(children) == 1 else ("ROOT", *children)
        return (label, *children) if children else label

    try:
        tree = node(is_root=True)
    except IndexError:
        return None
    return None if tokens else tree


def outcome(text):
    try:
        return Tree.parse(text).to_tuple()
    except syntax.BracketError as error:
        return error.cause, error.offset, None


def noisy_texts(alphabet, n):
    rng = random.Random(0)
    for _ in range(n):
        yield "(" + "".join(rng.choices(alphabet, k=rng.randrange(12))) + ")"


def test_parsing_agrees_with_the_definition_on_random_text():
    trees = 0
    for text in noisy_texts("(())  aabe\\\n\t\u00a0\u0301\u0338\u2000\x1c", 20_000):
        expected = slow_parse(text)
        if expected is None:
            with pytest.raises(syntax.BracketError) as caught:
                Tree.parse(text)
            assert 0 <= caught.value.offset <= len(text)
        else:
            trees += 1
            assert Tree.parse(text).to_tuple() == expected, text
    assert trees > 5000


def test_the_quick_tokeniser_agrees_with_the_general_one(monkeypatch):
    texts = list(noisy_texts("(())  abé猫\u0301", 10_000))
    quick = [outcome(text) for text in texts]
    monkeypatch.setattr(syntax, "_SHORT", 0)
    assert [outcome(text) for text in texts] == quick


def test_the_only_printable_white_space_is_the_space():
    """The quick tokeniser rests on this."""
    characters = map(chr, range(sys.maxunicode + 1))
    assert [c for c in characters if c.isspace() and c.isprintable()] == [" "]


def test_random_trees_with_awkward_labels_are_read_back():
    rng = random.Random(0)

    def tree(depth):
        label = "".join(rng.choices("()\\ \n\t\r/ae\u00a0\u0301\u0338\x00", k=rng.randint(1, 4)))
        return Tree(label, [tree(depth - 1) for _ in range(rng.randint(0, depth))])

    for _ in range(2000):
        original = tree(3)
        assert Tree.parse(str(original)) == original


@pytest.mark.parametrize("leaf", [":)", "f(x)", "\\", "a\\", "\\\\", "New York", "(", " ", "\n"])
def test_awkward_leaves_are_read_back(leaf):
    assert Tree.parse(str(Tree("X", [leaf, leaf]))).leaves() == [leaf, leaf]
    assert Tree.parse(str(Tree(leaf))).label == leaf


def test_a_backslash_before_an_ordinary_character_stays():
    tree = Tree.parse(r"(CD 1\/2)")
    assert tree.leaves() == [r"1\/2"]
    assert str(tree) == r"(CD 1\/2)"


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("(S(A(a))(B(b)))", "(S (A a) (B b))"),
        ("(S (A a)(B b))", "(S (A a) (B b))"),
        ("\n( S\r\n\t(A a)\r\n\t(B\fb )\n)\n", "(S (A a) (B b))"),
        ("( (S (N a)) )", "(S (N a))"),
        ("((S (N a)))", "(S (N a))"),
        ("( (S (N a)) (. .) )", "(ROOT (S (N a)) (. .))"),
        ("( (S a) b)", "(ROOT (S a) b)"),
        ("( word )", "(word)"),
        ("( (word) )", "(word)"),
        ("(-LRB- -LRB-)", "(-LRB- -LRB-)"),
    ],
)
def test_spellings_of_one_tree(text, plain):
    assert str(Tree.parse(text)) == plain


@pytest.mark.parametrize("space", "\u00a0\u2003\u3000\u2028\x85\x1c")
def test_only_ascii_white_space_separates(space):
    assert Tree.parse(f"(CD 3{space}1/2)").leaves() == [f"3{space}1/2"]
    assert Tree.parse("(NP New York)").leaves() == ["New", "York"]


def test_accents_compose_within_a_label_and_never_across_two():
    assert Tree.parse("(N cafe\u0301)") == Tree.parse("(N caf\u00e9)")
    assert Tree.parse("(e \u0301 e(\u0301)e)").to_tuple() == ("e", "\u0301", "e", "\u0301", "e")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(S (X :)))", r"line 1, column 10: '\)' follows the end of the tree"),
        ("(A a)\n (B b)", "line 2, column 2: '.B' follows the end"),
        ("(())", "line 1, column 2: a bracket has no label"),
        ("()", "line 1, column 1: a bracket has no label"),
        ("( (S\n  ((N a))))", "line 2, column 3: a bracket has no label"),
        ("(S (N a\n", "line 1, column 8: the tree ends with 2 bracket"),
        ("(S a\\)", "1 bracket"),
        ("  plain text", "line 1, column 3: expected a tree in brackets, found 'plain text'"),
        ("", "expected a tree in brackets"),
        ("(N caf\udce9)", "line 1, column 7: a label holds a lone surrogate"),
    ],
)
def test_a_fault_is_named_with_its_place(text, message):
    with pytest.raises(InputError, match=message) as caught:
        Tree.parse(text)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_message_is_short_and_holds_no_control_character():
    with pytest.raises(InputError) as caught:
        Tree.parse("\x1b[2J" * 10_000)
    assert str(caught.value).isprintable()
    assert len(str(caught.value)) < 200


@pytest.fixture
def small_limit(monkeypatch):
    monkeypatch.setattr(syntax, "MAX_TREE", 20_000)
    monkeypatch.setattr(syntax, "_MAX_TOKENS", 40_002)


@pytest.mark.parametrize("wrapper", ["{}", "( {} )"])
def test_the_limit_is_exact(wrapper, small_limit):
    def chain(n):
        return wrapper.format("(a " * n + ")" * n)

    def fan(n):
        return wrapper.format("(a" + " b" * n + ")")

    assert len(Tree.parse(chain(20_000))) == len(Tree.parse(fan(19_999))) == 20_000
    for text in (chain(20_001), fan(20_000)):
        with pytest.raises(InputError, match="nodes, which is the limit"):
            Tree.parse(text)


def test_a_huge_text_is_refused_without_reading_it_all(monkeypatch, small_limit):
    pattern, seen = syntax._TOKEN, []

    class Counting:
        def finditer(self, text):
            for match in pattern.finditer(text):
                seen.append(None)
                yield match

    monkeypatch.setattr(syntax, "_TOKEN", Counting())
    with pytest.raises(InputError, match="nodes, which is the limit"):
        Tree.parse("(a " * 5_000_000)
    assert 0 < len(seen) < 3 * syntax.MAX_TREE
