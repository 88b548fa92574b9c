"""Fields, pairs, spans and several labels, through the learners that read them."""

import datetime
import itertools
import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import online_tk as tk

NOUNS = str.split("cat dog horse farmer sailor engine river garden window bottle letter market")
FILLER = [f"{a}{b}{c}" for a in "bdfgklmp" for b in ("ar", "el", "on", "us") for c in "tnsv"]


def tickets(n, seed=0):
    """The team depends on a word in the subject, which the body also has at random."""
    rng = random.Random(seed)
    for _ in range(n):
        word, seats = rng.choice(["refund", "crash"]), rng.randrange(1, 2000)
        body = [*rng.choices(FILLER, k=60), *rng.choices(["refund", "crash"], k=3)]
        x = {"subject": f"a {word}", "body": " ".join(body), "user": {"seats": seats}}
        yield x, "sales" if seats > 1400 else word


def pairs(n, seed=0):
    rng = random.Random(seed)
    for _ in range(n):
        words, same = rng.sample(FILLER, 6), rng.random() < 0.5
        sides = [words, words] if same else [2 * words[:3], 2 * words[3:]]
        yield {n: " ".join(rng.sample(side, 6)) for n, side in zip("ab", sides, strict=True)}, same


def relations(n, seed=0):
    """Both labels fit every sentence: only the spans tell which is meant."""
    rng = random.Random(seed)
    for _ in range(n):
        a, b, c = rng.sample(NOUNS, 3)
        verbs = rng.sample(["sees", "owns"], 2)
        text = f"The {a} {verbs[0]} the {b} that {verbs[1]} the {c}."
        spans = [[text.index(f" {word}") + 1] * 2 for word in (a, b, c)]
        spans = [
            [start, start + len(word)] for (start, _), word in zip(spans, (a, b, c), strict=True)
        ]
        at = rng.randrange(2)
        yield {"text": text, "spans": spans[at : at + 2]}, verbs[at]


def topics(n, seed=0):
    rng = random.Random(seed)
    for _ in range(n):
        labels = [
            noun for noun, rate in zip(NOUNS, (0.5, 0.3, 0.06), strict=False) if rng.random() < rate
        ]
        yield {"text": " ".join([*rng.sample(FILLER, 5), *labels])}, labels


KINDS = {
    "fields": (tickets, {"fields": ["subject", "body", "user.seats"]}),
    "all fields": (tickets, {}),
    "pair": (pairs, {"pair": ("a", "b")}),
    "spans": (relations, {"spans": "spans"}),
}


def taught(model, examples):
    for x, y in examples:
        model.learn_one(x, y)
    return model


def accuracy(model, examples):
    xs, ys = zip(*examples, strict=True)
    return np.mean([a == b for a, b in zip(model.predict_many(xs), ys, strict=True)])


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


@pytest.mark.parametrize("learner", [tk.Classifier, tk.TableSVM])
def test_it_learns_what_the_joined_texts_cannot_tell(kind, learner):
    stream, arguments = kind
    model = taught(learner(**arguments), stream(500))
    joined = [(" ".join(v for v in x.values() if isinstance(v, str)), y) for x, y in stream(700)]
    assert accuracy(model, stream(200, 1)) > 0.9
    assert accuracy(taught(learner(), joined[:500]), joined[500:]) < 0.8


def test_it_is_saved_merged_corrected_and_forgotten(kind, tmp_path):
    stream, arguments = kind
    examples = [(x | {"id": n}, y) for n, (x, y) in enumerate(stream(240))]
    halves = [taught(tk.Classifier(**arguments), examples[n::2]) for n in range(2)]
    assert accuracy(tk.merge(halves), stream(100, 1)) > 0.75

    tk.save(halves[0], tmp_path / "m.otk")
    model = tk.load(tmp_path / "m.otk")
    (x, y), (other, _) = examples[0], examples[2]
    assert model.predict_proba_one(x) == pytest.approx(halves[0].predict_proba_one(x))
    new = next(label for label in model.classes if label != y)
    model.correct({"id": 0}, new)
    assert model.neighbors_one(x, 1)[0][1:3] == (new, 0)
    assert model.forget({name: value for name, value in other.items() if name != "id"})
    assert not model.forget({"id": 2})
    assert model.forget({"id": 4})


def test_no_word_is_saved_with_keep_text_off(kind, tmp_path):
    stream, arguments = kind
    examples = list(stream(60))
    model = taught(tk.Classifier(**arguments), examples)
    word = max((v for v in examples[0][0].values() if isinstance(v, str)), key=len).split()[1]
    assert word in repr(model.state())
    model.keep_text = False
    assert word not in repr(taught(model, examples).state())


