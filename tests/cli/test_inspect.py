import shlex
from pathlib import Path

import pytest

import online_tk as tk


def test_json_describes_a_learned_model(cli):
    assert cli("learn", "streams/questions.trees", "--kernel", "sst", "--model", "m.otk").lines
    model, found = tk.load("m.otk"), cli("inspect", "m.otk", "--json", "--top", 3).json
    assert found == cli("inspect", "--model", "m.otk", "--json", "--top", 3).json
    assert (found["kernel"], found["examples"], found["settings"]["C"]) == ("sst", 300, model.C)
    assert [row["label"] for row in found["classes"]] == model.classes
    assert sum(row["examples"] for row in found["classes"]) == 300
    assert sum(row["supports"] for row in found["classes"]) == len(model.support)
    assert found["file_bytes"] == Path("m.otk").stat().st_size
    for entry in found["top_fragments"]:
        for side in ("for", "against"):
            pairs = model.top_fragments(entry["label"], 3, against=side == "against")
            assert entry[side] == [{"fragment": str(f), "weight": w} for f, w in pairs]
    only = cli("inspect", "m.otk", "--label", model.classes[1]).out
    assert (
        only.count("Words and fragments of") == 1
        and f"Words and fragments of {model.classes[1]}" in only
    )


def test_a_small_model_shows_its_dag_and_labels_stay_text(cli):
    model = tk.OnlineSVM(tk.kernels.SST())
    model.learn_one("(S (NP (D a) (N cat)) (V sleeps))", "<b>[red]\x1b")
    model.learn_one("(S (NP (D a) (N dog)) (V sleeps))", "dog")
    tk.save(model, "m.otk")
    found = cli("inspect", "m.otk", "--json").json
    assert (found["tree_nodes"], found["dag_nodes"], found["compaction"]) == (16, 12, 16 / 12)
    text, page = cli("inspect", "m.otk", "--top", 3).out, cli("inspect", "m.otk", "--html", "-").out
    assert r"Words and fragments of <b>[red]\x1b" in text and "16 nodes, stored as 12" in text
    assert "<svg" in page and "<b>" not in page and "&lt;b&gt;[red]" in page


@pytest.mark.parametrize(
    "learner", [tk.OnlineSVM, tk.OnlineSVR, tk.OneClassSVM, tk.MultiLabelSVM, tk.Ranker]
)
def test_a_model_that_has_learned_nothing(cli, learner):
    tk.save(learner(), "m.otk")
    assert cli("inspect", "m.otk", "--json").json["supports"] == 0
    assert "--resume" in cli("inspect", "m.otk").lines[-1]


def test_other_kernels_and_a_linearised_model(cli):
    vectors = tk.OnlineSVM(tk.kernels.RBF())
    vectors.learn_one({"a": 1}, "x")
    tk.save(vectors, "v.otk")
    assert "no fragments to list" in cli("inspect", "v.otk").out
    model = tk.OnlineSVM(tk.kernels.SST() + tk.kernels.PTK())
    model.learn_one("(A (B c))", "x")
    tk.save(model.linearize(5), "linear.otk")
    assert cli("inspect", "linear.otk", "--json").json["fragments"] == 5
    assert "Words and fragments of x, under sst" in cli("inspect", "linear.otk", "--label=x").out


def test_refusals(cli):
    assert "name one saved model" in cli("inspect").error
    assert "not an online_tk model" in cli("inspect", "streams/questions.trees").error
    assert "missing.otk" in cli("inspect", "missing.otk").error


def test_each_summary_ends_with_a_command_that_works(cli):
    def follow(result):
        title, program, *words = shlex.split(result.lines[-1])
        assert (title, program) == ("next", "online-tk")
        return cli(*words)

    Path("my rows").write_bytes(
        "lost card;card 1\nvisa lost;card 1\ncafé rate;rate\n".encode("latin-1")
    )
    words = ("learn", "my rows", "--format", "csv", "--columns", "text,label", "--encoding=latin-1")
    saved = follow(cli(*words, "--budget", 50, "--keep-text"))
    assert follow(saved).lines == ["card 1", "card 1", "rate"]
    overview = cli("inspect", "model.otk")
    assert "--budget 50 --keep-text" in overview.out
    assert any("card 1" in line and "lost" in line for line in overview.lines)
    assert "Words and fragments of card 1" in follow(overview).out
