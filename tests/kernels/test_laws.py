"""Every kernel and expression obeys the same laws."""

import copy
import pickle
import random

import numpy as np
import pytest

import online_tk as tk
from online_tk.kernels.base import is_view
from online_tk.kernels.expression import kernel_text, parse_kernel
from tests.kernel_list import CASES, SIMILARITY, examples

EXAMPLES = examples(14)


@pytest.fixture(scope="module", params=CASES, ids=lambda case: case.name)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def kernel(case):
    return case.kernel


@pytest.fixture(scope="module")
def expected(case):
    matrix = np.array([[case.slow(a, b) for b in EXAMPLES] for a in EXAMPLES], float)
    assert np.count_nonzero(np.triu(matrix, 1)) >= 5, "the examples must have things in common"
    return matrix


def close(values):
    return pytest.approx(values, rel=1e-9, abs=1e-9)


def test_the_list_has_every_kernel():
    def kinds(kernel):
        return {type(kernel)}.union(*map(kinds, kernel.parts()))

    public = [getattr(tk.kernels, name) for name in tk.kernels.__all__]
    wanted = {kind for kind in public if issubclass(kind, tk.kernels.Kernel)} - {tk.kernels.Kernel}
    assert wanted <= set().union(*(kinds(case.kernel) for case in CASES))


def test_values_are_those_of_the_definition(kernel, expected):
    assert kernel.gram(EXAMPLES) == close(expected)
    assert kernel.gram(EXAMPLES[:3], EXAMPLES[2:]) == close(expected[:3, 2:])
    assert kernel(EXAMPLES[0], EXAMPLES[1]) == close(expected[0, 1])


def test_symmetric_and_positive_semi_definite(case, kernel):
    xs = examples(40, seed=1)
    matrix = kernel.gram(xs, xs, threads=2)  # Given both lists, `gram` computes both halves.
    assert matrix == close(matrix.T)
    if case.definite:
        eigenvalues = np.linalg.eigvalsh(matrix)
        assert eigenvalues[0] >= -1e-9 * eigenvalues[-1]


def test_index_follows_any_changes(kernel, expected):
    rng = random.Random(2)
    views = [kernel.view(x) for x in EXAMPLES]
    index, stored, weights = kernel.new_index(), [], np.zeros((0, 2))
    index.reset(2)

    def reweight(slots, changes):
        index.reweight(np.array(slots), changes.copy())
        weights[slots] += changes

    def remove(slot):
        reweight([slot], -weights[[slot]])
        index.remove(slot)
        stored[slot], weights[slot] = stored[-1], weights[-1]
        stored.pop()
        return weights[:-1]

    for step in range(150):
        if not stored or rng.random() < (0.6 if step % 75 < 40 else 0.15):
            stored.append(rng.randrange(len(views)))
            index.append(index.probe(views[stored[-1]]))
            weights = np.vstack([weights, np.zeros(weights.shape[1])])
        elif rng.random() < 0.6:
            weights = remove(rng.randrange(len(stored)))
        if step == 100:
            index.reset(3)
            weights = np.zeros((len(stored), 3))
        if stored:
            slots = rng.sample(range(len(stored)), min(3, len(stored)))
            reweight(slots, np.array([[rng.uniform(-1, 1) for _ in weights[0]] for _ in slots]))

        query = rng.randrange(len(views))
        row = expected[query, stored]
        probe = index.probe(views[query])
        if step % 3:
            both, answer = (
                (index.compare, row) if step % 3 == 1 else (index.evaluate, row @ weights)
            )
            probe, result = both(views[query])
            assert result == close(answer)
            result[:] = np.nan
        assert probe.diagonal == close(expected[query, query])
        asks = [(index.row, row), (index.score, row @ weights)] * 2
        for ask, answer in rng.sample(asks, 4):
            result = ask(probe)
            assert result == close(answer)
            result[:] = np.nan  # The caller owns it.

    while stored:
        weights = remove(0)
    assert index.n_nodes == 0


def test_predicting_stores_nothing(kernel):
    index = kernel.new_index()
    for x in EXAMPLES[:4]:
        index.append(index.probe(kernel.view(x)))
    index.reset(1)
    before = index.nbytes, index.n_nodes
    for x in examples(30, seed=3):
        index.score(index.probe(kernel.view(x)))
    assert (index.nbytes, index.n_nodes) == before


