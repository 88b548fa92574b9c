import io
import json
import signal
import socket

import numpy as np
import pytest

import online_tk as tk
from online_tk.cli import main
from online_tk.recipes.building import LEARNERS
from online_tk.streaming.server.requests import MAX_BATCH, MAX_BODY
from tests.feeds.helpers import PATIENCE, record

SECRET = {"id": "s", "text": "I am Zyxwell Quorrin", "tree": "(S (N Zyxwell) (N Quorrin))"}


def unlabelled(number):
    return record(number, None)


def statuses(reply):
    return [result["status"] for result in reply.json]


def test_it_answers_and_learns_as_a_run_does(server):
    records = [
        {"id": number, "tree": str(x["tree"]), "label": y}
        for number, (x, y) in enumerate(tk.datasets.Questions().take(40))
    ]
    feed = io.StringIO("".join(json.dumps(r) + "\n" for r in records))
    run = tk.Run(feed, model=tk.OnlineSVM(tk.kernels.SST()))
    server.start()
    for sent, expected in zip(records, run, strict=True):
        answer = server.request("/predict", sent).json
        assert list(answer) == ["id", "label", "probabilities", "n"]
        assert (answer["id"], answer["label"], answer["n"]) == (
            sent["id"],
            expected.label,
            expected.n,
        )
        assert answer["probabilities"] == pytest.approx(expected.probabilities, abs=1e-6)
        late = {"id": sent["id"], "label": sent["label"]}
        assert server.request("/learn", late).json == {"id": sent["id"], "status": "learned"}
    assert server.request("/health").json["joined"] == 40
    assert server.end() == 0
    assert "answered 40, learned 40" in server.log
    assert tk.load(server.model).classes == run.model.classes


def test_a_run_joins_the_servers_examples_even_after_a_kill(server):
    server.start().request("/predict", [unlabelled(1), unlabelled(2)])
    server.request("/learn", {"id": "r1", "label": "a"})
    server.end(signal.SIGKILL)
    run = tk.Run(io.StringIO('{"id": "r2", "label": "b"}'), checkpoint=server.model)
    list(run)
    assert (run.model.classes, run.counts["joined"]) == (["a", "b"], 2)


def test_a_retry_is_learned_once_and_another_label_corrects(server):
    batch = [
        record(1, "a"),
        record(2, "b"),
        unlabelled(3) | {"label": "a"},
        {"id": "r3", "label": "b"},
    ]
    assert statuses(server.start().request("/learn", batch)) == [*["learned"] * 3, "repeated"]
    assert statuses(server.request("/learn", batch)) == ["repeated"] * 4
    assert server.request("/predict", unlabelled(1)).json["label"] == "a"
    for status in ("corrected", "repeated"):
        assert server.request("/learn", {"id": "r1", "label": "b"}).json["status"] == status
    server.end(signal.SIGKILL)
    assert server.start().request("/predict", unlabelled(1)).json["label"] == "b"
    health = server.request("/health").json
    assert (health["learned"], health["corrected"]) == (3, 1)


def test_what_is_forgotten_has_left_the_disk_when_the_answer_comes(server):
    def holders():
        return [f.name for f in server.model.parent.iterdir() if b"Zyxwell" in f.read_bytes()]

    server.start().request("/learn", [record(1, "a"), SECRET | {"label": "b"}])
    server.request("/predict", SECRET | {"id": "again"})
    assert server.request("/explain", {"id": "s"}).json["label"] == "b"
    assert holders()
    assert server.request("/forget", {"id": "s"}).json == {
        "id": "s",
        "forgotten": True,
        "weight": "removed",
    }
    assert holders() == []
    assert server.request("/forget", [SECRET]).json == [
        {"id": "s", "forgotten": False, "weight": "unknown"}
    ]
    assert server.request("/explain", {"id": "s"}).status == 404


