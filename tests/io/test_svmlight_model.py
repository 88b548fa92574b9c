import gzip

import numpy as np
import pytest

import online_tk as tk
from tests import reference

HEADER = {
    "t": 5,
    "d": 2,
    "g": 0.5,
    "s": 2,
    "r": 1,
    "u": "empty",
    "L": 0.5,
    "T": 0.25,
    "C": "T",
    "F": 1,
    "S": 1,
    "M": 0.3,
    "N": 3,
    "V": "S",
    "W": "S",
    "U": 0,
}
SUPPORTS = [
    (0.75, ["(S (A (a))(B (b)))", "(X (café))"], [{"1": 1.0, "2": 2.0}, {"1": 3.0}]),
    (-0.5, ["(S (A (a))(C (c)))", ""], [{"3": 1.0}, {"2": 1.0}]),
    (-0.125, ["(X (café)(z))", "(S (B (b)))"], [{}]),
]
X = {
    "trees": [tk.Tree.parse("(S (A a) (B café))"), tk.Tree.parse("(X café)")],
    "vectors": [{"1": 0.5, "3": 2.0}, {"2": 1.0}],
}
B = 0.0625


def text(supports=SUPPORTS, **settings):
    lines = ["SVM-light Version V5.01-TK-1.5"]
    lines += [f"{value} # -{flag}" for flag, value in (HEADER | settings).items()]
    lines += ["3 # features", "9 # examples", f"{len(supports) + 1} # supports", f"{B} # b"]
    for alpha, trees, vectors in supports:
        numbers = " |BV| ".join(" ".join(f"{k}:{v}" for k, v in z.items()) for z in vectors)
        lines.append(f"{alpha} |BT| {' |BT| '.join(trees)} |ET| {numbers} |EV| ")
    return "\n".join(lines) + "\n"


@pytest.fixture
def load(tmp_path):
    def load(content, **parts):
        path = tmp_path / "svm_model"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tk.load(path, **parts)

    return load


def by_definition(x, settings):
    h = HEADER | settings

    def dot(a, b):
        return sum(value * b.get(key, 0.0) for key, value in a.items())

    def vector(kind):
        return [
            dot,
            lambda a, b: (h["s"] * dot(a, b) + h["r"]) ** h["d"],
            lambda a, b: np.exp(-h["g"] * (dot(a, a) - 2 * dot(a, b) + dot(b, b))),
        ][kind]

    tree = [
        lambda a, b: reference.st(a, b, lam=h["L"]),
        lambda a, b: reference.sst(a, b, lam=h["L"]),
        lambda a, b: reference.sst(a, b, lam=h["L"], leaf_weight=1),
        lambda a, b: reference.ptk(a, b, lam=h["L"], mu=h["M"], max_length=5),
    ][h["F"]]

    def summed(k, left, right, pairs, normalize):
        total = 0.0
        for i, a in enumerate(left):
            for j, b in enumerate(right):
                if (i == j or pairs == "A") and a is not None and b is not None and k(a, b):
                    total += k(a, b) / (np.sqrt(k(a, a) * k(b, b)) if normalize else 1.0)
        return total

    score = -B
    for alpha, trees, vectors in SUPPORTS:
        trees = [tk.Tree.parse(each) if each else None for each in trees]
        t = summed(tree, x["trees"], trees, h["W"], h["N"] in (1, 3))
        v = summed(vector(h["S"]), x["vectors"], vectors, h["V"], h["N"] in (2, 3))
        if h["t"] == 5:
            score += alpha * {"T": t, "V": v, "+": v + h["T"] * t, "*": t * v}[h["C"]]
        else:
            score += alpha * vector(h["t"])(x["vectors"][0], vectors[0])
    return score


@pytest.mark.parametrize(
    "settings",
    [
        *({"t": t} for t in (0, 1, 2)),
        *({"F": f, "W": w} for f in range(4) for w in "SA"),
        *({"C": c, "N": n} for c in "V+*" for n in range(4)),
        {"C": "+", "S": 0, "V": "A"},
        {"C": "*", "S": 2, "N": 1},
    ],
    ids=str,
)
def test_scores_follow_the_definition(load, settings):
    model = load(text(**settings))
    expected = by_definition(X, settings)
    assert model.decision_one(X) == pytest.approx({True: expected, False: -expected})
    assert model.predict_one(X) is bool(expected > 0)


