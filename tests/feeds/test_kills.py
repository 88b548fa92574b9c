import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import online_tk as tk
from tests.feeds.helpers import PATIENCE, mixed_records, new_model

ANSWERS, WINDOW, EVERY = 400, 12, 7


def with_corrections(records):
    """Every tenth label is replaced by the next record, and every fortieth example forgotten."""
    found = []
    for number, record in enumerate(records):
        found.append(record)
        if "label" in record and number % 10 == 0:
            found.append({"id": record["id"], "label": "other"})
        if number % 40 == 5:
            found.append({"id": record["id"], "forget": True})
    return found


@pytest.mark.parametrize(("kind", "kills"), [("file", 20), ("redis", 8), ("kafka", 8)])
def test_killed_often_it_ends_as_a_run_that_never_was(
    kind, kills, request, feed, checkpoint, tmp_path
):
    records = with_corrections(mixed_records(ANSWERS))
    if kind == "redis":
        stream = request.getfixturevalue("stream")
        stream.add(*({name: str(value) for name, value in r.items()} for r in records))
        feed = stream.url
    elif kind == "kafka":  # A label is seldom in its example's partition.
        cluster = request.getfixturevalue("cluster").create(3)
        for number, record in enumerate(records):
            cluster.add(number % 3, record, timestamp=10_000 * (number + 1))
        feed = cluster.url
    else:
        feed.write_text("".join(json.dumps(record) + "\n" for record in records))
    calm = tk.Run(tk.Feed(feed, follow=False), model=new_model(), window=WINDOW, bad_records="skip")
    expected = list(calm)
    if kind == "kafka":
        in_order = tk.Run(records, model=new_model(), window=WINDOW)
        assert (list(in_order), in_order.counts) == (expected, calm.counts)

    output = tmp_path / "answers"
    command = [sys.executable, "-m", "tests.feeds.killer", kills, ANSWERS, output]
    command += ["run", feed, "--model", checkpoint, "--kernel", "sst", "--budget", 40, "--follow"]
    command += ["--window", WINDOW, "--checkpoint-every", EVERY, "--bad-records", "skip", "--quiet"]
    done = subprocess.run(
        list(map(str, command)),
        cwd=Path(__file__).parents[2],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # A fork takes no threads along.
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE,
    )
    assert json.loads(done.stdout or "0") == [-signal.SIGKILL] * kills + [0], done.stderr

    with tk.Run(feed, checkpoint=checkpoint) as survivor:
        assert survivor.counts == calm.counts
        assert all(calm.counts.values()) and calm.counts.keys() >= {"corrected", "forgotten"}
        for x, _ in tk.datasets.Questions(seed=9).take(50):
            scores = calm.model.decision_one(x)
            assert survivor.model.decision_one(x) == pytest.approx(scores, abs=1e-6)

    # A consumer sees every answer, and some again, unchanged.
    seen = [json.loads(line) for line in output.read_text().splitlines()]
    assert ANSWERS < len(seen) <= ANSWERS + kills * EVERY
    assert list(dict.fromkeys(line["n"] for line in seen)) == list(range(1, ANSWERS + 1))
    for line in seen:
        answer = expected[line["n"] - 1]
        assert (line["id"], line["label"]) == (answer.id, answer.label)
        assert line["probabilities"] == pytest.approx(answer.probabilities, abs=1e-6)
    assert not list(tmp_path.glob(".*.part"))
