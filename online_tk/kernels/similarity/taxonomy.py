"""WordNet's database files: the senses of words, what each sense is a kind of, and its counts."""

from __future__ import annotations

import functools
import hashlib
import os
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from online_tk.kernels.similarity.words import lemma, part_of_speech
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError

PARTS = ("noun", "verb", "adj", "adv")

_PARTS_OF_TAG = {
    "": PARTS,
    **dict.fromkeys(["n", "nn", "nns", "nnp", "nnps", "noun", "propn"], ("noun",)),
    **dict.fromkeys(["v", "vb", "vbd", "vbg", "vbn", "vbp", "vbz", "verb", "aux"], ("verb",)),
    **dict.fromkeys(["j", "a", "jj", "jjr", "jjs", "adj"], ("adj",)),
    **dict.fromkeys(["r", "rb", "rbr", "rbs", "adv"], ("adv",)),
}
_PART_OF_DIGIT = {"1": "noun", "2": "verb", "3": "adj", "4": "adv", "5": "adj"}
# The regular inflections, as ending>replacement. The irregular ones are in the *.exc files.
_ENDINGS = {
    part: [rule.split(">") for rule in rules.split()]
    for part, rules in {
        "noun": "s> ses>s ves>f xes>x zes>z ches>ch shes>sh men>man ies>y",
        "verb": "s> ies>y es>e es> ed>e ed> ing>e ing>",
        "adj": "er> est> er>e est>e",
        "adv": "",
    }.items()
}
_USUAL_FOLDERS = (
    "/usr/share/wordnet",
    "/usr/local/WordNet-3.0/dict",
    "~/nltk_data/corpora/wordnet",
)
_IN_USE: weakref.WeakValueDictionary[str, Taxonomy] = weakref.WeakValueDictionary()


def read_taxonomy(path: str | os.PathLike[str] | None) -> Taxonomy:
    """Read a folder, or the first usual one. Equal databases share one `Taxonomy`."""
    if path is None:
        path = os.environ.get("ONLINE_TK_WORDNET") or os.environ.get("WNSEARCHDIR")
    places = [Path(os.path.expanduser(place)) for place in ([path] if path else _USUAL_FOLDERS)]
    folders = [folder for place in places for folder in (place, place / "dict")]
    folder = next((folder for folder in folders if os.path.isfile(folder / "data.noun")), None)
    if folder is None:
        raise InputError(
            f"WordNet's data.noun is not in {' or '.join(repr(str(place)) for place in places)}: "
            "install WordNet (on Debian, wordnet-base), and give its folder as `path` or in "
            "ONLINE_TK_WORDNET"
        )
    names = [f"{kind}.{part}" for kind in ("data", "index") for part in PARTS]
    optional = [f"{part}.exc" for part in PARTS] + ["cntlist.rev"]
    try:
        names += [name for name in optional if (folder / name).exists()]
        files = {name: (folder / name).read_bytes().replace(b"\r", b"") for name in names}
    except OSError as error:
        raise InputError(f"cannot read WordNet: {error}") from None
    digest = hashlib.sha256()
    for content in files.values():
        digest.update(content)
    fingerprint = digest.hexdigest()
    taxonomy = _IN_USE.get(fingerprint)
    if taxonomy is None:
        taxonomy = _IN_USE[fingerprint] = Taxonomy(folder, files, fingerprint)
    return taxonomy


