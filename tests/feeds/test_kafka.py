import json
import re
import sys

import pytest

import online_tk as tk
from online_tk.cli import main
from online_tk.streaming.feeds import kafka, partitions
from tests.feeds.helpers import Background, eventually, ids, names, new_model, record
from tests.feeds.kafka_mock import BROKERS, TOPIC

SECRET = "made-up-for-this-test"


def once(cluster, **options):
    return tk.Feed(cluster.url, follow=False, **options)


def finished(cluster, checkpoint=None):
    run = tk.Run(once(cluster), model=new_model(), checkpoint=checkpoint)
    return [answer.id for answer in run], run.counts


def test_a_topic_is_followed_resumed_and_committed_to_a_group(cluster, checkpoint):
    cluster.create(2)
    with Background(cluster.url, checkpoint, checkpoint_seconds=0.05) as live:
        cluster.add(0, record(1), record(2))
        live.expect(names(1, 2))
        eventually(lambda: cluster.committed("online-tk.model.otk", 2) == [2, 0])
    cluster.add(1, record(3))
    moved = f"kafka://{cluster.brokers.split(',')[0]}/{TOPIC}"
    feed = tk.Feed(moved, follow=False, kafka_config={"group.id": "mine"})
    assert ids(feed, checkpoint) == names(3)
    assert cluster.committed("mine", 2) == [2, 1]
    assert ids(feed, checkpoint) == []
    assert len(ids(feed, checkpoint, rewind=True)) == 3


def test_a_backlog_is_merged_by_time_though_little_of_it_is_held(cluster, monkeypatch):
    monkeypatch.setattr(partitions, "AHEAD", 3000)
    cluster.create(3)
    for number in range(60):
        cluster.add([0, 0, 0, 1, 2][number % 5], record(number), timestamp=1000 + number)
    assert ids(once(cluster)) == names(*range(60))


def test_a_label_waits_a_moment_for_its_example_in_another_partition(cluster, monkeypatch):
    cluster.create(2)
    cluster.add(0, {"id": "r1", "label": "a"}, {"id": "never", "label": "a"}, timestamp=1000)
    cluster.add(1, record(1, None), timestamp=1005)
    _, counts = finished(cluster)
    assert (counts["joined"], counts["unmatched"]) == (1, 1)
    with Background(cluster.url) as live:
        eventually(lambda: live.run.counts["unmatched"] == 1)
        monkeypatch.setattr(partitions, "GRACE", 1000)
        cluster.add(0, {"id": "r2", "label": "b"})
        live.expect(names(1))
        cluster.add(1, record(2, None))
        eventually(lambda: live.run.counts["joined"] == 2)


def test_what_a_message_may_hold(cluster, checkpoint, caplog):
    framed = b"\0\0\0\0\7" + json.dumps(record(1)).encode()
    bad = [b"{broken", b"\xff", b"[1]", b"", {"size": 3}]
    cluster.create(1).add(0, {"tree": "(S a)"}, None, *bad, framed, {"id": "0:0", "label": "x"})
    found, counts = finished(cluster, checkpoint)
    assert (found, counts["joined"], counts["rejected"]) == (["0:0", "r1"], 1, 5)
    assert re.findall(r"partition 0, offset (\d+)", caplog.text) == list("23456")


def test_records_that_expire_unread_are_counted_once(cluster, checkpoint, caplog):
    cluster.create(2).add(0, *map(record, range(3)))
    cluster.expire(0, before=1)  # It goes before the first look, and so is not the model's loss.
    assert finished(cluster, checkpoint)[0] == names(1, 2)
    cluster.expire(0, before=3)
    assert "lost" not in finished(cluster, checkpoint)[1] and not caplog.text
    cluster.add(0, *map(record, range(3, 6)))
    cluster.add(1, record(6))
    cluster.expire(0, before=5)
    cluster.expire(1, before=1)
    for expected in (names(5), []):
        found, counts = finished(cluster, checkpoint)
        assert (found, counts["lost"]) == (expected, 3)
    assert caplog.text.count("expired before") == 2


