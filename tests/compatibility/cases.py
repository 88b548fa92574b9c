"""Small models on synthetic data, which between them hold every part that a file can.

The saved scores depend on the examples and the code below, so add cases but change none.
"""

from collections.abc import Callable
from typing import NamedTuple

from river import drift

import online_tk as tk
from online_tk import kernels as k
from tests.toy_wordnet import write_wordnet

NOUNS, VERBS = ["cat", "dog", "fox", "owl", "yak"], ["run", "eat", "nap"]
VECTORS = {word: [1.0, i / 3, i % 3] for i, word in enumerate(NOUNS + VERBS)}
DOCUMENTS = ["cat dog run", "dog fox eat", "owl yak nap", "cat owl eat", "fox yak run nap"]
MINILM = "Xenova/all-MiniLM-L6-v2"
BEFORE, AFTER, PROBES = range(7), range(7, 11), range(11, 15)


def words(i):
    return NOUNS[i % 5], VERBS[i % 3], NOUNS[i * i % 7 % 5]


def tree(i):
    subject, verb, thing = words(i)
    rest = f" (NP (N {thing}))" if i % 2 else ""
    return tk.Tree.parse(f"(S (NP-SBJ (N {subject})) (VP (V {verb}){rest}))")


def parse(i):
    return tk.trees.DependencyParse(
        words(i), heads=[2, 0, 2], relations=["nsubj", "root", "obj"], tags=["NN", "VB", "NN"]
    )


def record(i):
    return {
        "tree": tree(i),
        "reply": tree(i + 4),
        "trees": [tree(i), tree(2 * i)],
        "text": " ".join(words(i)),
        "bow": {word: 1 / (n + 2) for n, word in enumerate(words(i))},
        "point": [i / 10, i * i % 7 / 5],
    }


def marked(i):
    return record(i) | {"at": [[0, 3], [8, 11]]}


def document(i):
    subject, verb, thing = words(i)
    return {"id": i, "body": f'<event kind="{verb}"><by>{subject}</by>{thing} {i}</event>'}


def encode(text):
    return [text.count("o") + 1, text.count("a"), len(set(text))]


def alike(a, b):
    return len(set(a) & set(b)) / len(set(a) | set(b))


def handed(name, folder):
    """What the case's file cannot hold."""
    if name in ("OnlineSVR", "Classifier"):
        return {"encoder": encode}
    if name in ("MultiLabelSVM", "OnlineSVM-superconcepts"):
        return {"similarity": write_wordnet(folder / "wordnet", NOUNS + VERBS)}
    return {"similarity": alike} if name == "OneClassSVM" else {}


def teach(model, example, numbers):
    for i in numbers:
        if isinstance(model, tk.Ranker):
            model.learn_one([example(i), example(i + 20)], [i % 2, 1 - i % 2])
        elif isinstance(model, (tk.OneClassSVM, tk.NoveltyDetector)):
            model.learn_one(example(i))
        elif isinstance(model, tk.OnlineSVR):
            model.learn_one(example(i), i % 3 - i / 10)
        elif isinstance(model, (tk.MultiLabelSVM, tk.MultiLabelTableSVM, tk.MultiLabelClassifier)):
            model.learn_one(example(i), [VERBS[i % 3], ("odd", i % 2 == 1)])
        else:
            model.learn_one(example(i), ["one", 2, ("three", 3.5)][i % 3], w=1 + i / 10)
    return model


def answers(model, example):
    """Every number that the model gives for the probes, by a name that shows a label's type."""
    found = {}
    for i in PROBES:
        x = example(i)
        if isinstance(model, tk.Ranker):
            (found[f"{i}"],) = model.predict_one([x])
        elif isinstance(model, (tk.OneClassSVM, tk.NoveltyDetector)):
            found[f"{i}"] = model.score_one(x)
        elif isinstance(model, tk.OnlineSVR):
            found[f"{i}"] = model.predict_one(x)
        else:
            for label, score in model.decision_one(x).items():
                found[f"{i} score {label!r}"] = score
            for label, p in model.predict_proba_one(x).items():
                found[f"{i} probability {label!r}"] = p[True] if isinstance(p, dict) else p
    return found


class Case(NamedTuple):
    example: Callable
    build: Callable
    finish: Callable = lambda model: model


def fitted(model):
    return model.fit([record(i) for i in BEFORE], [VERBS[i % 3] for i in BEFORE])


