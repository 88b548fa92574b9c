import functools
import os
import time

import numpy as np
import pytest

import online_tk as tk
from online_tk.io.models.file import encode
from tests.learners.streams import supports_of
from tests.training.test_exact import SST, accuracy, questions, scores

distributed = pytest.importorskip("distributed")

XS, YS = questions(1200)
PAIRS = list(zip(XS, YS, strict=True))


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("part") / "part.trees" for _ in range(4)]
    for number, path in enumerate(paths):
        tk.write([({"tree": x}, y) for x, y in PAIRS[300 * number : 300 * (number + 1)]], path)
    return paths


def deadly(marker, after):
    """SST, except that the first worker to build more than so many indexes dies on the spot."""
    driver = os.getpid()

    class Deadly(tk.kernels.SST):
        def raw_index(self):
            if os.getpid() != driver and not os.path.exists(marker):
                with open(f"{marker}.count", "ab") as count:
                    count.write(b".")
                    if count.tell() > after:
                        open(marker, "w").close()
                        os._exit(1)
            return super().raw_index()

    return Deadly()


def test_predictions_equal_the_local_ones(client, files):
    model = tk.OnlineSVM(SST).fit(XS[:100], YS[:100])
    assert tk.dask.predict(client, model, files) == model.predict_many(XS)
    partitions = [PAIRS[:5], [], functools.partial(tk.read, files[1])]
    found = tk.dask.predict(client, model, partitions, method="decision")
    for ours, theirs in zip(found, model.decision_many(XS[:5] + XS[300:600]), strict=True):
        assert ours == pytest.approx(theirs, abs=1e-12)


def test_gram_matrices_equal_the_local_ones(client, files):
    kernel = SST + tk.kernels.PTK()
    matrix = tk.dask.gram(client, kernel, [PAIRS[:30], [], PAIRS[30:50], PAIRS[50:90]])
    np.testing.assert_allclose(matrix, kernel.gram(XS[:90]), rtol=1e-12)
    assert (matrix == matrix.T).all()
    matrix = tk.dask.gram(client, SST, files[:2], [PAIRS[:7], PAIRS[7:10]])
    np.testing.assert_allclose(matrix, SST.gram(XS[:600], XS[:10]), rtol=1e-12)


def test_workers_read_their_own_partitions(client):
    model = tk.dask.train(client, tk.KernelPerceptron(SST), [lambda: [("(A b)", os.getpid())]])
    assert model.classes[0] in client.run(os.getpid).values()


def test_four_partitions_are_within_a_point_of_one_machine(client, files):
    model, test = tk.OnlineSVM(SST, budget=600), questions(1000, seed=1)
    spread = tk.dask.train(client, model, files, rounds=3)
    assert not model.classes
    assert len(spread.support) <= 600
    assert sum([*spread.summary().classes.values()]) == len(XS)
    assert supports_of(spread).used.costs.max() <= 4.0 * max(map(PAIRS.count, PAIRS[:300]))
    assert accuracy(spread, *test) > accuracy(model.fit(XS, YS, epochs=3), *test) - 0.01


def test_training_goes_on_from_the_model(client):
    model = tk.OnlineSVM(SST).fit(["(A b)"], ["old"])
    trained = tk.dask.train(client, model, [[("(C d)", "c")], [], [("(E f)", "e")]], rounds=2)
    assert trained.predict_many(["(A b)", "(C d)", "(E f)"]) == ["old", "c", "e"]
    assert [*trained.summary().classes.values()] == [1.0, 1.0, 1.0]


def test_cutting_planes_equal_the_local_ones(client):
    pairs = list(dict.fromkeys(PAIRS[:400]))
    model = tk.CuttingPlaneSVM(SST, sample_size=100, max_planes=10, class_weight="balanced", bias=1)
    spread = tk.dask.fit(client, model, [pairs[:100], [], pairs[100:]])
    model.fit(*zip(*pairs, strict=True))
    np.testing.assert_allclose(scores(spread, XS[:50]), scores(model, XS[:50]), atol=1e-6)
    assert spread.predict_proba_one(XS[0]) == pytest.approx(model.predict_proba_one(XS[0]))


def test_a_killed_worker_changes_nothing_in_the_rounds(client, files, tmp_path):
    model = tk.OnlineSVM(deadly(tmp_path / "died", after=9), budget=150)
    troubled = tk.dask.train(client, model, files[:2], rounds=3)
    assert (tmp_path / "died").exists()
    calm = tk.dask.train(client, tk.OnlineSVM(SST, budget=150), files[:2], rounds=3)
    assert supports_of(troubled).views == supports_of(calm).views
    np.testing.assert_array_equal(
        supports_of(troubled).used.weights, supports_of(calm).used.weights
    )


def test_a_killed_worker_changes_nothing_in_the_planes(client, files, tmp_path, monkeypatch):
    model = tk.CuttingPlaneSVM(SST, sample_size=100, max_planes=12)
    calm, joined, killed = tk.dask.fit(client, model, files), tk.dask.rounds.joined, []

    def join_and_kill(cuts):
        if cuts[0].overlaps.shape[1] == 7:
            held = {worker: len(keys) for worker, keys in client.has_what().items()}
            killed.extend(client.run(os.getpid, workers=[max(held, key=held.get)]).values())
            os.kill(killed[-1], 9)
        return joined(cuts)

    monkeypatch.setattr(tk.dask.rounds, "joined", join_and_kill)
    assert encode(tk.dask.fit(client, model, files)) == encode(calm)
    assert len(killed) == 1


def test_errors_name_the_partition_and_nothing_is_left_on_the_cluster(client, tmp_path):
    model = tk.OnlineSVM(SST)
    for partitions, message in [
        ([PAIRS[:2], [("(A b)", "a"), (42, "b")]], "partition 1: example 1"),
        ([[("(A b)", None)]], "partition 0: example 0: .*label"),
        ([["(A b)"]], r"partition 0: example 0: expected \(x, y\)"),
        ([[], []], "no example"),
        ("one.trees", "list of partitions"),
        ([], "no partitions"),
        ([3], "partition 0 must be"),
        (["-"], "standard input"),
    ]:
        with pytest.raises(tk.InputError, match=message):
            tk.dask.train(client, model, partitions)
    with pytest.raises(FileNotFoundError):
        tk.dask.predict(client, model, [tmp_path / "absent"])
    for call, message in [
        (lambda: tk.dask.train("tcp://here", model, [PAIRS]), "distributed.Client"),
        (lambda: tk.dask.train(client, tk.OnlineSVR(), [PAIRS]), "classifier"),
        (lambda: tk.dask.fit(client, model, [PAIRS]), "CuttingPlaneSVM"),
        (lambda: tk.dask.predict(client, model, [PAIRS], method="score"), "it has predict"),
    ]:
        with pytest.raises(tk.InputError, match=message):
            call()
    deadline = time.monotonic() + 30
    while any(client.has_what().values()) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not any(client.has_what().values())