def test_a_kernel_knows_its_own_views(kernel):
    assert all(is_view(kernel, kernel.view(x)) for x in EXAMPLES)
    assert not any(is_view(kernel, wrong) for wrong in (7, [], b"", b"abc", ([],)))


def test_views_are_plain_values(kernel):
    for x in EXAMPLES:
        view = kernel.view(x)
        assert {view} == {kernel.view(copy.deepcopy(x))}
        waiting = [view]
        while waiting:
            part = waiting.pop()
            assert part is None or type(part) in (tuple, str, bytes, int, float, tk.Tree)
            waiting += part if isinstance(part, tuple) else ()


def test_terms_add_up_to_the_kernel(kernel, expected):
    for i in range(4):
        a, b = (kernel.terms(kernel.view(x)) for x in EXAMPLES[i : i + 2])
        assert [(term.weight, term.kernel) for term in a] == kernel.summands()
        total = sum(
            s.weight * s.scale * t.scale * s.kernel.gram_of([s.view], [t.view], 1)[0, 0]
            for s, t in zip(a, b, strict=True)
        )
        assert total == close(expected[i, i + 1])


def test_normalized(kernel, expected):
    norms = np.sqrt(np.diag(expected))
    scales = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
    assert kernel.normalized().gram(EXAMPLES) == close(expected * np.outer(scales, scales))


def test_copies_are_equal(kernel, expected):
    copies = [
        kernel.clone(),
        kernel.clone(kernel._get_params()),  # As River clones a learner's kernel.
        pickle.loads(pickle.dumps(kernel)),
        parse_kernel(kernel_text(kernel), similarity=SIMILARITY),
    ]
    for other in copies:
        assert other == kernel and hash(other) == hash(kernel)
        assert other.gram(EXAMPLES[:4]) == close(expected[:4, :4])
    assert [case.kernel for case in CASES].count(kernel) == 1


def test_immutable(kernel):
    with pytest.raises(AttributeError, match="cannot be changed"):
        kernel.normalize = not kernel.normalize


@pytest.mark.parametrize("bad", [42, None, {"other": 1}])
def test_bad_examples_are_refused(kernel, bad):
    with pytest.raises(tk.InputError, match="example 1"):
        kernel.gram([EXAMPLES[0], bad])


def test_support_set_score_is_the_plain_sum(kernel, expected):
    rng = random.Random(4)
    support, kept = tk.SupportSet(kernel, n_outputs=2), {}
    for _ in range(80):
        weights = np.array([rng.uniform(-1, 1), rng.uniform(-1, 1)])
        action = rng.random()
        if not kept or action < 0.5:
            number = rng.randrange(len(EXAMPLES))
            kept[support.add(EXAMPLES[number], weights)] = number, weights
        elif action < 0.7:
            key = rng.choice(list(kept))
            support.update(key, weights)
            kept[key] = kept[key][0], kept[key][1] + weights
        else:
            key = rng.choice(list(kept))
            support.remove(key)
            del kept[key]
        query = rng.randrange(len(EXAMPLES))
        plain = sum((w * expected[query, number] for number, w in kept.values()), np.zeros(2))
        assert support.score(EXAMPLES[query]) == close(plain)


def test_a_learner_goes_on_alike_after_saving_or_pickling(kernel, tmp_path):
    stream = [(x, "abc"[i % 3]) for i, x in enumerate(examples(36, seed=5))]
    model = tk.OnlineSVM(kernel, budget=8)
    for x, y in stream[:24]:
        model.learn_one(x, y)
    assert 0 < len(model.support) <= 8
    assert model.clone().kernel == kernel

    tk.save(model, tmp_path / "model.otk")
    others = [tk.load(tmp_path / "model.otk"), pickle.loads(pickle.dumps(model))]
    assert [other.kernel for other in others] == [kernel, kernel]
    for x, y in stream[24:]:
        scores = model.decision_one(x)
        assert np.isfinite(list(scores.values())).all()
        model.learn_one(x, y)
        for other in others:
            assert other.decision_one(x) == pytest.approx(scores, abs=1e-6)
            other.learn_one(x, y)
