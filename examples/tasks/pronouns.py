"""Coreference on GUM: which earlier mention does a pronoun, or any mention, refer back to?

Mentions and their heads are given. A Ranker makes one pass, and picks a third-person pronoun's
antecedent from the eight nearest earlier mentions that agree with it. The 108 documents are
cross-validated in three folds, and the settings were chosen within the first. The trees are a
parser's; the polynomial's features use the corpus's tags and relations. The published gain is 8.2
points of F1 on MUC-6.
"""

import random
from itertools import islice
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
CANDIDATES = 8
FOLDS = 3
NOTHING = dict.fromkeys(["tree", "flat", "no parse", "context"])  # It always scores 0.


class Group(NamedTuple):
    mention: int
    earlier: list[int | None]
    examples: list[dict]
    right: list[bool]


def name(document, mention):
    """What a mention's head is called; all the forms of a pronoun are called alike."""
    sentence = document.sentences[mention.sentence]
    return PRONOUNS.get(sentence.words[mention.head].lower(), sentence.lemmas[mention.head])


def agrees(document, names, i, j):
    """Whether pronoun i may refer to mention j: not to another pronoun, nor "it" to "cats"."""
    if names[j] in PRONOUNS:
        return names[j] == names[i]
    mention = document.mentions[j]
    return names[i] == "they" or document.sentences[mention.sentence].tags[mention.head] != "NNS"


def candidates(document, names, i):
    """The numbers of the earlier mentions that mention i may refer to, nearest first."""
    mentions, anaphor = document.mentions, document.mentions[i]
    if names[i] in THIRD_PERSON:
        agreeing = (j for j in range(i - 1, -1, -1) if agrees(document, names, i, j))
        return list(islice(agreeing, CANDIDATES))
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


def example(document, names, i, j, rank):
    """Mention i with mention j, the candidate that has `rank` nearer ones."""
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
        f"rank={rank}",
        f"repeats={min(names[:i][-60:].count(names[j]), 4)}",
        f"same name={names[i] == names[j]}",
        f"words={own <= other, own >= other}",
        f"nested={here is there and antecedent.span[1] > anaphor.head}",
    ]
    relations = []
    for side, sentence, k in (("anaphor", here, i), ("antecedent", there, j)):
        head, start = document.mentions[k].head, document.mentions[k].span[0]
        opening = sentence.lemmas[start] if sentence.tags[start] == "DT" else sentence.tags[start]
        flat += [f"{side} is {names[k]}", f"{side} tag={sentence.tags[head]}"]
        flat += [f"{side} opens={opening}"]
        relations += [f"{side} relation={sentence.relations[head]}"]
    context = structures.mention_context(there.tags, antecedent.span, marked=True)
    return {
        "tree": structures.coreference_subtree(tree, span, antecedent.span),
        "flat": dict.fromkeys(flat + relations, 1),
        "no parse": dict.fromkeys(flat, 1),
        "context": context[:3] + context[-3:],  # The tags around the mention, and not its own.
    }


def groups(document, pronouns):
    """The candidates of each third-person pronoun, or else of each other mention that has any."""
    names = [name(document, mention) for mention in document.mentions]
    for i, mention in enumerate(document.mentions):
        if (names[i] in THIRD_PERSON) == pronouns and (earlier := candidates(document, names, i)):
            xs = [example(document, names, i, j, rank) for rank, j in enumerate(earlier)]
            right = [document.mentions[j].entity == mention.entity for j in earlier]
            if not pronouns:  # It may well be the first of its chain.
                earlier, xs, right = [*earlier, None], [*xs, NOTHING], [*right, not any(right)]
            yield Group(i, earlier, xs, right)


def resolved(document, links):
    """How many third-person pronouns are linked to their own chain, of those that refer back."""
    entities = [mention.entity for mention in document.mentions]
    right = [
        i in links and entities[links[i]] == entities[i]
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


def cross_validated(ranker, documents):
    """For each document's groups, the links that a ranker makes after learning from other folds."""
    links = [{} for _ in documents]
    for train, test in report.folds(range(len(documents)), FOLDS):
        stream = [group for number in train for group in documents[number]]
        random.Random(0).shuffle(stream)
        model = ranker.clone()
        for group in stream:
            model.learn_one(group.examples, group.right)
        for number in test:
            for group in documents[number]:
                scores = model.predict_one(group.examples)
                links[number][group.mention] = group.earlier[scores.index(max(scores))]
    return links


def main():
    args = report.options(__doc__)
    documents = [d for part in ("train", "dev", "test") for d in corpora.gum(args.data, part)]
    if args.dev:  # The settings were chosen on these: the first fold.
        documents = documents[::FOLDS]
    if args.quick:
        documents = [d._replace(mentions=d.mentions[:40]) for d in documents[::2]]
    pronouns = [list(groups(document, pronouns=True)) for document in documents]

    poly = Polynomial(2, on="flat", normalize=True)
    sequence = 0.3 * Sequence(max_length=3, on="context")
    published = "tree × polynomial + polynomial + sequence"
    kernels = {
        "polynomial, no parse": Polynomial(2, on="no parse", normalize=True),
        "polynomial": poly,
        "polynomial + sequence": poly + sequence,
        published: PTK(on="tree") * poly + poly + sequence,
    }
    links = {
        title: cross_validated(tk.Ranker(kernel, C=4, budget=None), pronouns)
        for title, kernel in kernels.items()
    }
    results = {title: [*map(resolved, documents, found)] for title, found in links.items()}
    report.table("Third-person pronouns resolved, over documents", report.ratio, results, rivals=3)
    if not args.dev:
        unseen = {title: report.folds(rows, FOLDS)[0][0] for title, rows in results.items()}
        report.table("The same, without the first fold", report.ratio, unseen, rivals=3)

    others = [list(groups(document, pronouns=False)) for document in documents]
    results = {}
    for title in ("polynomial", published):
        rest = cross_validated(tk.Ranker(kernels[title], C=1, budget=500), others)
        joined = [a | b for a, b in zip(links[title], rest, strict=True)]
        results[title] = [*map(muc, documents, joined)]
    report.table("Chains of all mentions, MUC F1 over documents", report.f1, results)


if __name__ == "__main__":
    main()