def test_an_explanation_adds_up_and_says_where_each_word_is(kind):
    stream, arguments = kind
    model = taught(tk.Classifier(**arguments), stream(300))
    expected = {
        tickets: {"subject", "body", "user.seats"},
        pairs: {"a", "b"},
        relations: {"first span", "second span", "between", "outside"},
    }
    for x, _ in stream(5, 1):
        why = model.explain_one(x)
        assert {word.field for word in why.words} == expected[stream]
        assert all(why.text[word.start : word.stop] == word.text for word in why.words)
        assert sum(why.parts.values()) == pytest.approx(why.lead)
        assert abs(why.rest) < 0.5 * sum(abs(word.share) for word in why.words)
        best = max(why.words, key=lambda word: word.share)
        assert f"{best.text} ({best.field})" in str(why)
        assert best.field in {"subject", "user.seats", "between", "a", "b"}


@pytest.mark.parametrize(("low", "high"), [(1e-6, 2e-6), (-5, 5), (1990, 2020), (1.7e9, 1.701e9)])
def test_numbers_need_no_scaling(low, high):
    rng = random.Random(0)
    fractions = [rng.random() for _ in range(600)]
    examples = [
        ({"x": low + f * (high - low), "noise": rng.random() * 1e7}, 0.3 < f < 0.7)
        for f in fractions
    ]
    assert accuracy(taught(tk.Classifier(), examples[:400]), examples[400:]) > 0.9


def test_sparse_counts_are_read_by_their_names():
    rng = random.Random(0)
    ys = rng.choices(NOUNS[:3], k=300)
    sizes = itertools.cycle([4, 80])
    examples = [
        ({word: rng.random() + 1 for word in [*rng.sample(FILLER, size), y]}, y)
        for y, size in zip(ys, sizes, strict=False)
    ]
    assert accuracy(taught(tk.Classifier(), examples[:200]), examples[200::2]) > 0.95


def test_a_field_may_be_missing_or_of_any_plain_kind():
    model = tk.Classifier(fields=["a", "b.c", "tags", "when", "parse", "vector"])
    full = {"a": "12", "b": {"c": True}, "tags": ["x", "y"], "when": datetime.date(2020, 1, 2)}
    model.learn_one(full | {"parse": tk.Tree.parse("(S (N a) (V b))"), "vector": [1, 2]}, "one")
    model.learn_one({"a": "words of another kind", "b": None, "unread": object()}, "two")
    same = [{"a": 12}, {"a": 12.0, "tags": []}, {"a": " 12", "b.c": float("nan"), "when": None}]
    assert len({str(model.decision_one(x)) for x in same}) == 1
    for x in [{"a": 12}, {"b.c": True}, {"tags": ("y",)}, {"parse": "(S (N a))"}]:
        assert model.predict_one(x) == "one"
    assert model.predict_one({"a": None}) is None


def test_only_the_id_is_left_out_of_a_dict():
    model = taught(tk.Classifier(), [({"id": "a", "s": "one"}, 1), ({"id": "b", "s": "two"}, 2)])
    assert model.decision_one({"id": "b", "s": "one"}) == model.decision_one({"s": "one"})
    assert model.predict_one({"s": "one"}) == 1


TEXT = "Zoe\u0308 owns the cafe\u0301 there"
EXPORTS = [
    [(0, 4, "PERSON"), (14, 19, "PLACE")],
    [{"start": 0, "end": 4, "label": "PERSON"}, {"start": 14, "end": 19, "token_start": 3}],
    [
        {"type": "labels", "value": {"start": 0, "end": 4, "text": TEXT[:4]}},
        {"type": "labels", "value": {"start": 14, "end": 19, "labels": ["PLACE"]}},
        {"type": "relation", "from_id": "a", "to_id": "b"},
    ],
    "[[0, 4], [14, 19]]",
    np.array([[0, 4], [14, 19]]),
]


@pytest.mark.parametrize("spans", EXPORTS, ids=range(len(EXPORTS)))
def test_spans_are_read_as_tools_export_them(spans):
    model = taught(tk.Classifier(spans="spans"), relations(20))
    why = model.explain_one({"text": TEXT, "spans": spans})
    marked = [word.text for word in why.words if "span" in word.field]
    assert marked == ["Zoë", "café"]
    assert why.scores == model.decision_one({"text": TEXT, "spans": [[0, 4], [14, 19]]})


def test_one_span_and_the_order_of_two_count():
    text = "Paris met Paris in Paris"
    one = [({"text": text, "at": [0, 5]}, "person"), ({"text": text, "at": [[19, 24]]}, "place")]
    two = [
        ({"text": text, "at": s}, y) for s, y in [([[0, 5], [19, 24]], 1), ([[19, 24], [0, 5]], 2)]
    ]
    for examples in (one, two):
        assert accuracy(taught(tk.Classifier(spans="at"), examples * 2), examples) == 1