class Taxonomy:
    """Synsets numbered from 0 over all parts of speech, each with its hypernyms."""

    def __init__(self, folder: Path, files: Mapping[str, bytes], fingerprint: str) -> None:
        self.fingerprint = fingerprint
        self.parents: list[tuple[int, ...]] = []
        self.spans: dict[str, slice] = {}
        self._senses: dict[str, dict[str, tuple[int, ...]]] = {}
        self._irregular: dict[str, dict[str, list[str]]] = {}
        self._tagged: dict[int, int] = {}
        place = ""

        def records(name: str) -> Iterator[list[str]]:
            nonlocal place
            for number, line in enumerate(files.get(name, b"").split(b"\n"), 1):
                if line and not line.startswith(b" "):  # The licence is indented.
                    place = f"{name}, line {number}"
                    yield line.partition(b" | ")[0].decode(errors="replace").split()
            place = name

        try:
            for part in PARTS:
                self._read_part(part, records(f"data.{part}"), records(f"index.{part}"))
                self._irregular[part] = {row[0]: row[1:] for row in records(f"{part}.exc")}
            for key, number, count, *_ in records("cntlist.rev"):
                word, _, code = key.partition("%")
                senses = self._senses[_PART_OF_DIGIT[code[0]]].get(word, ())
                for synset in senses[int(number) - 1 : int(number)]:
                    self._tagged[synset] = self._tagged.get(synset, 0) + int(count)
        except (ValueError, LookupError):
            raise InputError(f"WordNet in {str(folder)!r} is damaged: {place}") from None

    def _read_part(self, part: str, data: Iterator[list[str]], index: Iterator[list[str]]) -> None:
        first = len(self.parents)
        hypernyms = {}
        for fields in data:
            # An offset, two codes, a count of words with two fields each, and a count of pointers
            # with four each. "@" and "@i" point to hypernyms.
            start = 5 + 2 * int(fields[3], 16)
            pointers = range(start, start + 4 * int(fields[start - 1]), 4)
            hypernyms[fields[0]] = [fields[i + 1] for i in pointers if fields[i] in ("@", "@i")]
        synset_at = {offset: synset for synset, offset in enumerate(hypernyms, first)}

        def synsets(offsets: list[str]) -> tuple[int, ...]:
            return tuple([synset_at[offset] for offset in offsets])

        self.parents += [synsets(offsets) for offsets in hypernyms.values()]
        self.spans[part] = slice(first, len(self.parents))
        # A word, its part of speech and its count of senses. Their offsets end the line.
        self._senses[part] = {row[0]: synsets(row[-int(row[2]) :]) for row in index}

    def senses(self, label: str, limit: int | None = None) -> list[int]:
        """The synsets of a word and of its base forms, at most `limit` for each form."""
        word = lemma(label).lower().replace(" ", "_")
        found: list[int] = []
        for part in _PARTS_OF_TAG.get((part_of_speech(label) or "").lower(), ()):
            bases = self._irregular[part].get(word) or [
                word.removesuffix(old) + new for old, new in _ENDINGS[part] if word.endswith(old)
            ]
            for form in (word, *bases):
                found += self._senses[part].get(form, ())[:limit]
        return list(dict.fromkeys(found))

    def ancestors(self, synset: int) -> dict[int, int]:
        """The synset and all above it, each with the fewest links that lead there."""
        distances = {synset: 0}
        queue = [synset]
        for node in queue:
            for parent in self.parents[node]:
                if parent not in distances:
                    distances[parent] = distances[node] + 1
                    queue.append(parent)
        return distances

    @functools.cached_property
    def depths(self) -> Floats:
        """The synsets on the longest way from each to a root, both ends included."""
        depths = [0] * len(self.parents)
        for start in range(len(depths)):
            trail = [] if depths[start] else [start]
            while trail:
                parents = self.parents[trail[-1]]
                # A few verbs are, through others, their own hypernyms. Such a link is passed over.
                waiting = [node for node in parents if not depths[node] and node not in trail]
                if waiting:
                    trail.append(waiting[0])
                else:
                    depths[trail.pop()] = 1 + max([depths[node] for node in parents], default=0)
        return np.array(depths, np.float64)

    def information(self, counts: Mapping[str, float] | None) -> tuple[Floats, Floats]:
        """Each synset's -log p, and the largest value possible in its part of speech.

        Every synset counts 1 to begin with. To that come WordNet's own counts of tagged senses,
        or the given counts of words, each shared equally among the word's senses. p is the share
        of the part of speech's total that lies at or under the synset.
        """
        own = np.ones(len(self.parents))
        if counts is None:
            if not self._tagged:
                raise InputError("this WordNet has no cntlist.rev: give a `corpus` to count in")
            own[list(self._tagged)] += list(self._tagged.values())
        else:
            for word in sorted(counts):
                if senses := self.senses(word):
                    own[senses] += counts[word] / len(senses)
        under = [0.0] * len(own)
        for synset, count in enumerate(own.tolist()):
            for node in self.ancestors(synset):
                under[node] += count
        totals = np.ones(len(own))
        for span in self.spans.values():
            totals[span] = sum(own[span].tolist())  # In the order above, so a sole root gets 0.
        return np.maximum(np.log(totals / under), 0.0), np.log(totals)
