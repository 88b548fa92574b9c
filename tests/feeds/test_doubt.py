import io
import json
import pickle
import random

import pytest

import online_tk as tk
from tests.feeds.helpers import append, mixed_records, new_model


def synthetic(n, accuracy_at):
    """Two-class answers, each with a label that it matches with the chance `accuracy_at(p)`."""
    rng = random.Random(0)
    for _ in range(n):
        p = 1 - 0.5 * rng.random() ** 2
        yield {"a": p, "b": 1 - p}, "a" if rng.random() < accuracy_at(p) else "b"


@pytest.mark.parametrize("accuracy_at", [lambda p: p, lambda p: p**2], ids=["true", "too high"])
@pytest.mark.parametrize("labelled", [1.0, 0.2], ids=["all", "mostly the unsure"])
def test_it_holds_a_precision_and_answers_all_that_it_can(accuracy_at, labelled):
    doubt, rng, given = tk.Doubt(precision=0.9), random.Random(1), []
    for number, (probabilities, y) in enumerate(synthetic(9000, accuracy_at)):
        verdict = doubt.judge(probabilities)
        if verdict.unsure or rng.random() < labelled:
            doubt.update(verdict, y)
        if number >= 1000 and not verdict.unsure:
            given.append(accuracy_at(verdict.confidence))
    assert sum(given) / len(given) == pytest.approx(0.915, abs=0.015)


def test_a_sample_of_labels_restores_the_precision_once_some_questions_fit_no_class():
    doubt, rng, given = tk.Doubt(precision=0.95), random.Random(1), []
    for number, (probabilities, y) in enumerate(synthetic(7000, lambda p: p)):
        verdict = doubt.judge(probabilities)
        if number >= 3000 and rng.random() < 2 * (1 - verdict.confidence):
            y = "none of them"
        if number < 3000 or rng.random() < 0.1:
            doubt.update(verdict, y)
        if number >= 3000 and not verdict.unsure:
            given.append(verdict.label == y)
    assert sum(given) / len(given) > 0.945 and len(given) > 600


def test_a_model_that_is_sure_and_wrong_gets_no_answer_through():
    doubt = tk.Doubt(precision=0.9)
    for number in range(200):
        verdict = doubt.judge({"a": 1.0})
        doubt.update(verdict, "ab"[number % 2])
    assert (verdict.unsure, verdict.label, verdict.guess) == (True, None, "a")


def test_it_asks_for_the_closest_calls_and_never_more_than_its_share():
    doubt, asked, others = tk.Doubt(ask=0.3), [], []
    for number, (probabilities, _) in enumerate(synthetic(2000, lambda p: p), 1):
        verdict = doubt.judge(probabilities)
        (asked if verdict.ask else others).append(verdict.margin)
        assert len(asked) <= 0.3 * number + 1e-9
    assert len(asked) > 0.28 * 2000
    assert sum(margin < sorted(others)[100] for margin in asked) > 0.9 * len(asked)


def test_before_any_learning_it_is_unsure_and_can_ask():
    verdict = tk.Doubt(confidence=0.5, ask=1).judge({})
    assert verdict[:4] == (None, {}, True, True)
    assert not tk.Doubt(top=1).judge({}).unsure


@pytest.mark.parametrize("given", [{"top": 0}, {"precision": 95}, {"ask": float("nan")}])
def test_bad_arguments(given):
    with pytest.raises(tk.InputError):
        tk.Doubt(**given)


def test_only_a_classifier_can_doubt():
    with pytest.raises(tk.InputError, match="OnlineSVR"):
        tk.Run(io.StringIO(), model=tk.OnlineSVR(), doubt=tk.Doubt(top=1))


def test_a_resumed_run_doubts_as_one_that_never_stopped(feed, checkpoint):
    def answers(**options):
        doubt = tk.Doubt(top=2, precision=0.8, ask=0.3)
        return list(tk.Run(feed, model=new_model(), doubt=doubt, bad_records="skip", **options))

    lines = [json.dumps(record) + "\n" for record in mixed_records(160)]
    found = []
    for part in (lines[:110], lines[110:]):
        append(feed, "".join(part))
        found += answers(checkpoint=checkpoint)
    assert [(a.label, a.unsure, a.ask) for a in found] == [
        (a.label, a.unsure, a.ask) for a in answers()
    ]
    assert {a.unsure for a in found} == {a.ask for a in found} == {True, False}
    _, _, _, probabilities, _ = found[-1]
    assert list(probabilities.values()) == sorted(probabilities.values(), reverse=True)[:2]
    assert pickle.loads(pickle.dumps(found[0])).unsure
