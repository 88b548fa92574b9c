"""An example is found by its id or its whole content, and taking it back removes its effect."""

import copy
import pickle
import random
import tracemalloc

import pytest

import online_tk as tk
from online_tk.engines.table import grid
from online_tk.learners.mending import BURST
from tests.learners.streams import CLASSES, SST, accuracy, contents, questions, reloaded, teach

LONG = "lorem ipsum " * 200
TEXTS = ["id", "text", "tree", "label", "a", "a b", LONG + "one", LONG + "two", "7", '"id": 7']
TREES = [tk.Tree("S", [tk.Tree("P", [word])] * n) for word, n in [("x", 2), ("x", 260), ("y", 260)]]
MODELS = {
    "classifier": lambda: tk.Classifier(budget=8),
    "no text": lambda: tk.Classifier(budget=8, keep_text=False),
    "table": tk.TableSVM,
    "several labels": tk.MultiLabelTableSVM,
    "blend": lambda: tk.Blend([tk.TableSVM(), tk.Classifier(budget=3)]),
    "svm": lambda: tk.OnlineSVM(SST),
    "perceptron": lambda: tk.KernelPerceptron(SST),
}


@pytest.fixture
def small_tables(monkeypatch):
    monkeypatch.setattr(grid, "MAX_ROWS", 1 << 12)


@pytest.mark.parametrize("name", MODELS)
def test_any_sequence_of_changes_holds_what_a_dict_does(name, tmp_path, small_tables):
    rng = random.Random(name)
    model = MODELS[name]()
    examples = [{"text": text} for text in TEXTS] + [{"tree": tree} for tree in TREES]
    if name in ("svm", "perceptron"):
        examples = [{"tree": TREES[0]} | x for x in examples if x.get("tree") is not TREES[0]]
    held = {}  # Each id's example and label.

    def label_of(id):
        (entry,) = model.held.with_id(id)
        label = model.coding.label_of(entry.truth)
        return label[0] if name == "several labels" else label

    for id in range(150):
        x, y = rng.choice(examples), rng.choice("abc")
        copies = [other for other, (own, _) in held.items() if own == x]
        known = rng.choice([*held, -1])
        match rng.choices(range(7), [9, 2, 2, 1, 1, 0.4, 0.6])[0]:
            case 0:
                model.learn_one(x | {"id": id}, y)
                held[id] = x, y
            case 1 if known in held:
                model.correct({"id": str(known)}, y)
                held[known] = held[known][0], y
            case 1:
                with pytest.raises(tk.InputError, match="does not hold"):
                    model.correct({"id": known}, y)
            case 2 if copies:
                model.correct(x, y)
                held |= dict.fromkeys(copies, (x, y))
            case 3:
                assert model.forget({"id": known}) == (known in held)
                held = {
                    own: pair for own, pair in held.items() if pair[0] != held.get(known, [0])[0]
                }
            case 4:
                assert model.forget(x) == bool(copies)
                held = {own: pair for own, pair in held.items() if own not in copies}
            case 5 if len(model.classes) > 1:
                old, new = rng.sample(model.classes, 2)
                new = new if name == "several labels" else rng.choice([new, None])
                model.relabel({old: new})
                held = {own: (x, new if y == old else y) for own, (x, y) in held.items()}
                held = {own: (x, y) for own, (x, y) in held.items() if y is not None}
            case 6:
                model = reloaded(model, tmp_path)
        assert [entry.id for entry in model.held.entries()] == list(held)
        assert {own: label_of(own) for own in held} == {own: y for own, (_, y) in held.items()}


def spoiled(model, wrong_label):
    """A model that never saw 150 examples, one that learned them wrongly, and those examples."""
    stream = [({"id": id, "tree": x}, y) for id, (x, y) in enumerate(questions(450, noise=0))]
    never = teach(model, stream[:300])
    wrong = [(x, wrong_label(y)) for x, y in stream[300:]]
    return never, teach(copy.copy(never), wrong), stream[300:]


TAKERS = {
    "classifier": lambda: tk.Classifier(budget=200),
    "table": tk.TableSVM,
    "svm": lambda: tk.OnlineSVM(SST),
    "perceptron": lambda: tk.KernelPerceptron(SST),
    "passive-aggressive": lambda: tk.PassiveAggressive(SST),
    "blend": lambda: tk.Blend([tk.TableSVM(), tk.OnlineSVM(SST)]),
}
SWAP = ("person", "place")
UNSEEN = questions(300, seed=9, noise=0)


@pytest.mark.parametrize("name", TAKERS)
def test_a_burst_of_wrong_labels_is_taken_back(name, tmp_path):
    rng = random.Random(0)
    never, model, right = spoiled(TAKERS[name](), lambda y: rng.choice(CLASSES))
    # The perceptron is slow to be misled, and the other is swayed by whatever came last.
    slack = 0.05 if name in ("perceptron", "passive-aggressive") else 0.02
    left_in = accuracy(model, UNSEEN)
    assert left_in < accuracy(never, UNSEEN) - slack or name == "perceptron"
    forgotten = reloaded(model, tmp_path)
    for x, y in right:
        assert forgotten.forget({"id": x["id"]})
        model.correct({"id": x["id"]}, y)
    for mended in forgotten, model:
        assert accuracy(mended, UNSEEN) > accuracy(never, UNSEEN) - slack