@pytest.mark.parametrize(
    ("name", "inputs"),
    [("HUM.model.gz", "questions.dat"), ("NUM.model.gz", "questions.dat"), ("forest.model", None)],
)
def test_that_programs_own_scores(data, name, inputs, tmp_path):
    folder = data / "reference" / "svmlight-tk"
    xs = [x for x, _ in tk.read(folder / (inputs or "forest.dat"))]
    expected = np.loadtxt(folder / f"{name.partition('.')[0]}.scores")
    model = tk.load(folder / name)
    tk.save(model, tmp_path / "model.otk")
    for each in (model, tk.load(tmp_path / "model.otk")):
        scores = [row[True] for row in each.decision_many(xs)]
        np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-5)


def test_a_model_of_single_trees_takes_any_example_and_goes_on(load, tmp_path):
    model = load(text([(alpha, trees[:1], []) for alpha, trees, _ in SUPPORTS]))
    assert model.kernel == tk.kernels.SST(0.5, on="tree")
    assert model.support.n_nodes > 0
    tree, expected = X["trees"][0], model.decision_one(X)
    for x in (tree, str(tree), {"tree": tree}, {"grct": tree, "id": "7"}, [tree]):
        assert model.decision_one(x) == pytest.approx(expected)
    assert model.decision_one({"tree": None})[True] == pytest.approx(-B)
    assert "(B b)" in [str(fragment) for fragment, _ in model.top_fragments(True, 5)]
    tk.save(model, tmp_path / "model.otk")
    for each in (model, tk.load(tmp_path / "model.otk")):
        assert each.predict_one("(Q (R s))") is False
        each.learn_one("(Q (R s))", True)
        assert each.predict_one("(Q (R s))") is True
    with pytest.raises(tk.InputError, match="no field holds a Tree"):
        model.predict_one({"text": "plain words"})


@pytest.mark.parametrize(
    "change",
    [
        lambda s: s.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda s: s.replace("\n", "\n\n").rstrip(),
        lambda s: s.encode("latin-1"),
        lambda s: s.encode("utf-16"),
        lambda s: gzip.compress(s.encode()),
    ],
)
def test_files_as_people_keep_them(load, change):
    assert load(change(text())).decision_one(X)[True] == pytest.approx(by_definition(X, {}))


def test_another_encoding(load):
    model = load(text().encode("cp437"), encoding="cp437")
    assert model.decision_one(X)[True] == pytest.approx(by_definition(X, {}))
    with pytest.raises(tk.InputError, match="no part called 'similarity'"):
        load(text(), similarity=None)


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        *(({"t": t}, f"line 2: -t {t}") for t in (3, 4, 11)),
        *(({"F": f}, f"-F {f}") for f in (-1, 4, 6)),
        ({"U": 1}, "-U 1"),
        ({"W": "R"}, "-W R"),
        ({"C": "V", "V": "R"}, "-V R"),
        ({"C": "+", "S": 3}, "-S 3"),
        ({"C": "+", "S": 2}, "-S 2"),
        ({"C": "+", "T": -1}, "-T -1"),
        ({"L": 1.5}, "-L 1.5"),
        ({"t": 1, "r": -1}, "-d 2 -s 2 -r -1"),
    ],
)
def test_settings_are_refused_by_name(load, settings, name):
    with pytest.raises(tk.InputError, match=f"svm_model: .*{name} cannot be reproduced"):
        load(text(**settings))


def test_a_setting_that_plays_no_part_is_no_obstacle(load):
    assert load(text(S=3, V="R")).decision_one(X) == load(text()).decision_one(X)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text()[:100], "truncated: it ends before"),
        (text()[: text().index("-0.125")], "truncated: it has 2 of 3"),
        (text()[:-4], "truncated: its last line"),
        (text() + "1 |BT| (A b) |ET|\n", "left over"),
        (text().replace("V5.01-TK-1.5", "V6.02"), "V6.02"),
        (text().replace("(B (b)))", "(B (b))", 1), "line 22, column"),
        (text().replace("0.75", "nan"), "line 22: expected a weight"),
        (text(L="x"), "line 8: -L must be a number"),
        (text(t=1, d=2.5), "-d must be a whole number"),
    ],
    ids=range(9),
)
def test_damage_is_named(load, content, message):
    with pytest.raises(tk.InputError, match=message):
        load(content)
