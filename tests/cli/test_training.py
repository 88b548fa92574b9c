from pathlib import Path

import pytest

import online_tk as tk
from tests.cli.halves import assert_same_scores, write_halves


def test_epochs(cli):
    write_halves()
    once = cli("learn", "first", "--learner", "pa", "--json").json
    report = cli("learn", "first", "--learner", "pa", "--epochs", 3, "--json").json
    assert (report["examples"], report["accuracy"]) == (60, once["accuracy"])
    distinct = dict.fromkeys((x["tree"], y) for x, y in tk.read("first"))
    lines = "".join(f"{y}\t{tree}\n" for tree, y in distinct)
    cli("learn", "-", "--learner", "svm", "--epochs", 3, "--model", "svm", stdin=lines)
    assert_same_scores(tk.load("svm"), tk.OnlineSVM().fit(*zip(*distinct, strict=True), epochs=3))


def test_batch_training_and_then_a_stream(cli):
    write_halves()
    flags = ["--batch", "--tolerance", "1e-6", "--kernel", "sst", "--model", "m", "--json"]
    report = cli("learn", "first", "--test", "second", *flags).json
    assert (report["examples"], report["accuracy"]) == (60, None)
    assert report["convergence"]["gap"] <= 1e-6 and report["test_examples"] == 60
    cli("learn", "second", "--model", "m", "--resume")
    model = tk.OnlineSVM(tk.kernels.SST()).fit(*zip(*tk.read("first"), strict=True), tolerance=1e-6)
    for x, y in tk.read("second"):
        model.learn_one(x, y)
    assert_same_scores(tk.load("m"), model)
    assert cli("learn", "first", "--batch").lines[0].startswith("learned  60 examples in")


def test_cutting_planes(cli):
    write_halves()
    flags = ["--learner=cutting-plane", "--sample-size=30", "--max-planes=5", "--kernel=sst"]
    assert (
        cli("learn", "first", *flags, "--model", "m").lines[0].startswith("learned  60 examples in")
    )
    model = tk.CuttingPlaneSVM(tk.kernels.SST(), sample_size=30, max_planes=5)
    model.fit(*zip(*tk.read("first"), strict=True))
    assert_same_scores(tk.load("m"), model)


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_cluster_deals_out_one_file_and_skips_its_bad_records(cli, client):
    from online_tk import dask

    write_halves()
    pairs = [(x, y == "person") for x, y in tk.read("first")]
    Path("first").write_text(Path("first").read_text() + "a\t(())\n(S unlabelled)\n")
    words = ["learn", "first", "--scheduler", client.scheduler.address, "--kernel", "sst"]
    assert "first, line 61" in cli(*words).error
    flags = ["--epochs", 2, "--positive", "person", "--rejects", "r", "--model", "m", "--json"]
    report = cli(*words, *flags, "--test", "second").json
    assert (report["examples"], report["skipped"], report["test_examples"]) == (60, 2, 60)
    assert Path("r").read_text() == "a\t(())\n(S unlabelled)\n"
    model = tk.OnlineSVM(tk.kernels.SST())
    assert_same_scores(tk.load("m"), dask.train(client, model, [pairs[::2], pairs[1::2]], rounds=2))
    assert "not a pipe" in cli("learn", "-", *words[2:]).error
    assert "cutting-plane" in cli(*words, "--batch").error


def test_a_cluster_gives_the_same_cutting_planes_on_parses(cli, client):
    words = ["learn", "streams/person.conll", "streams/place.conll", "--label-from=@file"]
    words += ["--learner=cutting-plane", "--max-planes=5", "--kernel=sst", "--view=loct"]
    assert cli(*words, "--model", "here").status == 0
    assert cli(*words, "--model", "there", "--scheduler", client.scheduler.address).status == 0
    x, _ = next(tk.read("streams/questions.conllu", view=None))
    assert tk.load("there").decision_one(x) == pytest.approx(tk.load("here").decision_one(x))


def test_a_cluster_mixes_files_of_one_class_each(cli, client):
    words = ["learn", "streams/person.conll", "streams/place.conll", "--label-from=@file", "--json"]
    words += ["--kernel=sst", "--epochs=1", "--scheduler", client.scheduler.address]
    result = cli(*words, "--model", "mixed")
    assert "in order of class" in result.err
    assert (
        cli(*words, "--model", "apart", "--no-shuffle").json["examples"] == result.json["examples"]
    )
    x, _ = next(tk.read("streams/questions.conllu", view=None))
    assert tk.load("mixed").decision_one(x) != pytest.approx(tk.load("apart").decision_one(x))
