"""Answer reranking on TREC QA: which of these sentences answer the question?"""

import re

import corpora
import report

import online_tk as tk
from online_tk.kernels import PTK, Linear
from online_tk.trees import structures

WANTED = {
    r"\bwhen\b|(what|which) (year|date|day|month|century)": {"DATE", "TIME"},
    r"\bwhom?\b": {"PERSON", "ORGANIZATION"},
    r"\bwhere\b|(what|which) (country|city|state|town)": {"GPE", "LOCATION", "FAC"},
    r"\bhow (many|much|long|old|far|fast|often|big|tall)": {
        *("CARDINAL", "MONEY", "QUANTITY", "PERCENT", "DATE")
    },
}


def candidates(question, answers):
    asked, asked_words = question.view("lpst", punctuation=False)
    text = " ".join(question.words).lower()
    wanted = next((kinds for pattern, kinds in WANTED.items() if re.search(pattern, text)), ())
    tagged = zip(question.lemmas, question.tags, strict=True)
    content = {lemma for lemma, tag in tagged if tag.startswith(("N", "V", "J", "RB", "CD"))}
    content -= {"is", "are", "was", "were", "do", "does", "did", "many", "much"}
    for answer in answers:
        tree, words = answer.view("lpst", punctuation=False)
        x = {"q": asked, "a": tree}
        x["overlap"] = [len(content & set(answer.lemmas)) / max(len(content), 1)]
        options = {"within": 2, "words": (asked_words, words)}
        x["rel q"], x["rel a"] = structures.relational_tags(asked, tree, **options)
        # A new name of the kind that the question asks for. A word's tag is the node before it.
        names = zip(words, answer.entities, answer.lemmas, strict=True)
        tags = [n - 1 for n, kind, lemma in names if n and kind in wanted and lemma not in content]
        typed = tk.trees.mark(tree, tags, "FOCUS")
        x["typed a"] = structures.relational_tags(asked, typed, **options)[1]
        yield x


def main():
    args = report.options(__doc__)
    train, test = (
        [
            (list(candidates(q.question, q.answers)), q.right)
            for q in corpora.trecqa(args.data, part)[: 8 if args.quick else None]
        ]
        for part in ("TRAIN", "DEV" if args.dev else "TEST")
    )
    kernels = {
        "word overlap": Linear(on="overlap"),
        "PTK, no tags": PTK(on="q") + PTK(on="a"),
        "PTK, relational tags": PTK(on="rel q") + PTK(on="rel a"),
        "the same, answer types, overlap": (
            PTK(on="rel q") + PTK(on="typed a") + 4 * Linear(on="overlap")
        ),
    }
    results = {}
    for name, kernel in kernels.items():
        ranker = tk.Ranker(kernel, C=4, budget=None)
        for group, right in train:
            ranker.learn_one(group, right)
        results[name] = [ranker.evaluate([group]) for group in test]
    for measure in ("map", "mrr"):
        rows = {name: [(r[measure], 1) for r in result] for name, result in results.items()}
        report.table(f"{measure.upper()} over questions", report.ratio, rows)
        if measure == "map":
            tags = {name: rows[name] for name in ("PTK, no tags", "PTK, relational tags")}
            report.table("What the tags add to MAP", report.ratio, tags)


if __name__ == "__main__":
    main()
