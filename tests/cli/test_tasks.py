import json
from pathlib import Path

import pytest
from sklearn import metrics, preprocessing

import online_tk as tk


@pytest.fixture
def questions(cli):
    return [(x["tree"], y) for x, y in tk.read("streams/questions.trees")][:120]


def learn(cli, rows, *flags):
    """Learn from the first 80 rows and test on the rest."""
    for name, part in [("train", rows[:80]), ("test", rows[80:])]:
        Path(name).write_text("".join(json.dumps(row, default=str) + "\n" for row in part))
    report = cli(
        "learn", "train", "--test=test", "--kernel=sst", "--model=m", "--json", *flags
    ).json
    assert "learned  80 examples" in cli("learn", "train", "--kernel=sst", *flags).out
    return report, tk.load("m"), cli("predict", "test", "--model", "m").lines


def test_regression(cli, questions):
    rows = [{"tree": tree, "label": len(tree) / 10} for tree, _ in questions]
    report, model, lines = learn(cli, rows, "--learner", "svr", "--epsilon", "0.05")
    true = [row["label"] for row in rows[80:]]
    said = [model.predict_one(row["tree"]) for row in rows[80:]]
    assert model.epsilon == 0.05 and list(map(float, lines)) == pytest.approx(said)
    assert report["test_mae"] == pytest.approx(metrics.mean_absolute_error(true, said))
    assert report["test_rmse"] == pytest.approx(metrics.root_mean_squared_error(true, said))
    assert report["test_r2"] == pytest.approx(metrics.r2_score(true, said))
    assert "not a number" in cli("learn", "-", "--learner", "svr", stdin="a\t(S a)\n").error


def test_several_labels(cli, questions):
    rows = [{"tree": t, "labels": [y, *["long"] * (len(t) > 22)]} for t, y in questions]
    report, model, lines = learn(cli, rows, "--learner", "multilabel")
    said = [[k for k, v in model.predict_one(row["tree"]).items() if v] for row in rows[80:]]
    assert lines == [",".join(labels) for labels in said] and max(map(len, said)) > 1
    binary = preprocessing.MultiLabelBinarizer(classes=model.classes).fit_transform
    true, said = binary([row["labels"] for row in rows[80:]]), binary(said)
    assert report["test_micro_f1"] == pytest.approx(metrics.f1_score(true, said, average="micro"))
    assert report["test_accuracy"] == pytest.approx(metrics.accuracy_score(true, said))
    assert "--learner multilabel" in cli("learn", "train").error

    chances = model.predict_proba_one(rows[80]["tree"])
    best = sorted(chances, key=lambda label: -chances[label][True])[:3]
    top = ("test", "--model=m", "--top=3")
    assert cli("predict", *top).lines[0].split("\t") == best
    assert cli("predict", *top, "--table").lines[1].split(",")[-6::2] == best
    assert "only top applies" in cli("predict", *top, "--confidence=0.5").error
    assert list(json.loads(cli("run", *top).lines[0])["probabilities"]) == best


def test_novelty(cli, questions):
    rows = [{"tree": tree, "label": y} for tree, y in questions]
    report, model, lines = learn(cli, rows, "--learner", "oneclass", "--positive", "person")
    expected = tk.OneClassSVM(tk.kernels.SST())
    for tree, y in questions[:80]:
        if y != "person":
            expected.learn_one(tree)
    scores = [expected.score_one(tree) for tree, _ in questions[80:]]
    assert list(map(float, lines)) == pytest.approx(scores) and type(model) is tk.OneClassSVM
    area = metrics.roc_auc_score([y == "person" for _, y in questions[80:]], scores)
    assert report["test_roc_auc"] == pytest.approx(area, abs=0.005)
    report = cli("learn", "streams/unlabelled.ptb", "--learner", "oneclass", "--json").json
    assert (report["examples"], report["roc_auc"]) == (20, None)


def test_ranking(cli, questions):
    rows = [
        {"query": i // 5, "tree": tree, "label": int(y == "person")}
        for i, (tree, y) in enumerate(questions)
    ]
    report, _, lines = learn(cli, rows, "--group", "query")
    groups = [
        ([row["tree"] for row in rows[i : i + 5]], [row["label"] for row in rows[i : i + 5]])
        for i in range(0, 120, 5)
    ]
    expected = tk.Ranker(tk.kernels.SST())
    for group in groups[:16]:
        expected.learn_one(*group)
    for prefix, found in [("", expected.metrics), ("test_", expected.evaluate(groups[16:]))]:
        assert {name: report[prefix + name] for name in found} == pytest.approx(found)
    scores = [expected.predict_one(candidates) for candidates, _ in groups[16:]]
    assert list(map(float, lines)) == pytest.approx([s for group in scores for s in group])

    Path("test").write_text(Path("test").read_text().replace("\n", '\n{"query": 16}\n', 1))
    words = ["predict", "test", "--model", "m", "--group", "query", "--bad-records", "skip"]
    lines = cli(*words).lines
    assert lines.pop(1) == ""
    ranks = [int(line.split("\t")[0]) for line in lines]
    assert ranks == [sorted(group, reverse=True).index(s) + 1 for group in scores for s in group]
    assert json.loads(cli(*words, "--json").lines[0]).keys() == {"group", "score", "rank"}


def test_a_groups_records_need_not_be_neighbours(cli):
    rows = "q,tree,label\n" + "".join(f"{q},(S w{q} y{y}),{y}\n" for y in (1, 0) for q in range(5))
    assert cli("learn", "-", "--group=q", "--json", stdin=rows).json["groups"] == 5


def test_ranking_by_svmlight_queries(cli):
    lines = "2 qid:1 1:1\n1 qid:1 2:1\n0 qid:1 3:1\n0 qid:2 3:1\n1 qid:2 1:1\n"
    report = cli(
        "learn", "-", "--group", "qid", "--kernel", "linear(on=vector)", "--json", stdin=lines
    )
    assert (report.json["examples"], report.json["groups"]) == (5, 2)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--learner ranker", "needs --group"),
        ("--learner pa --batch", "--batch does not apply"),
        ("--learner svr --epochs 2", "--epochs does not apply"),
        ("--tolerance 0.1", "needs --batch"),
        ("--learner svm --group id", "--group is for"),
        ("--group query --positive person", "no group 'query'"),
        ("--learner multilabel --positive person", "not for multilabel"),
    ],
)
def test_flags_that_do_not_suit_the_task(cli, flags, cause):
    assert cause in cli("learn", "streams/questions.jsonl", *flags.split()).error
