import itertools
import random

import numpy as np
import pytest

from online_tk.learners.ranking_metrics import RankingMetrics


def measured(relevance, scores):
    metrics = RankingMetrics()
    metrics.update(relevance, scores)
    return metrics.get()


def test_a_ranking_small_enough_to_check_by_eye():
    found = measured([0, 2, 0, 1], [4, 3, 2, 1])
    assert found == {"groups": 1, "map": (1 / 2 + 2 / 4) / 2, "mrr": 1 / 2}


def test_ties_count_as_the_mean_over_their_orders():
    rng = random.Random(0)
    for _ in range(60):
        relevance = [True, False, *(rng.random() < 0.5 for _ in range(rng.randint(0, 4)))]
        scores = [rng.randint(0, 2) for _ in relevance]
        precisions, reciprocals = [], []
        for order in itertools.permutations(range(len(scores))):
            ranked = sorted(order, key=lambda i: -scores[i])
            ranks = [rank for rank, i in enumerate(ranked, 1) if relevance[i]]
            precisions.append(np.mean([k / rank for k, rank in enumerate(ranks, 1)]))
            reciprocals.append(1 / ranks[0])
        expected = {"groups": 1, "map": np.mean(precisions), "mrr": np.mean(reciprocals)}
        assert measured(relevance, scores) == pytest.approx(expected)


@pytest.mark.parametrize("relevance", [[1, 2], [0, -1], np.array([True, True])])
def test_groups_that_no_order_could_get_wrong_are_left_out(relevance):
    assert measured(relevance, [1.0, 2.0]) == {"groups": 0, "map": 0.0, "mrr": 0.0}