@pytest.mark.parametrize(
    ("arguments", "x", "cause"),
    [
        ({"spans": "s"}, {"text": "abc", "s": [1, 9]}, r"'s': \[1, 9\] is not a stretch"),
        ({"spans": "s"}, {"text": "abc", "s": [2, 1]}, "not a stretch"),
        ({"spans": "s"}, {"text": "abc", "s": [0.5, 2]}, "whole characters"),
        ({"spans": "s"}, {"text": "abc", "s": []}, "one or two spans, found 0"),
        ({"spans": "s"}, {"text": "abc", "s": [[0, 1]] * 3}, "found 3"),
        ({"spans": "s"}, {"text": "abc", "s": {"start": 0, "end": 1, "text": "b"}}, "'a', not 'b'"),
        ({"spans": "s"}, {"text": "abc"}, "no field 's'"),
        ({"pair": ("a", "b")}, {"a": "abc"}, "no field 'b'"),
        ({"pair": ("a", "b")}, "abc", "the fields 'a', 'b'"),
        ({"fields": ["a"]}, {"A": "abc"}, "none of the fields 'a'; it has 'A'"),
        ({"fields": ["a"]}, {"a": b"abc"}, "field 'a': expected a text"),
    ],
)
def test_a_bad_record_names_its_cause_and_teaches_nothing(arguments, x, cause):
    model = tk.Classifier(**arguments)
    with pytest.raises(tk.InputError, match=cause):
        model.learn_one(x, "y")
    assert not model.classes