BAD = [
    ("/learn", b'{"tree": ', 400, "not valid JSON"),
    ("/learn", b"\xff\xfe", 400, "UTF-8"),
    ("/learn", b'{"f": 1e999}', 400, "finite"),
    ("/learn", b"[" * 100_000, 400, "nested"),
    ("/learn", "text", 422, "expected an object"),
    ("/learn", {}, 422, "no fields"),
    ("/learn", unlabelled(5), 422, "no label"),
    ("/learn", [record(5), {"tree": "(S", "label": "a"}], 422, "record 2: field 'tree'"),
    ("/learn", [record(5), {"size": 3, "label": "a"}], 422, "record 2: no field holds a Tree"),
    ("/learn", [record(5), record(6, "cardd")], 422, "did you mean 'card'"),
    ("/learn", record(5, ["a", "card"]), 422, "one label"),
    ("/learn", [record(5), {"id": "gone", "label": "a"}], 404, "record 2: no recent example"),
    ("/learn", [record(5)] * (MAX_BATCH + 1), 413, "limit is 1,000"),
    ("/predict", [unlabelled(5), {"id": 6}], 422, "record 2"),
    ("/predict", {"id": [1]}, 422, "an id must be"),
    ("/forget", [{"id": "r1"}, {"size": 3}], 422, "record 2"),
    ("/relabel", {"a": "card", "gone": "a"}, 422, "no class 'gone'"),
    ("/relabel", ["a"], 422, "expected an object"),
    ("/explain", {"id": "gone"}, 404, "gone"),
    ("/learn", None, 405, "method"),
    ("/teach", {}, 404, "/openapi.json"),
]


def test_a_bad_request_names_its_cause_and_changes_nothing(server):
    server.start("--labels", "a,card").request("/learn", record(1))
    before = server.request("/health").json
    for path, body, status, cause in BAD:
        found, message = server.request(path, body).refusal
        assert (found, cause in message) == (status, True), message
    assert server.request("/health").json == before
    server.end(signal.SIGKILL)
    assert server.start().request("/health").json == before


def test_a_large_body_is_refused_whether_or_not_it_says_its_length(server):
    headers = {"Content-Length": str(MAX_BODY + 1)}
    assert server.start().request("/predict", b"", headers).refusal[0] == 413
    connection = server.connect()
    pieces = [b" " * MAX_BODY, b" "]
    connection.request("POST", "/predict", pieces, {"Content-Type": "application/json"})
    assert connection.getresponse().status == 413
    connection.close()


def test_overload_is_refused_at_once_and_holds_up_nothing_else(server):
    slow = server.start("--max-pending", 1).connect()
    body = json.dumps(record(1)).encode()
    headers = {"Content-Type": "application/json", "Content-Length": len(body)}
    slow.request("POST", "/learn", body[:5], headers)
    assert server.request("/predict", unlabelled(2)).status == 200
    refused = server.request("/learn", record(2))
    assert (refused.status, refused.headers["retry-after"]) == (503, "1")
    slow.send(body[5:])
    assert slow.getresponse().status == server.request("/learn", record(2)).status == 200
    slow.close()


def test_doubt_and_metrics(server):
    server.start("--top", 1, "--confidence", 1, "--ask", 0.5)
    server.request("/learn", [record(n, "ab"[n % 2]) for n in range(6)])
    answers = server.request("/predict", [{"tree": "(S new)"}] * 10).json
    assert {(a["label"], a["unsure"], len(a["probabilities"])) for a in answers} == {
        (None, True, 1)
    }
    assert 0 < sum(answer["ask"] for answer in answers) <= 5

    from prometheus_client.parser import text_string_to_metric_families

    families = text_string_to_metric_families(server.request("/metrics").text)
    samples = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert samples["online_tk_records_total", "learned"] == 6
    assert samples["online_tk_requests_total", "/predict", "200"] == 1


