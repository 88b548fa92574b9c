import html
import json
import re
from pathlib import Path

import pytest

import online_tk as tk
from tests.watching.test_report import CHROMIUM, as_chromium_reads_it

TREE = "(S (WH who) (V wrote))"


def saved(kernel=None, labels=("person", "time"), path="m.otk"):
    model = tk.OnlineSVM(kernel or tk.kernels.SST(), bias=0.5)
    for verb in ("wrote", "sang"):
        for word, label in zip(("who", "when"), labels, strict=True):
            model.learn_one(f"(S (WH {word}) (V {verb}))", label)
    tk.save(model, path)
    return model


def test_json_adds_up_to_the_models_decision(cli):
    model = saved(tk.kernels.SST() + 2 * tk.kernels.PTK() + 1)
    found = cli("explain", "--model", "m.otk", "--json", "--top", 1, stdin=TREE).json
    assert found["label"] == "person"
    assert [term["kernel"] for term in found["terms"]] == ["sst", "ptk", "1"]
    assert found["terms"][0]["fragments_for"][0]["fragment"] == "(WH who)"
    assert [support["tree"] for support in found["supports"]] == [TREE]
    for label, score in model.decision_one(TREE).items():
        sst, ptk, constant = found["terms"]
        parts = [*sst["shares"][label], *ptk["shares"][label], constant["scores"][label]]
        assert sum(parts) + found["bias"][label] == pytest.approx(score, abs=1e-9)


def test_the_terminal_shows_what_debug_one_does(cli):
    model = saved()
    lines = cli("explain", "--model", "m.otk", "--label", "time", stdin=TREE).lines
    assert lines[0] == "who wrote"
    assert lines[-1] == "From standard input, line 1."
    assert lines[:-2] == model.debug_one(TREE, "time").splitlines()


@pytest.mark.parametrize(
    ("labels", "name"),
    [((True, False), "false"), ((1, 2), "2"), ((("a", 1), ("b", 2)), "('b', 2)")],
)
def test_labels_of_any_type_can_be_named(cli, labels, name):
    saved(labels=labels)
    found = cli("explain", "--model", "m.otk", "--label", name, "--json", stdin=TREE).json
    assert found["terms"][0]["fragments_against"][0]["fragment"] == "(WH who)"
    assert "no label 'x'" in cli("explain", "--model", "m.otk", "--label", "x", stdin=TREE).error


def test_a_page_keeps_text_as_text_and_is_not_overwritten(cli):
    saved(labels=("<script>é", "time"))
    words = "explain", "--model", "m.otk", "--html", "why.html"
    assert cli(*words, stdin="(S (WH who) (<b> x))\n" * 101).status == 0
    page = Path("why.html").read_text()
    assert page.count("<svg") == 100
    assert "&lt;script&gt;&#233;" in page and "<script" not in page and "<b>" not in page
    assert "add --overwrite" in cli(*words, stdin=TREE).error
    assert cli(*words, "--overwrite", stdin="(S (").status == 1
    assert Path("why.html").read_text() == page
    assert "also uses" in cli(*words[:-1], "m.otk", "--overwrite", stdin=TREE).error
    assert "folder that exists" in cli(*words[:-1], "no/why.html", stdin=TREE).error


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")
def test_a_browser_finds_the_shaded_sentence_first_and_no_markup_of_the_users(cli, tmp_path):
    hostile = "<img src=x onerror=go()> card"
    model = tk.Classifier()
    model.learn_one({"id": "<i>7", "text": hostile}, "<b>")
    model.learn_one("euro rate", "rates")
    tk.save(model, "m.otk")
    record = json.dumps({"text": f"{hostile} rate"})
    page = cli("explain", "--model", "m.otk", "--html", "-", stdin=record).out
    section = as_chromium_reads_it(page, tmp_path).partition("<section>")[2]
    sentence = section.partition("</p>")[0]
    assert html.unescape(re.sub("<.*?>", "", sentence)) == f"{hostile} rate"
    assert re.search("underline[^>]*>rate<", sentence)
    assert "&lt;i&gt;7" in section and not re.search("<img|<i>|<b>", section)


def test_skipped_records_keep_their_lines(cli):
    saved()
    words = "explain", "--model", "m.otk", "--json", "--format", "jsonl"
    records = "".join(json.dumps({"tree": tree}) + "\n" for tree in (TREE, "(S (", TREE, TREE))
    lines = cli(*words, "--bad-records", "skip", "--first", 3, stdin=records).lines
    assert ["error" in json.loads(line) for line in lines] == [False, True, False]
    assert "line 2" in cli(*words, stdin=records).error


def test_models_without_labels_or_supports(cli):
    regressor = tk.OnlineSVR(tk.kernels.SST())
    regressor.learn_one(TREE, 2.0)
    ranker = tk.Ranker(tk.kernels.SST())
    ranker.learn_one([TREE, "(S x)"], [1, 0])
    for model in (regressor, ranker):
        tk.save(model, "r.otk")
        found = cli("explain", "--model", "r.otk", "--json", stdin=TREE).json
        assert sum(found["terms"][0]["shares"]["score"]) == pytest.approx(
            *model.support.score(TREE)
        )
    tk.save(saved().linearize(2), "linear.otk")
    assert "(WH who)" in cli("explain", "--model", "linear.otk", stdin=TREE).out
    assert cli("predict", "--model", "linear.otk", stdin=TREE).lines == ["person"]