@pytest.mark.parametrize(
    "arguments",
    [{"fields": "a"}, {"fields": []}, {"pair": "ab"}, {"pair": ("a", "b"), "spans": "s"}],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(tk.InputError):
        tk.Classifier(**arguments)


def test_odd_records_are_learned_and_explained():
    texts = ["", " ", "a", "\u200b", "!", "(a (b c))", "word " * 3000, "ﬁne İ"]
    model = tk.Classifier(pair=("a", "b"), fields=["c"])
    marked = tk.Classifier(spans="s")
    for n, (a, b) in enumerate(itertools.product(texts, texts)):
        model.learn_one({"a": a, "b": b, "c": n % 3 or a}, n % 2)
        model.explain_one({"a": b, "b": a})
        if a and b:
            x = {"text": a + b, "s": [[0, 1], [len(a + b) - 1, len(a + b)]][: 1 + n % 2]}
            marked.learn_one(x, n % 3)
            marked.explain_one(x)
    assert (len(model.classes), len(marked.classes)) == (2, 3)


def test_a_parser_gives_the_path_and_tags_the_shared_words(spacy_model):
    parser = tk.trees.SpacyParser(spacy_model)
    spans = taught(tk.Classifier(spans="spans", prepare=parser), relations(40))
    x = {"text": "Yesterday  the old farmer owned a horse.", "spans": [[11, 25], [34, 39]], "id": 1}
    spans.learn_one(x, "owns")
    tree = "(top (nsubj (E1-NN farmer)) (VB own) (dobj (E2-NN horse)))"
    assert str(spans.neighbors_one(x, 1)[0].tree) == tree

    pair = tk.Classifier(pair=("a", "b"), prepare=parser)
    pair.learn_one(x := {"a": "Who owns horses?", "b": "A farmer sold the horse."}, True)
    assert str(pair.neighbors_one(x, 1)[0].tree).count("REL-NN") == 2


def test_the_encoder_reads_spans_and_pairs_by_their_meaning(encoder):
    def marked(a, b):
        text = f"We saw a {a} beside a {b}."
        return [
            ({"text": text, "spans": [9, 9 + len(a)]}, "animal"),
            ({"text": text, "spans": [19 + len(a), len(text) - 1]}, "vehicle"),
            ({"text": f"We saw a {b} beside a {a}.", "spans": [9, 9 + len(b)]}, "vehicle"),
            (
                {"text": f"We saw a {b} beside a {a}.", "spans": [19 + len(b), len(text) - 1]},
                "animal",
            ),
        ]

    animals = str.split("cat dog horse sheep goat rabbit wolf tiger deer monkey fox lion")
    vehicles = str.split("car bus truck train van tractor bicycle taxi scooter tram jeep motorbike")
    examples = [own for pair in zip(animals, vehicles, strict=True) for own in marked(*pair)]
    model = taught(tk.Classifier(spans="spans", encoder=encoder), examples[:32])
    assert accuracy(model, examples[32:]) > 0.9
    assert "the word vectors" in model.explain_one(examples[-1][0]).parts

    def group(n):
        noun, kinds = (animals[n], [1, 0]) if n % 2 else (vehicles[n], [0, 1])
        return [{"q": f"Where is the {noun}?", "a": a} for a in ("An animal.", "A vehicle.")], kinds

    ranker = taught(tk.Ranker(pair=("q", "a"), encoder=encoder), map(group, range(8)))
    assert ranker.evaluate(map(group, range(8, 12)))["map"] == 1


def test_a_prepared_record_is_explained_by_an_encoder_and_in_a_blend():
    def split(x):
        return dict(zip("ab", x.split("/"), strict=True))

    def vowels(text):
        return [1 + text.count(vowel) for vowel in "aeou"]

    examples = [("/".join(x.values()), y) for x, y in pairs(60)]
    model = tk.Classifier(pair=("a", "b"), prepare=split, encoder=vowels)
    for own in (model, tk.Blend([model])):
        why = taught(own, examples).explain_one(examples[0][0])
        assert any("word vectors" in name for name in why.parts)
        assert abs(why.rest) < sum(abs(word.share) for word in why.words)


def groups(n, seed=0):
    rng = random.Random(seed)
    for _ in range(n):
        asked = rng.sample(FILLER, 4)
        answers = [[*rng.sample(asked, k), *rng.sample(FILLER, 6)] for k in (0, 3, 1)]
        yield [{"q": " ".join(asked), "a": " ".join(answer)} for answer in answers], [0, 1, 0]


def test_a_ranker_of_pairs_is_saved_merged_and_explained(tmp_path):
    rankers = [taught(tk.Ranker(pair=("q", "a")), groups(15, seed)) for seed in (0, 1)]
    tk.save(tk.merge(rankers), tmp_path / "r.otk")
    merged = tk.load(tmp_path / "r.otk")
    group, _ = next(groups(1, 2))
    assert merged.predict_one(group) == pytest.approx(
        np.mean([ranker.predict_one(group) for ranker in rankers], axis=0)
    )
    assert taught(merged, groups(5, 3)).evaluate(groups(30, 2))["map"] > 0.9
    assert {word.field for word in merged.explain_one(group[1]).words} == {"q", "a"}
    assert merged.forget(rankers[0].reader.identify(next(groups(1))[0][1]))
    merged.keep_text = False
    assert not any(f" {word}" in repr(merged.state()) for word in FILLER)


def test_several_labels_are_learned_saved_merged_and_relabelled(tmp_path):
    halves = [taught(tk.MultiLabelClassifier(), topics(400, seed)) for seed in (0, 1)]
    tk.save(tk.merge(halves), tmp_path / "m.otk")
    for model in (halves[0], tk.load(tmp_path / "m.otk")):
        model.relabel({"cat": "kitten"})
        right = 0
        for x, y in topics(200, 2):
            answer, scores = model.predict_one(x), model.decision_one(x)
            assert answer == {label: score > 0 for label, score in scores.items()}
            right += {label for label in answer if answer[label]} == {
                {"cat": "kitten"}.get(label, label) for label in y
            }
        assert right > 185
        why = model.explain_one("a dog", "dog")
        assert sum(why.parts.values()) == pytest.approx(why.lead)
        assert why.probabilities["dog"] == model.predict_proba_one("a dog")["dog"][True] > 0.9


def test_a_label_has_its_own_threshold_and_its_weight_moves_it():
    """The rare label holds for 40% of the texts with its word, so under a half is enough."""
    rng = random.Random(0)
    examples = []
    for _ in range(1500):
        cue = rng.random() < 0.2
        text = " ".join([*rng.sample(FILLER, 3), *["urgent"] * cue])
        examples.append((text, {"rare": cue and rng.random() < 0.4, "usual": True}))
    model = taught(tk.MultiLabelClassifier(), examples)
    texts = [
        f"urgent {a} {b} {c}" for a, b, c in zip(FILLER, FILLER[40:], FILLER[80:], strict=False)
    ]
    chances = [model.predict_proba_one(text)["rare"][True] for text in texts]
    assert 0.25 < np.median(chances) < 0.5
    given = [model.predict_one(text)["rare"] for text in texts]
    assert np.mean(given) > 0.4 and min(itertools.compress(chances, given)) < 0.45
    model.class_weight = {"rare": 0.05}
    assert not any(model.predict_one(text)["rare"] for text in texts)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_of_any_kind_goes_in_and_comes_out(frame):
    columns = {"subject": ["a refund", "a crash", None], "seats": [1.0, None, 900.0]}
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    labels = ["money", "bug", "sales"]
    X, y = frame(columns), frame({"y": labels})["y"]
    model = tk.Classifier()
    model.learn_many(X=X, y=y)
    expected = taught(tk.Classifier(), zip(rows, labels, strict=True))
    assert type(model.predict_many(X=X)) is type(y)
    assert np.asarray(model.predict_many(X)).tolist() == labels
    chances = model.predict_proba_many(X=X)
    assert type(chances) is type(X)
    assert np.asarray(chances["bug"]).tolist() == [
        expected.predict_proba_one(x)["bug"] for x in rows
    ]
