"""Models of fields, pairs and spans, and of several labels, in a run and in the server."""

import random
import signal

import numpy as np
import pytest

import online_tk as tk

TOPICS = {"card": "card pin wallet", "fee": "fee charge price", "post": "parcel courier post"}


def sentence(rng, topic, number):
    return " ".join([*rng.choices(TOPICS[topic].split(), k=4), f"mark{number}z"])


def ticket(rng, topic, number):
    x = {"subject": "(urgent)", "body": sentence(rng, topic, number), "user": {"seats": number % 3}}
    return x, topic


def tags(rng, topic, number):
    return ticket(rng, topic, number)[0], [topic, "any"]


def pair(rng, topic, number):
    other = rng.choice(list(TOPICS))
    x = {"question": TOPICS[topic], "answer": sentence(rng, other, number)}
    return x, "same" if other == topic else "other"


def candidate(rng, topic, number):
    """Three in a row share a question."""
    question = f"{TOPICS[list(TOPICS)[number // 3 % 3]]} {number // 3}"
    return {"question": question, "answer": sentence(rng, topic, number)}, int(topic in question)


def span(rng, topic, number):
    """Its offsets count the accent as a character of its own."""
    text = f"Cafe\u0301 {topic} and {sentence(rng, 'fee', number)}"
    return {"text": text, "spans": [[6, 6 + len(topic)]]}, topic


FIELDS = ["subject", "body", "user.seats"]
KINDS = {
    "fields": (ticket, lambda: tk.Classifier(fields=FIELDS)),
    "labels": (tags, lambda: tk.MultiLabelClassifier(fields=FIELDS)),
    "pair": (pair, lambda: tk.Classifier(pair=("question", "answer"))),
    "ranker": (candidate, lambda: tk.Ranker(pair=("question", "answer"))),
    "spans": (span, lambda: tk.Classifier(spans="spans")),
}


def examples(kind, count=18):
    rng = random.Random(0)
    return [KINDS[kind][0](rng, list(TOPICS)[n % 3], n) for n in range(count)]


def scores(model, kind):
    return np.array(model.scores_of([x for x, _ in examples(kind, 30)[18:]], 1))


def by_hand(kind):
    model = KINDS[kind][1]()
    lessons = [({"id": str(n)} | x, y) for n, (x, y) in enumerate(examples(kind))]
    if kind == "ranker":
        lessons = [tuple(zip(*lessons[n : n + 3], strict=True)) for n in range(0, 18, 3)]
    for x, y in lessons:
        model.learn_one(x, dict.fromkeys(y, True) if kind == "labels" else y)
    assert scores(model, kind).std() > 0
    return pytest.approx(scores(model, kind), abs=1e-6)


def questions_and_labels(kind):
    numbered = list(enumerate(examples(kind)))
    return [{"id": n} | x for n, (x, _) in numbered], [
        {"id": n, "label": y} for n, (_, y) in numbered
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_learns_late_labels_corrects_and_forgets(kind, tmp_path):
    path = tmp_path / "m"
    questions, labels = questions_and_labels(kind)
    assert len(list(tk.Run(questions, model=KINDS[kind][1](), checkpoint=path))) == 18
    list(tk.Run(labels, checkpoint=path))
    assert scores(tk.load(path), kind) == by_hand(kind)

    other = next(own["label"] for own in labels if own["label"] != labels[5]["label"])
    whole = examples(kind)[4][0]
    broken = whole | {"id": "again", "label": {"no": "label"}}
    changes = [
        {"id": 5, "label": other},
        broken,
        {"id": 3, "forget": True},
        whole | {"forget": True},
    ]
    run = tk.Run(changes, checkpoint=path)
    list(run)
    assert [run.counts[name] for name in ("corrected", "rejected", "forgotten")] == [1, 1, 2]
    assert scores(run.model, kind) != by_hand(kind)
    held = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert [b"mark%dz" % number in held for number in (3, 4, 5)] == [False, False, True]


@pytest.mark.parametrize("kind", KINDS)
def test_the_server_does_the_same_and_describes_it(kind, server):
    jsonschema = pytest.importorskip("jsonschema")
    tk.save(KINDS[kind][1](), server.model)
    description = server.start(model=[]).request("/openapi.json").json

    def post(path, body):
        reply = server.request(path, body).json
        operation = description["paths"][path]["post"]
        for value, part in [
            (body, operation["requestBody"]),
            (reply, operation["responses"]["200"]),
        ]:
            schema = part["content"]["application/json"]["schema"]
            jsonschema.validate(value, schema | {"components": description["components"]})
        return reply

    questions, labels = questions_and_labels(kind)
    described = description["components"]["schemas"]["Record"]["properties"]
    assert {name.partition(".")[0] for name in described} == questions[0].keys()
    post("/predict", questions)
    assert {own["status"] for own in post("/learn", labels)} == {"learned"}
    assert post("/learn", questions[1] | labels[1])["status"] == "repeated"
    server.end(signal.SIGKILL)
    assert scores(tk.load(server.model), kind) == by_hand(kind)

    server.start(model=[])
    why = post("/explain", {"id": 3})
    whole = post("/explain", questions[3])
    assert (why["text"], why["lead"]) == (whole["text"], pytest.approx(whole["lead"]))
    assert len({word["field"] for word in why["words"]}) > 1
    other = next(own["label"] for own in labels if own["label"] != labels[5]["label"])
    assert post("/learn", {"id": 5, "label": other})["status"] == "corrected"
    assert scores(tk.load(server.model), kind) != by_hand(kind)
    assert [own["forgotten"] for own in post("/forget", [{"id": 3}, examples(kind)[4][0]])] == [
        1,
        1,
    ]
    held = server.model.read_bytes()
    assert [b"mark%dz" % number in held for number in (3, 4, 5)] == [False, False, True]
    assert server.request("/predict", {"unknown": 1}).status == 422


def test_other_spans_of_the_same_text_are_another_example():
    records = [
        {"id": id, "text": "Ann met Bob", "spans": [where], "label": id}
        for id, where in [("a", [0, 3]), ("b", [8, 11])]
    ]
    changes = [{"id": "a", "forget": True}, {"id": "b", "label": "c"}]
    run = tk.Run(records + changes, model=tk.Classifier(spans="spans"))
    list(run)
    assert {label for label, n in run.model.summary().classes.items() if n} == {"c"}


def test_a_text_alone_names_a_waiting_example_that_has_other_fields():
    records = [{"id": 1, "text": "Zyxwell", "plan": "free"}, {"text": "Zyxwell", "forget": True}]
    run = tk.Run(records, model=tk.Classifier(fields=["text", "plan"]))
    list(run)
    assert (run.counts["forgotten"], run.counts["waiting"]) == (1, 0)