@pytest.mark.parametrize("budget", [150, None])
def test_an_averaged_perceptron_survives_taking_scattered_labels_back(budget):
    stream = [({"id": id, "tree": x}, y) for id, (x, y) in enumerate(questions(1500, noise=0))]
    rng = random.Random(0)
    wrong = {id: rng.choice(CLASSES) for id in rng.sample(range(1000, 1500), 3 * BURST)}
    model = teach(
        tk.KernelPerceptron(budget=budget), [(x, wrong.get(x["id"], y)) for x, y in stream]
    )
    never = teach(model.clone(), [(x, y) for x, y in stream if x["id"] not in wrong])
    answers = [model.forget({"id": id}) for id in wrong]
    assert accuracy(model, UNSEEN) > accuracy(never, UNSEEN) - 0.03
    assert all(answers) == (budget is None)


def test_wrong_labels_that_were_taken_for_a_drift_are_taken_back():
    swap = {"person": "place", "place": "person"}
    never, model, right = spoiled(tk.Classifier(budget=200), lambda y: swap.get(y, y))
    assert model.drift_alarms and accuracy(model, UNSEEN) < 0.8
    for x, y in right:
        if y in swap:
            model.correct(x, y)
    assert accuracy(model, UNSEEN) > accuracy(never, UNSEEN) - 0.02


def test_learning_the_window_again_does_not_undo_a_drift():
    stream = list(tk.datasets.Drift(questions(700, noise=0), at=400, swap=SWAP))
    stream = [({"id": id, "tree": x}, y) for id, (x, y) in enumerate(stream)]
    model = teach(tk.Classifier(budget=200), stream)
    for id in range(650, 700):
        model.forget({"id": id})
    assert accuracy(model, list(tk.datasets.Drift(UNSEEN, at=0, swap=SWAP))) > 0.9


@pytest.mark.parametrize("name", ["classifier", "table", "svm"])
def test_copies_keep_their_labels_unless_the_correction_has_no_id(name):
    model = teach(TAKERS[name](), questions(50))
    x = {"text": "where is zebulon", "tree": "(S (W where) (N zebulon))"}
    for id in "abc":
        model.learn_one(x | {"id": id}, "place")
    model.correct({"id": "a"}, "person")
    assert model.predict_one(x) == "place"
    model.correct(x, "time")
    assert model.predict_one(x) == "time"
    assert [own["id"] for own in model.recall(x)] == ["a", "b", "c"]


def test_an_example_that_is_too_old_is_erased_and_said_to_stay(tmp_path):
    model = tk.Classifier(budget=None)
    old = [{"id": id, "text": f"{word} quokka"} for id, word in enumerate(["zebulon", "xanthippe"])]
    for x in old:
        model.learn_one(x, "rare")
    for i in range(2010):
        model.learn_one(f"usual {i % 2}", i % 2)
    assert b"zebulon" in contents(model)
    assert not model.forget({"id": 0})
    assert b"zebulon" not in contents(model) and model.predict_one("zebulon") == "rare"
    model.correct({"id": 1}, "other")
    assert model.neighbors_one(old[1], 1)[0].label == "other"


@pytest.mark.parametrize("later", [False, True])
@pytest.mark.parametrize("name", ["classifier", "table", "blend"])
def test_no_text_is_kept_if_so_asked(name, later, small_tables):
    stream = [("Zebulon lost a card", "card"), ("ask Xanthippe the rate", "rate")] * 2
    plain = teach(MODELS[name](), stream)
    model = teach(plain.clone({"keep_text": later}), stream)
    model.keep_text = False
    for data in contents(model), pickle.dumps(model):
        assert b"ebulon" not in data and b"anthippe" not in data
    x = "zebulon and the rate"
    assert model.decision_one(x) == pytest.approx(plain.decision_one(x))
    assert model.forget("Zebulon lost a card")


def test_a_kernel_that_would_keep_the_text_refuses_to_keep_none():
    model = tk.OnlineSVM(tk.kernels.Sequence(), keep_text=False)
    with pytest.raises(tk.InputError, match="keep_text"):
        model.learn_one("Zebulon lost a card", "card")
    model.learn_one(tk.Tree.parse("(S (N cats) (V sleep))"), "pets")
    assert model.classes == ["pets"]


def test_a_blend_on_long_texts_takes_no_more_memory_than_its_table(small_tables):
    def kept(model):
        teach(model, [("warm", 0), ("up", 1)])
        tracemalloc.start()
        teach(model, [(f"{i} " + "ab cd " * 3000, i % 2) for i in range(60)])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert kept(tk.Blend([tk.TableSVM()])) < 1.2 * kept(tk.TableSVM())


@pytest.mark.parametrize("name", ["classifier", "table", "blend"])
def test_a_text_with_several_labels_gets_the_commonest(name, small_tables):
    model = MODELS[name]()
    for turns, label in enumerate("a" + "ba" * 5 + "bb"):
        model.learn_one("The box came crushed", label)
        if turns % 2 == 0:
            assert model.predict_one("The box came crushed") == ("a" if turns < 12 else "b")
    why = model.explain_one("The box came crushed")
    assert sum(why.parts.values()) == pytest.approx(why.lead)
    assert max(why.probabilities.values()) == pytest.approx(7 / 13)
