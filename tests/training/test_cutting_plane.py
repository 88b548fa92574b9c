import numpy as np
import pytest

import online_tk as tk
from online_tk.engines.machine.supports import Example
from online_tk.io.models.file import encode
from online_tk.training.cutting_plane import Planes, Sample, _Sampler, joined
from tests.training.test_exact import SST, accuracy, questions, scipy_optimum, scores


def test_a_cut_is_what_the_gram_matrix_gives():
    rng, (xs, _) = np.random.default_rng(0), questions(120)
    gram, owners = SST.gram(xs) + 0.5, rng.integers(3, size=120)
    planes, so_far, dense = Planes(SST, 0.5), [], np.zeros((3, 0, 120))
    for _ in range(4):
        chosen = np.sort(rng.choice(120, 70, replace=False))
        sample = Sample(chosen, owners[chosen], rng.random(70) / 35)
        alphas, offsets = 9 * rng.random((3, len(so_far))), rng.normal(size=(3, 70))
        parts = [
            planes.cut(
                so_far,
                alphas,
                Sample(*(v[at] for v in sample)),
                [Example(xs[i]) for i in chosen[at]],
                offsets[:, at],
                2,
            )
            for at in (slice(0, 40), slice(40, 70))
        ]
        cut = joined(parts)
        margins = offsets + np.einsum("cs,csn->cn", alphas, dense) @ gram[:, chosen]
        targets = np.where(np.arange(3)[:, None] == sample.owners, 1.0, -1.0)
        plane = np.zeros((3, 120))
        plane[:, chosen] = sample.shares * targets * (targets * margins < 1.0)
        np.testing.assert_allclose(cut.margins, margins)
        np.testing.assert_allclose(cut.plane.coefficients, plane[:, cut.plane.numbers])
        assert cut.plane.numbers.tolist() == np.flatnonzero(plane.any(axis=0)).tolist()
        np.testing.assert_allclose(cut.overlaps, np.einsum("csn,cn->cs", dense, plane @ gram))
        so_far.append(cut.plane)
        dense = np.concatenate([dense, plane[:, None]], axis=1)


def test_samples_are_unbiased():
    rng = np.random.default_rng(0)
    owners, shares = np.repeat([0, 1, 2], [40, 8, 2]), rng.uniform(0.5, 1.5, 50)
    shares[3] = 0.0
    sampler, seen = _Sampler(owners, shares, 20, rng), np.zeros(50)
    for _ in range(3000):
        sample = sampler.draw()
        seen[sample.numbers] += sample.shares / 3000
    np.testing.assert_allclose(seen, shares, rtol=0.15)


def test_with_whole_samples_it_solves_the_weighted_svm():
    xs, ys = questions(60)
    w = np.random.default_rng(0).uniform(0.5, 1.5, len(xs))
    model = tk.CuttingPlaneSVM(SST, C=1, bias=0.5, class_weight={"time": 3}, max_planes=1000)
    model.fit(xs, ys, w, tolerance=1e-3)
    best = scipy_optimum(SST.gram(xs) + 0.5, ys, w * np.where(np.array(ys) == "time", 3, 1))
    assert model.convergence["objective"] == pytest.approx(best, rel=1e-3)
    exact = tk.OnlineSVM(SST, C=1, bias=0.5, class_weight={"time": 3}).fit(xs, ys, w)
    found, wanted = (own.engine.score_many(list(xs), 1) for own in (model, exact))
    np.testing.assert_allclose(found, wanted, atol=0.05)


@pytest.fixture(scope="module")
def sampled():
    return tk.CuttingPlaneSVM(SST, sample_size=200, max_planes=60).fit(*questions(2500))


def test_with_samples_it_is_within_a_point_and_calibrated(sampled):
    xs, ys = questions(1000, seed=1)
    exact = tk.OnlineSVM(SST, budget=None).fit(*questions(2500))
    assert accuracy(sampled, xs, ys) > accuracy(exact, xs, ys) - 0.01
    confidence = np.mean([max(p.values()) for p in sampled.predict_proba_many(xs)])
    assert confidence == pytest.approx(accuracy(sampled, xs, ys), abs=0.06)


def test_it_is_saved_and_goes_on(sampled, tmp_path):
    tk.save(sampled, tmp_path / "model.otk")
    loaded, test = tk.load(tmp_path / "model.otk"), questions(300, seed=1)
    assert (type(loaded), loaded.sample_size) == (tk.CuttingPlaneSVM, 200)
    np.testing.assert_allclose(scores(loaded, test[0]), scores(sampled, test[0]), atol=1e-9)
    for x, y in zip(*questions(100, seed=2), strict=True):
        loaded.learn_one(x, y)
    assert accuracy(loaded, *test) > accuracy(sampled, *test) - 0.02


def test_class_weights_raise_a_rare_classs_recall():
    (xs, ys), (tests, truths) = questions(600), questions(600, seed=1, noise=0)
    times = [x for x, y in zip(tests, truths, strict=True) if y == "time"]
    recalls = []
    for weight in (None, "balanced"):
        model = tk.CuttingPlaneSVM(SST, C=0.2, sample_size=100, class_weight=weight, max_planes=30)
        recalls.append(np.mean(model.fit(xs, [y == "time" for y in ys]).predict_many(times)))
    assert recalls[1] > recalls[0] + 0.2


def test_the_seed_decides_the_result_and_threads_do_not():
    corpus = questions(200)
    one, two, other = (
        tk.CuttingPlaneSVM(SST, sample_size=80, max_planes=8, seed=seed).fit(*corpus, threads=n)
        for seed, n in [(1, 1), (1, 2), (2, 1)]
    )
    assert one.convergence["planes"] == 8
    assert encode(one) == encode(two)
    assert not np.allclose(scores(one, corpus[0]), scores(other, corpus[0]))


def test_odd_corpora_and_a_warm_start():
    model = tk.CuttingPlaneSVM(SST).fit(["(A b)", {"tree": None}], ["a", "b"])
    model.fit(["(C d)"], ["c"], warm_start=True)
    assert model.predict_many(["(A b)", "(C d)"]) == ["a", "c"]
    assert not tk.CuttingPlaneSVM(class_weight={"a": 0}).fit(["(A b)"], ["a"]).support
    assert len(tk.CuttingPlaneSVM(SST, budget=20, max_planes=5).fit(*questions(99)).support) == 20


@pytest.mark.parametrize("name", ["sample_size", "max_planes"])
def test_bad_parameters(name):
    with pytest.raises(tk.InputError, match=name):
        tk.CuttingPlaneSVM(**{name: 0})
