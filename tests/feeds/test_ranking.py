import json

import pytest

import online_tk as tk
from online_tk.cli import main
from tests.feeds.helpers import append

PROBES = [f"(S (N w{number}) (V {verb}))" for number in range(3) for verb in ("good", "poor")]


def candidate(group, place, label=None):
    """The first of a group is its good one."""
    tree = f"(S (N w{group}) (V {'poor' if place else 'good'}) (P p{group}x{place}))"
    return {"id": f"{group}.{place}", "group": group, "tree": tree, "label": label}


def labelled(groups):
    return [candidate(group, place, int(not place)) for group in groups for place in range(3)]


def finished(records, **options):
    run = tk.Run(records, model=tk.Ranker(tk.kernels.SST()), **options)
    list(run)
    return run


def scores(*lessons):
    """Those of a ranker that is taught these lists of records."""
    model = tk.Ranker(tk.kernels.SST())
    for records in lessons:
        model.learn_one([own["tree"] for own in records], [own["label"] for own in records])
    return pytest.approx(model.predict_one(PROBES), abs=1e-6)


def test_a_stop_inside_a_group_changes_nothing(feed, checkpoint):
    append(feed, "".join(json.dumps(own) + "\n" for own in labelled(range(3))))
    answers = []
    for _ in range(10):
        run = tk.Run(feed, model=tk.Ranker(tk.kernels.SST()), checkpoint=checkpoint)
        answers += [(answer.label, run.stop())[0] for answer in run]
    assert len(answers) == 9 and answers[6] > answers[7]
    assert tk.load(checkpoint).predict_one(PROBES) == scores(*(labelled([n]) for n in range(3)))


def test_a_late_label_is_learned_against_the_others_of_its_group():
    first, second = labelled([0]), labelled([1])
    late = [{"id": own["id"], "label": own["label"]} for own in (*first[1:], *second, first[0])]
    run = finished([own | {"label": None} for own in first + second] + late)
    assert run.counts["joined"] == 6
    assert run.model.predict_one(PROBES) == scores(second, [*first[1:], first[0]])


def test_a_candidate_is_corrected_or_forgotten_whether_or_not_it_was_learned(
    checkpoint,
):
    swapped = [{"id": "0.0", "label": 0}, {"id": "0.1", "label": 1}]
    for between in ([], labelled([1])):
        model = finished(labelled([0]) + between + swapped).model
        was_good, is_good, _ = model.predict_one([own["tree"] for own in labelled([0])])
        assert is_good > was_good
    erasures = [{"id": id, "forget": True} for id in ("0.0", "1.0")]
    run = finished(labelled([0, 1]) + erasures, checkpoint=checkpoint)
    assert run.counts["forgotten"] == 2
    assert [word in checkpoint.read_bytes() for word in (b"p0x0", b"p1x0", b"p1x1")] == [0, 0, 1]


def test_the_command_corrects_a_relevance(checkpoint):
    finished(labelled([0]), checkpoint=checkpoint)
    assert main(["correct", "--model", str(checkpoint), "--id", "0.2", "--label", "2"]) == 0
    first, _, last = tk.load(checkpoint).predict_one([own["tree"] for own in labelled([0])])
    assert last > first


def test_a_label_needs_a_group_and_a_number(caplog):
    run = finished([candidate(None, 0, 1), candidate(0, 0, "high"), candidate(None, 1)])
    assert (run.counts["rejected"], run.counts["learned"]) == (2, 0)
    assert "has no group 'group'" in caplog.messages[0]
