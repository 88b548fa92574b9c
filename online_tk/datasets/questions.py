"""An endless stream of synthetic questions, from a grammar that writes them already parsed.

A rule lists alternatives in bracketed text, in which `<name>` stands for another rule. An
alternative that is listed twice is twice as likely. Every noun and question word that decides a
class also turns up in the other classes' questions, in a place where it decides nothing.
"""

from __future__ import annotations

import functools
import random
import re
from collections.abc import Callable, Iterator

from river.datasets import base

from online_tk.trees import Tree
from online_tk.utils.errors import check_count, check_number

CLASSES = ("number", "person", "place", "reason", "thing", "time")


def _words(tag: str, words: str) -> list[str]:
    """Tagged words, of which the earlier ones are the more frequent."""
    listed = words.split()
    return [
        f"({tag} {word})"
        for rank, word in enumerate(listed, start=1)
        for _ in range(round(len(listed) / rank))
    ]


_RULES: dict[str, list[str]] = {
    "number": _words("NN", "price cost fee sum"),
    "person": _words("NN", "painter king captain poet merchant"),
    "place": _words("NN", "city island valley harbour castle"),
    "reason": _words("NN", "reason purpose motive cause"),
    "thing": _words("NN", "ship book statue engine violin"),
    "time": _words("NN", "year century month decade"),
    "things": _words("NNS", "ships books statues engines violins"),
    "did": _words("VBD", "built sold found bought painted lost stole repaired hid described"),
    "do": _words("VB", "build sell find buy paint lose steal repair hide describe"),
    "went": _words("VBD", "lived died worked vanished married studied retired"),
    "go": _words("VB", "live die work vanish marry study retire"),
    "knows": _words("VBZ", "knows recalls forgets asks"),
    "be": _words("VBD", "was") + _words("VBZ", "is"),
    "which": _words("WDT", "which what"),
    "kind": [*_words("JJ", "old famous great"), "(JJ <NAME>n)", "(JJ <NAME>n)"],
    "degree": _words("JJ", "exact true usual"),
    "name": ["(NNP <NAME>)", "(NNP <NAME>)", "(NNP <NAME>) (NNP <NAME>)"],
    # The nouns with their adjectives.
    "a number": ["<degree> <number>"],
    "a person": ["<kind> <person>"],
    "a place": ["<kind> <place>"],
    "a reason": ["<degree> <reason>"],
    "a thing": ["<kind> <thing>"],
    "a time": ["<degree> <time>"],
    # Short phrases and clauses.
    "somebody": ["<name>", "(DT the) <a person>"],
    "something": ["(DT the) <a thing>", "(DT the) <a thing>", "(DT the) <kind> <things>"],
    "acted": ["(VP <did> (NP <something>))", "(VP <went>)"],
    "act": ["<do> (NP <something>)", "<go>"],
    "clause": ["(S (NP-SBJ <somebody>) <acted>)"],
    "subject": ["(NP-SBJ <somebody>)"] * 3 + ["(NP-SBJ (DT the) <a person> <of person>)"],
    # What may follow each kind of noun.
    "of number": ["(PP (IN of) (NP <something>))", "(PP (IN of) (NP (DT the) <a place>))"],
    "of person": ["(SBAR (WP who) <acted>)", "(PP (IN from) (NP (DT the) <a place>))"],
    "of place": ["(SBAR (WRB where) <clause>)", "(PP (IN of) (NP <somebody>))"],
    "of reason": ["(SBAR (WRB why) <clause>)", "(PP (IN behind) (NP <something>))"],
    "of thing": [
        "(SBAR (WDT which) (S (NP-SBJ <somebody>) (VP <did>)))",
        "(PP (IN from) (NP (DT the) <a place>))",
    ],
    "of time": ["(SBAR (WRB when) <clause>)", "(PP (IN of) (NP <something>))"],
    # Asides, which sound like a question of any class.
    "mention": [f"(NP (DT the) <a {name}> <of {name}>)" for name in CLASSES],
    "aside": ["(SBAR-ADV (IN if) (S (NP-SBJ <name>) (VP <knows> <mention>)))"],
    "before": ["", "", "<aside> (, ,)"],
    "after": [
        "",
        "",
        "",
        "(PP (IN in) (NP (DT the) <a place>))",
        "(PP (IN in) (NP (DT the) <a time>))",
        "(PP (IN for) (NP (DT the) <a reason>))",
        "(PP (IN at) (NP (DT the) <a number>))",
        "(SBAR (WRB when) <clause>)",
    ],
    "inverted": ["(SQ (VBD did) <subject> (VP <act> <after>))"],
    "gapped": ["(SQ (VBD did) <subject> (VP <do> <after>))"],
    "predicate": ["(SQ (VP <did> (NP <something>) <after>))"],
    "request": _words("VB", "name give identify"),
    # The two ways to ask for each class: with a question word, or for the noun.
    "ask number": [
        "(WHNP (WRB how) (JJ many) <kind> <things>) <gapped>",
        "(WHPP (IN at) (WHNP <which> <a number>)) <inverted>",
    ],
    "ask person": [
        "(WHNP (WP who)) <predicate>",
        "(WHNP <which> <a person>) <predicate>",
        "(WHNP (WP$ whose) <a thing>) <gapped>",
    ],
    "ask place": [
        "(WHADVP (WRB where)) <inverted>",
        "(WHPP (IN in) (WHNP <which> <a place>)) <inverted>",
    ],
    "ask reason": [
        "(WHADVP (WRB why)) <inverted>",
        "(WHPP (IN for) (WHNP <which> <a reason>)) <inverted>",
    ],
    "ask thing": ["(WHNP (WP what)) <gapped>", "(WHNP <which> <a thing>) <gapped>"],
    "ask time": [
        "(WHADVP (WRB when)) <inverted>",
        "(WHPP (IN in) (WHNP <which> <a time>)) <inverted>",
    ],
}
for _name in CLASSES:
    _wanted = f"(NP-PRD (DT the) <a {_name}> <of {_name}>)"
    _RULES[f"question {_name}"] = [
        f"(SBARQ <before> <ask {_name}> (. ?))",
        f"(SBARQ <before> <ask {_name}> (. ?))",
        f"(SBARQ <aside> (, ,) (WHNP (WP what)) (SQ <be> {_wanted}) (. ?))",
        f"(SBARQ <before> (WHNP (WP what)) (SQ <be> {_wanted}) (. ?))",
        f"(S <aside> (, ,) (VP <request> {_wanted}) (. .))",
    ]

