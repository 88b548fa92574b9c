"""Coreference on GUM: which earlier mention does a pronoun, or any mention, refer back to?"""

import random
from typing import NamedTuple

import corpora
import report

import online_tk as tk
from online_tk.kernels import PTK, Polynomial, Sequence
from online_tk.trees import structures

PRONOUNS = {
    word: forms.split()[0]
    for forms in (
        *("he him his himself", "she her hers herself", "it its itself"),
        *("they them their theirs themselves", "i me my mine myself"),
        *("we us our ours ourselves", "you your yours yourself yourselves"),
    )
    for word in forms.split()
}
THIRD_PERSON = ("he", "she", "it", "they")
NOTHING = {"tree": None, "flat": None, "context": None}  # A candidate that always scores 0.


class Group(NamedTuple):
    mention: int
    is_pronoun: bool
    earlier: list[int | None]
    examples: list[dict]
    right: list[bool]


def name(document, mention):
    """What a mention's head is called; all the forms of a pronoun are called alike."""
    sentence = document.sentences[mention.sentence]
    return PRONOUNS.get(sentence.words[mention.head].lower(), sentence.lemmas[mention.head])


def candidates(document, names, i):
    """The numbers of the earlier mentions that mention i may refer to, nearest first."""
    mentions, anaphor = document.mentions, document.mentions[i]
    if names[i] in THIRD_PERSON:
        return list(range(i - 1, -1, -1)[:16])
    sentence = document.sentences[anaphor.sentence]
    found = [j for j in range(i - 1, -1, -1) if names[j] == names[i]][:2]
    for j in range(i - 1, -1, -1)[:8]:  # Appositions, and subjects of "is a ...".
        other = mentions[j]
        if other.sentence == anaphor.sentence and j not in found:
            arcs = [(anaphor.head, other.head, "appos"), (other.head, anaphor.head, "nsubj")]
            found += [j] * any(
                (sentence.heads[word], sentence.relations[word]) == (head + 1, relation)
                for word, head, relation in arcs
            )
    return sorted(found, reverse=True)


def example(document, names, i, j):
    anaphor, antecedent = document.mentions[i], document.mentions[j]
    here, there = (document.sentences[m.sentence] for m in (anaphor, antecedent))
    tree, span = document.trees[anaphor.sentence], anaphor.span
    if here is not there:
        tree = tk.Tree("TEXT", [document.trees[antecedent.sentence], tree])
        span = tuple(position + len(there.words) for position in span)
    own, other = (
        {word.lower() for word in sentence.words[slice(*mention.span)]} - {"the", "a", "this"}
        for sentence, mention in ((here, anaphor), (there, antecedent))
    )
    flat = [
        f"sentences={min(anaphor.sentence - antecedent.sentence, 4)}",
        f"mentions={(i - j).bit_length()}",
        f"same name={names[i] == names[j]}",
        f"words={own <= other, own >= other}",
        f"nested={here is there and antecedent.span[1] > anaphor.head}",
    ]
    for side, sentence, k in (("anaphor", here, i), ("antecedent", there, j)):
        head, start = document.mentions[k].head, document.mentions[k].span[0]
        opening = sentence.lemmas[start] if sentence.tags[start] == "DT" else sentence.tags[start]
        flat += [f"{side} is {names[k]}", f"{side} tag={sentence.tags[head]}"]
        flat += [f"{side} relation={sentence.relations[head]}", f"{side} opens={opening}"]
    return {
        "tree": structures.coreference_subtree(tree, span, antecedent.span),
        "flat": dict.fromkeys(flat, 1),
        "context": structures.mention_context(there.tags, antecedent.head, marked=True),
    }


def groups(document):
    """Each mention that has candidates, with their numbers, their examples and which are right."""
    names = [name(document, mention) for mention in document.mentions]
    for i, mention in enumerate(document.mentions):
        if earlier := candidates(document, names, i):
            xs = [example(document, names, i, j) for j in earlier]
            right = [document.mentions[j].entity == mention.entity for j in earlier]
            if names[i] not in THIRD_PERSON:  # It may well be the first of its chain.
                earlier, xs, right = [*earlier, None], [*xs, NOTHING], [*right, not any(right)]
            yield Group(i, names[i] in THIRD_PERSON, earlier, xs, right)


def resolved(document, links):
    """How many third-person pronouns are linked to their own chain, of those that refer back."""
    entities = [mention.entity for mention in document.mentions]
    right = [
        entities[links[i]] == entities[i]
        for i, mention in enumerate(document.mentions)
        if name(document, mention) in THIRD_PERSON and entities[i] in entities[:i]
    ]
    return sum(right), len(right)


def muc(document, links):
    """The links right, made and needed, as MUC counts them."""
    chains = []
    for i in range(len(document.mentions)):
        chains.append(i if links.get(i) is None else chains[links[i]])
    entities = [mention.entity for mention in document.mentions]
    parts = set(zip(chains, entities, strict=True))
    return [len(chains) - len(set(sets)) for sets in (parts, chains, entities)]


def main():
    args = report.options(__doc__)
    train, test = (
        corpora.gum(args.data, part) for part in ("train", "dev" if args.dev else "test")
    )
    if args.quick:
        train, test = (
            [d._replace(mentions=d.mentions[:40]) for d in p[::4]] for p in (train, test)
        )
    stream = [group for document in train for group in groups(document)]
    random.Random(0).shuffle(stream)
    asked = [list(groups(document)) for document in test]

    poly = Polynomial(2, on="flat", normalize=True)
    kernels = {
        "polynomial": poly,
        "tree × polynomial + polynomial + sequence": (
            PTK(on="tree") * poly + poly + 0.3 * Sequence(max_length=3, on="context")
        ),
    }
    links = {}
    for title, kernel in kernels.items():
        pronouns, others = tk.Ranker(kernel, C=16, budget=4000), tk.Ranker(kernel, C=1, budget=500)
        for group in stream:
            (pronouns if group.is_pronoun else others).learn_one(group.examples, group.right)
        links[title] = [{} for _ in test]
        for found, document_groups in zip(links[title], asked, strict=True):
            for group in document_groups:
                scores = (pronouns if group.is_pronoun else others).predict_one(group.examples)
                found[group.mention] = group.earlier[scores.index(max(scores))]
    for heading, count, measure in (
        ("Third-person pronouns resolved, over documents", resolved, report.ratio),
        ("Chains of all mentions, MUC F1 over documents", muc, report.f1),
    ):
        report.table(
            heading, measure, {t: [*map(count, test, found)] for t, found in links.items()}
        )


if __name__ == "__main__":
    main()