CASES = {
    "KernelPerceptron": Case(
        tree,
        lambda: tk.KernelPerceptron(
            k.ST(0.6) + k.SSTK(k.LSA(DOCUMENTS, dimensions=3)),
            budget=4,
            eviction="random",
            prepare=tk.trees.Clean(lowercase=True),
            seed=1,
        ),
    ),
    "PassiveAggressive": Case(
        tree,
        lambda: tk.PassiveAggressive(
            k.Linear(),
            bias=0.5,
            class_weight={"one": 2.0},
            prepare=tk.fragments.FragmentFeatures(
                ["(V run)", "(V eat)", "(N cat)", "(VP V NP)"], kernel=k.SST()
            ),
        ),
    ),
    "OnlineSVM": Case(
        parse,
        lambda: tk.OnlineSVM(
            k.SPTK(k.WordVectors(VECTORS, center=True)),
            budget=5,
            half_life=20,
            drift_detector=drift.ADWIN(delta=0.01),
            prepare=tk.trees.SpacyParser(view=tk.trees.View("lct", word="form")),
        ),
    ),
    "OnlineSVR": Case(
        record,
        lambda: tk.OnlineSVR(
            k.RBF(2.0, on="vector") * k.Polynomial(2, on="point") + k.Sequence(on="text"),
            drift_detector=drift.PageHinkley(),
            prepare=[k.SentenceVectors(encode, on="text")],
        ),
    ),
    "OneClassSVM": Case(
        record,
        lambda: tk.OneClassSVM(
            (k.Lexical(k.FunctionSimilarity(alike), on="text") + k.Linear(on="bow")).normalized()
        ),
    ),
    "NoveltyDetector": Case(
        document,
        lambda: tk.NoveltyDetector(
            budget=5,
            prepare=[
                tk.trees.DocumentParser("xml", on="body"),
                tk.trees.Clean(max_nodes=6, blank_inner=True),
            ],
        ),
    ),
    "MultiLabelSVM": Case(
        record,
        lambda: tk.MultiLabelSVM(
            k.Lexical(k.WordNet(), on="text") + k.Forest(k.SST(), on="trees"), budget=5
        ),
    ),
    "Ranker": Case(
        record,
        lambda: tk.Ranker(k.CrossPair(on=("tree", "reply")) + k.RBF(on="point"), budget=8),
    ),
    "CuttingPlaneSVM": Case(
        record, lambda: tk.CuttingPlaneSVM((1 + k.PTK(on="tree")) ** 2 / 4, seed=1), fitted
    ),
    "OnlineSVM-superconcepts": Case(tree, lambda: tk.OnlineSVM(k.SSTK(k.Superconcepts("path")))),
    "OnlineSVM-encoder": Case(
        record,
        lambda: tk.OnlineSVM(
            k.Linear(on="vector"),
            budget=3,
            prepare=k.SentenceVectors(k.SentenceEncoder(MINILM), on="text"),
        ),
    ),
    "TableSVM": Case(record, lambda: tk.TableSVM(half_life=20, drift_detector=drift.ADWIN())),
    "MultiLabelTableSVM": Case(record, tk.MultiLabelTableSVM),
    "Blend": Case(tree, lambda: tk.Blend([tk.TableSVM(), tk.PassiveAggressive(k.SST())])),
    "Classifier": Case(record, lambda: tk.Classifier(encoder=encode, budget=5)),
    "Classifier-pair": Case(record, lambda: tk.Classifier(pair=("text", "reply"), budget=5)),
    "Classifier-spans": Case(marked, lambda: tk.Classifier(spans="at", fields=["bow"], budget=5)),
    "MultiLabelClassifier": Case(record, lambda: tk.MultiLabelClassifier(fields=["text", "point"])),
    "Ranker-pair": Case(record, lambda: tk.Ranker(pair=("text", "reply"), budget=8)),
    "FragmentClassifier": Case(
        tree, lambda: tk.OnlineSVM(k.SST(), bias=0.5), lambda model: model.linearize(20)
    ),
}

# The checkpoint was saved after the first part, while "b" was waiting for its label.
FEED = (
    f'{{"id": "a", "tree": "{tree(0)}", "label": "run"}}\n'
    f'{{"id": "b", "tree": "{tree(1)}"}}\n'
    f'{{"id": "c", "tree": "{tree(2)}", "label": "nap"}}\n',
    '{"id": "b", "label": "eat"}\n'
    f'{{"id": "d", "tree": "{tree(4)}", "label": "eat"}}\n'
    f'{{"id": "e", "tree": "{tree(5)}"}}\n',
)


def rest_of_feed(path, checkpoint):
    """What a run answers and counts once the whole feed is there."""
    path.write_bytes("".join(FEED).encode())
    run = tk.Run(path, checkpoint=checkpoint)
    said = {f"{a.n} {a.id} {label}": p for a in run for label, p in a.probabilities.items()}
    return said | run.counts