# Each alternative as its pieces from right to left, ready for a stack.
_PIECES = {
    f"<{name}>": [[p for p in reversed(re.split("(<.*?>)", text)) if p] for text in alternatives]
    for name, alternatives in _RULES.items()
}

_SYLLABLES = [c + v for v in "aoieu" for c in "mrltsvkdnbpz"]
# The name of rank r has a chance proportional to r^-(1 + _TAIL), so n draws hold about
# n^(1 / (1 + _TAIL)) different names: the vocabulary never closes.
_TAIL = 0.25
_NAMES = len(_SYLLABLES) ** 6


@functools.lru_cache(maxsize=1024)
def coin(number: int) -> str:
    """A made-up word that can be pronounced. Different numbers give different words."""
    word, digit = "", 0
    number += len(_SYLLABLES)
    while number:
        number, remainder = divmod(number, len(_SYLLABLES))
        digit = (7 * digit + remainder + 1) % len(_SYLLABLES)
        word += _SYLLABLES[digit]
    return word


def _question(label: str, random: Callable[[], float]) -> str:
    """Draw a question of one class, as bracketed text."""
    parts = []
    waiting = [f"<question {label}>"]
    while waiting:
        piece = waiting.pop()
        if alternatives := _PIECES.get(piece):
            waiting += alternatives[int(random() * len(alternatives))]
        elif piece == "<NAME>":
            rank = int((1.0 - random()) ** (-1 / _TAIL))
            parts.append(coin(rank % _NAMES).capitalize())
        else:
            parts.append(piece)
    return "".join(parts)


class Questions(base.SyntheticDataset):
    """An endless stream of synthetic parsed questions, labelled by the kind of answer they want.

    The classes are `number`, `person`, `place`, `reason`, `thing` and `time`, all equally likely.
    A word's place in the tree decides the class: "name the city of the painter" wants a place,
    and "name the painter from the city" a person. Names follow a Zipf law with no last word, so
    new ones keep coming. Each example is `({"tree": tree}, label)`, and each iteration starts
    the same stream again.

    Parameters
    ----------
    seed
        Chooses the stream. With `None`, each iteration is different.
    noise
        The share of labels that are replaced by a wrong one. It does not change the trees.

    Examples
    --------
    >>> for x, y in Questions(noise=0).take(10):
    ...     if len(x["tree"]) < 35:
    ...         print(y, "|", *x["tree"].leaves())
    person | what was the Ledipen poet from the famous city ?
    """

    classes = CLASSES

    def __init__(self, seed: int | None = 0, *, noise: float = 0.05) -> None:
        super().__init__(task=base.MULTI_CLF, n_features=1, n_classes=len(self.classes))
        self.seed = None if seed is None else check_count("seed", seed, at_least=0)
        self.noise = check_number("noise", noise, at_least=0, at_most=1)

    def __iter__(self) -> Iterator[tuple[dict[str, Tree], str]]:
        # Of the generator's methods, only `random` is promised to stay the same in later Pythons.
        draw = random.Random(self.seed).random
        classes, n = self.classes, len(self.classes)
        while True:
            right = int(draw() * n)
            wrong = (right + 1 + int(draw() * (n - 1))) % n
            tree = Tree.parse(_question(classes[right], draw))
            yield {"tree": tree}, classes[wrong if draw() < self.noise else right]