@pytest.mark.parametrize(
    ("learner", "label"),
    [("classifier", "a"), ("multilabel", ["a"]), ("svr", 1.5), ("novelty", "a")],
)
def test_the_description_has_every_field_of_every_body_and_answer(server, learner, label):
    jsonschema = pytest.importorskip("jsonschema")
    description = server.start("--learner", learner, model=[]).request("/openapi.json").json

    def closed(schema):
        """So that a field which is not described is an error."""
        if isinstance(schema, list):
            return list(map(closed, schema))
        if not isinstance(schema, dict):
            return schema
        shut = {"additionalProperties": False} if "properties" in schema else {}
        return shut | {key: closed(value) for key, value in schema.items()}

    def check(value, content):
        schema = content["content"]["application/json"]["schema"]
        jsonschema.validate(value, closed(schema | {"components": description["components"]}))

    sent = [
        ("/predict", SECRET),
        ("/learn", [SECRET | {"label": label}, record(1, label), record(2, "b")]),
        ("/learn", [SECRET | {"label": label}, record(1, label)]),
        ("/predict", [SECRET]),
        ("/explain", SECRET),
        ("/explain", {"id": "gone"}),
        ("/forget", {"id": "s"}),
        ("/relabel", {"a": "c"}),
        ("/health", None),
    ]
    assert {path for path, _ in sent} | {"/metrics"} == description["paths"].keys()
    for path, body in sent:
        [operation] = description["paths"][path].values()
        reply = server.request(path, body)
        check(json.loads(reply.text), operation["responses"][str(reply.status)])
        if body is not None:
            check(body, operation["requestBody"])


def test_relabelling_survives_a_kill_and_reaches_the_recent_labels(server):
    server.start().request("/learn", [record(1, "Aa"), record(2, "b"), record(3, "junk")])
    assert server.request("/relabel", {"Aa": "a", "junk": None}).json == {"classes": ["a", "b"]}
    server.end(signal.SIGKILL)
    assert tk.load(server.model).classes == ["a", "b"]
    assert statuses(server.start().request("/learn", [record(1, "a")])) == ["repeated"]