@pytest.mark.parametrize("size", [1, 4])
def test_a_topic_that_is_made_again_is_read_from_its_start(cluster, checkpoint, caplog, size):
    cluster.create(1).add(0, record(1), record(2), record(3))
    finished(cluster, checkpoint)
    cluster.tell("topic_delete", TOPIC)
    cluster.create(1).add(0, *map(record, range(10, 10 + size)))
    assert finished(cluster, checkpoint)[0] == names(*range(10, 10 + size))
    assert caplog.text.count("was deleted") == 1


def test_a_new_topic_and_a_new_partition_are_picked_up(cluster, caplog, monkeypatch):
    shown = [0]

    class Consumer(cluster.kafka.Consumer):
        """The mock cannot add a partition, so one is hidden at first."""

        def list_topics(self, *arguments):
            found = super().list_topics(*arguments)
            topic = found.topics[TOPIC]
            topic.partitions = {n: own for n, own in topic.partitions.items() if n in shown}
            return found

    monkeypatch.setattr(cluster.kafka, "Consumer", Consumer)
    monkeypatch.setattr(kafka, "LOOK_SECONDS", 0.1)
    with pytest.raises(tk.InputError, match="Unknown topic"):
        finished(cluster)
    with Background(cluster.url) as live:
        eventually(lambda: "waiting for it" in caplog.text)
        cluster.create(2).spread([(1, record(2)), (0, record(1))])
        live.expect(names(1))
        shown.append(1)
        live.expect(names(1, 2))


def test_only_committed_records_are_asked_for(cluster, monkeypatch):
    """The mock does not hold back the others, as a broker would."""
    asked = []
    consumer = cluster.kafka.Consumer
    monkeypatch.setattr(cluster.kafka, "Consumer", lambda own: asked.append(own) or consumer(own))
    producer = cluster.create(1).client(cluster.kafka.Producer, transactional_id="t")
    producer.init_transactions(60)
    for number in (1, 2):
        producer.begin_transaction()
        producer.produce(TOPIC, json.dumps(record(number)))
        producer.commit_transaction(60)
    assert ids(once(cluster, kafka_config={"isolation.level": "read_uncommitted"})) == names(1, 2)
    assert [own["isolation.level"] for own in asked] == ["read_committed"]


def test_lost_brokers_are_tried_again_while_checkpoints_go_on(cluster, checkpoint, caplog):
    cluster.create(1).add(0, record(1))
    with Background(cluster.url, checkpoint, checkpoint_seconds=0.5) as live:
        eventually(lambda: live.ids == names(1))
        for broker in range(1, BROKERS + 1):
            cluster.tell("broker_set_down", broker)
        eventually(lambda: "trying again" in caplog.text)
        eventually(lambda: tk.load(checkpoint).summary().seen == 1)
        for broker in range(1, BROKERS + 1):
            cluster.tell("broker_set_up", broker)
        cluster.add(0, record(2))
        live.expect(names(1, 2))


@pytest.fixture
def error(cluster, checkpoint, tmp_path, capfd):
    """The one line with which the command ends, given its properties."""

    def line_of(*properties, url=cluster.url):
        (tmp_path / "client").write_text("\n".join(["# A comment", "", *properties]))
        words = ["run", url, "--model", checkpoint, "--kafka-config", tmp_path / "client"]
        assert main(list(map(str, words))) == 1
        [line] = capfd.readouterr().err.splitlines()
        assert SECRET not in line and not checkpoint.exists()
        return line

    return line_of


def test_each_fault_gets_one_line_with_its_cause_and_no_secret(cluster, error, monkeypatch):
    sasl = ["sasl.mechanism=PLAIN", "sasl.username = me", f"sasl.password={SECRET}"]
    assert "SASL" in error("security.protocol=sasl_plaintext", *sasl)
    assert "JAAS" in error(f'sasl.jaas.config=Plain required password="{SECRET}";')
    assert "line 3: expected name=value" in error(f"{SECRET}==")
    assert "no.such" in error("no.such=1")
    assert "a password goes in" in error(url=cluster.url.replace("//", f"//me:{SECRET}@"))
    for broker in range(1, BROKERS + 1):
        cluster.tell("broker_set_down", broker)
    assert "Connection refused" in error()
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    assert ".[kafka]" in error()


def test_no_property_is_saved(cluster, checkpoint):
    cluster.create(1).add(0, record(1))
    assert ids(once(cluster, kafka_config={"sasl.password": SECRET}), checkpoint) == names(1)
    assert SECRET.encode() not in checkpoint.read_bytes()