def test_head_a_trailing_slash_an_offer_of_http_2_and_idle_connections(server):
    server.start(IDLE_SECONDS="0.2")
    assert server.request("/health", method="HEAD")[:2] == (200, "")
    assert server.request("/learn/", record(1)).json["status"] == "learned"
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}
    assert server.request("/learn", record(1), offer).json["status"] == "repeated"
    for sent in (b"", b"GET /hea", b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\nG"):
        with socket.create_connection(("127.0.0.1", server.port), PATIENCE) as idle:
            idle.sendall(sent)
            while idle.recv(4096):  # It ends only when the server closes the connection.
                pass


def test_headers_that_never_end_lose_their_connection(server):
    server.start(IDLE_SECONDS=str(PATIENCE))
    with socket.create_connection(("127.0.0.1", server.port), PATIENCE) as endless:
        endless.sendall(b"GET /health HTTP/1.1\r\nNote: ")
        with pytest.raises(ConnectionError):
            for _ in range(500):
                endless.sendall(b"a" * 65536)
    assert server.request("/health").status == 200


def test_labels_that_are_not_ascii_or_not_text_come_back_as_ascii_json(server):
    model = tk.OnlineSVM()
    model.learn_one(record(1)["tree"], True)
    tk.save(model, server.model)
    assert server.start(model=[]).request("/predict", unlabelled(1)).json["label"] is True
    server.request("/learn", record(2, "é\x9b"))
    reply = server.request("/predict", unlabelled(2) | {"id": 2**70})
    assert reply.text.isascii() and reply.json["id"] == 2**70
    assert list(reply.json["probabilities"]) == ["true", "false", "é\x9b"]


def test_a_regressor_learns_once_and_takes_a_second_target(server):
    server.start("--learner", "svr")
    assert statuses(server.request("/learn", [record(1, 2.5)] * 2)) == ["learned", "repeated"]
    assert server.request("/learn", record(1, 3)).json["status"] == "corrected"
    assert server.request("/learn", [record(2, 1), record(3, 1e300)]).status == 422
    assert server.request("/predict", unlabelled(1)).json["value"] > 0
    assert server.request("/health").json["learned"] == 1


def test_a_second_set_of_labels_corrects_a_multi_label_model(server):
    server.start("--learner", "multilabel")
    server.request("/learn", [record(1, ["a", "b"]), record(2, ["b"]), record(3, ["a"])])
    assert statuses(server.request("/learn", [{"id": "r1", "label": ["c"]}])) == ["corrected"]
    assert server.request("/predict", unlabelled(1)).json["labels"] == ["c"]


def test_without_keep_text_no_text_is_on_the_disk_and_no_label_is_lost(server):
    def held():
        return any(b"zyxwell" in f.read_bytes().lower() for f in server.model.parent.iterdir())

    tickets = [{"id": n, "text": f"Zyxwell asks {word}"} for n, word in enumerate("xyz")]
    server.start(model=[]).request("/learn", tickets[0] | {"label": "a"})
    server.end(signal.SIGKILL)
    assert held()
    server.start("--no-keep-text", model=[])
    assert not held()
    server.request("/predict", tickets[1])
    for sent in ({"id": 1, "label": "b"}, tickets[2] | {"label": "c"}, {"id": 1, "label": "d"}):
        assert server.request("/learn", sent).status == 200 and not held()
    server.request("/predict", tickets[1])
    server.end(signal.SIGKILL)
    assert tk.load(server.model).predict_many(tickets) == ["a", "d", "c"] and not held()
    assert statuses(server.start(model=[]).request("/learn", [tickets[2] | {"label": "c"}])) == [
        "repeated"
    ]


def test_of_three_ids_with_one_text_only_the_one_that_is_named_changes(server):
    same = [{"id": id, "text": "My card is late", "label": "a"} for id in "xyz"]
    server.start(model=[]).request("/learn", same)
    for sent in ({"id": "x", "label": "b"}, same[1] | {"text": "My PIN is lost", "label": "c"}):
        assert server.request("/learn", sent).json["status"] == "corrected"
    assert statuses(server.request("/learn", same[2:])) == ["repeated"]
    assert tk.load(server.model).summary().classes == {"a": 1, "b": 1, "c": 1}


# `learn` solves the cutting-plane SVM as a batch, so its steps are not those of a stream.
@pytest.mark.parametrize("learner", [name for name in LEARNERS if name != "cutting-plane"])
def test_every_learner_ends_the_same_from_learn_run_and_serve(learner, server, tmp_path):
    records = []
    for number, (x, y) in enumerate(tk.datasets.Questions().take(24)):
        label = {"multilabel": [y, "any"], "svr": len(y), "ranker": number % 2}.get(learner, y)
        group = {"group": number // 4} if learner == "ranker" else {}
        records.append({"id": number, "tree": str(x["tree"]), "label": label} | group)
    feed = tmp_path / "feed.jsonl"
    feed.write_text("".join(json.dumps(own) + "\n" for own in records))

    def status(command, *words):
        model = ["--model", str(tmp_path / command), "--learner", learner]
        return main([command, *map(str, words), *model])

    grouping = ["--group", "group"] if learner == "ranker" else []
    assert status("learn", feed, "--no-shuffle", *grouping) == status("run", feed, "--quiet") == 0
    server.start("--learner", learner, model=[])
    assert set(statuses(server.request("/learn", records))) == {"learned"}
    server.end(signal.SIGKILL)
    probes = [x for x, _ in tk.datasets.Questions(seed=5).take(10)]
    learned, *others = (
        np.array(tk.load(path).scores_of(probes, 1))
        for path in (tmp_path / "learn", tmp_path / "run", server.model)
    )
    assert learned.std() > 0
    assert others == [pytest.approx(learned, abs=1e-6)] * 2


def test_the_default_model_takes_a_csv_then_texts_and_corrections(server, tmp_path, monkeypatch):
    monkeypatch.delenv("ONLINE_TK_SPACY_MODEL", raising=False)
    table = tmp_path / "tickets.csv"
    table.write_text("body,queue\nMy card is late,card\nWhat is the rate?,rates\n")
    flags = ["--text-from", "body", "--label-from", "queue", "--model", str(server.model)]
    assert main(["learn", str(table), *flags]) == 0
    ticket = {"id": 1, "text": "Zyxwell lost his PIN"}
    server.start(model=[]).request("/learn", {"id": 1, "body": ticket["text"], "queue": "rates"})
    assert server.request("/learn", {"id": 1, "label": "pin"}).json["status"] == "corrected"
    assert server.request("/predict", ticket).json["label"] == "pin"
    assert server.request("/explain", {"id": 1}).json["neighbors"][0]["text"] == ticket["text"]
    assert server.request("/forget", {"id": 1}).json["forgotten"]
    assert b"zyxwell" not in server.model.read_bytes().lower()
