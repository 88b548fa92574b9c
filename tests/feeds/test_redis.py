import re

import pytest

import online_tk as tk
from online_tk.streaming.feeds import redis_streams
from tests.feeds.helpers import Background, eventually, ids, names, new_model, record


def once(url):
    return tk.Feed(url, follow=False)


def test_a_stream_is_followed_and_resumed(stream, checkpoint):
    with Background(stream.url, checkpoint) as live:
        stream.add(record(1), record(2))
        eventually(lambda: live.ids == names(1, 2))
    stream.add(record(3))
    assert ids(once(stream.url), checkpoint) == names(3)
    assert ids(once(stream.url), checkpoint) == []


def test_an_entry_without_an_id_is_known_by_that_of_the_entry(stream):
    [entry] = stream.add({"tree": "(S a)"})
    stream.add({"id": entry, "label": "x"})
    run = tk.Run(once(stream.url), model=new_model())
    assert [answer.id for answer in run] == [entry]
    assert run.model.classes == ["x"]


def test_bad_entries_are_skipped_and_named(stream, checkpoint, caplog):
    *bad, _ = stream.add({"tree": "(S"}, {"tree": b"(S \xff)"}, {"text": "no tree"}, record(1))
    assert ids(once(stream.url), checkpoint) == names(1)
    assert re.findall(r"entry ([0-9-]+)", caplog.text) == bad
    assert len(checkpoint.with_name("model.otk.rejects").read_text().splitlines()) == 3


def test_trimming_past_the_position_is_reported(stream, checkpoint, caplog):
    stream.add(record(1))
    ids(once(stream.url), checkpoint)
    stream.add(record(2), record(3))
    stream.client.xtrim(stream.name, 1, approximate=False)
    assert ids(once(stream.url), checkpoint) == names(3)
    assert "no longer has entry" in caplog.text


def answers(feed, after_the_first, count):
    """Run until so many answers, with something happening while the first is dealt with."""
    run = tk.Run(feed, model=new_model())
    found = []
    for answer in run:
        found.append(answer.id)
        if len(found) == 1:
            after_the_first()
        if len(found) == count:
            run.stop()
    return found, run.counts


def test_entries_trimmed_while_the_run_is_busy_are_counted(stream, caplog):
    def add(numbers):
        for number in numbers:
            stream.client.xadd(stream.name, record(number), maxlen=5, approximate=False)

    add(range(8))  # The three that go before the run starts are not its loss.
    found, counts = answers(stream.url, lambda: add(range(8, 50)), 10)
    assert found == names(*range(3, 8), *range(45, 50))
    assert counts["lost"] == 37 and "37 lost" in caplog.text


def test_trimming_what_was_read_loses_nothing(stream, caplog):
    def trim():
        stream.add(record(2))
        stream.client.xtrim(stream.name, 1, approximate=False)

    stream.add(record(1))
    found, counts = answers(stream.url, trim, 2)
    assert found == names(1, 2) and "lost" not in counts and not caplog.text


@pytest.mark.parametrize("entry_ids", [["*"] * 3, ["1-0", "2-0", "3-0"]])
@pytest.mark.parametrize("size", [1, 3])
def test_a_stream_that_is_deleted_and_made_again(stream, caplog, entry_ids, size):
    def fill(numbers):
        for number, id in zip(numbers, entry_ids, strict=False):
            stream.client.xadd(stream.name, record(number), id=id)

    def make_again():
        stream.client.delete(stream.name)
        fill(range(10, 10 + size))

    fill([1, 2])
    found, _ = answers(stream.url, make_again, 2 + size)
    assert found == names(1, 2, *range(10, 10 + size))
    assert caplog.text.count("was deleted") == 1


@pytest.mark.parametrize("option", ["protocol=3", "decode_responses=true"])
def test_a_url_may_ask_for_other_replies(stream, option):
    stream.add(record(1))
    assert ids(once(f"{stream.url}&{option}")) == names(1)


def test_a_user_who_may_only_read_and_a_server_that_is_unwell(server, caplog, monkeypatch):
    monkeypatch.setattr(redis_streams, "FIRST_DELAY", 0.01)
    monkeypatch.setattr(redis_streams, "LONGEST_DELAY", 0.02)
    client = server.start()
    client.xadd("jobs", record(1))
    url = f"redis://reader:word@127.0.0.1:{server.port}/jobs"
    for rights in ("+xread", "+@read"):
        client.execute_command("ACL", "SETUSER", "reader", "reset", "on", ">word", "~*", rights)
        assert ids(once(url)) == names(1)

    def unblock():
        for other in client.client_list():
            client.client_unblock(other["id"], error=True)
        return "UNBLOCKED" in caplog.text

    with Background(url) as live:
        eventually(unblock)
        client.config_set("replica-serve-stale-data", "no")
        client.replicaof("127.0.0.1", server.port)  # Of itself, so that the link never comes up.
        eventually(lambda: "MASTER" in caplog.text)
        client.replicaof("NO", "ONE")
        client.xadd("jobs", record(2))
        live.expect(names(1, 2))


@pytest.mark.parametrize("reply", ["BUSY Redis is busy running a script", "MISCONF Errors writing"])
def test_other_passing_errors_are_retried(stream, monkeypatch, reply):
    redis = pytest.importorskip("redis")
    errors = [redis.ResponseError(reply)]

    def xread(*arguments, xread=redis.Redis.xread, **options):
        if errors:
            raise errors.pop()
        return xread(*arguments, **options)

    monkeypatch.setattr(redis.Redis, "xread", xread)
    stream.add(record(1))
    assert ids(once(stream.url)) == names(1) and not errors


def test_a_key_that_is_no_stream(stream):
    with pytest.raises(tk.InputError, match="no such stream"):
        ids(once(stream.url))
    stream.client.set(stream.name, "text")
    with pytest.raises(tk.InputError, match="WRONGTYPE"):
        ids(stream.url)


def test_a_lost_connection_is_retried_with_back_off(server, checkpoint, caplog, monkeypatch):
    monkeypatch.setattr(redis_streams, "FIRST_DELAY", 0.01)
    monkeypatch.setattr(redis_streams, "LONGEST_DELAY", 0.08)
    url = f"valkey://127.0.0.1:{server.port}/questions"
    with pytest.raises(ConnectionError):
        ids(once(url))
    client = server.start()
    client.xadd("questions", record(1))
    client.xadd("questions", record(2))
    with Background(url, checkpoint, checkpoint_seconds=0.3) as live:
        eventually(lambda: len(live.ids) == 2)
        server.kill()
        eventually(lambda: caplog.text.count("trying again") >= 5)
        assert re.findall(r"within (\S+) s", caplog.text)[:5] == [
            "0.01",
            "0.02",
            "0.04",
            "0.08",
            "0.08",
        ]
        eventually(lambda: tk.load(checkpoint).summary().seen == 2)  # Checkpoints go on meanwhile.
        server.start().xadd("questions", record(3))
        live.expect(names(1, 2, 3))
    assert ids(once(url.replace("127.0.0.1", "localhost")), checkpoint) == []


def test_a_password_is_used_and_never_shown_or_saved(server, checkpoint):
    server.start(password="sesame").xadd("questions", record(1))
    address = f"127.0.0.1:{server.port}/0/questions"
    assert ids(once(f"redis://:sesame@{address}"), checkpoint) == names(1)
    assert b"sesame" not in checkpoint.read_bytes()
    with pytest.raises(tk.InputError, match="password") as refusal:
        ids(f"redis://:barley@{address}")
    assert "barley" not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "server_url", "name"),
    [
        ("redis://h/jobs", "redis://h/0?", "jobs"),
        ("valkeys://u:p@h:1/2/a/b%20c", "rediss://u:p@h:1/2?", "a/b c"),
        ("redis://h/3?stream=7&client_name=x", "redis://h/3?client_name=x", "7"),
        ("redis://h/jobs?db=4", "redis://h/4?", "jobs"),
        ("unix:///run/r.sock?stream=jobs", "unix:///run/r.sock?", "jobs"),
    ],
)
def test_where_a_url_has_its_stream(url, server_url, name):
    assert redis_streams._split(url)[:2] == (server_url, name)


@pytest.mark.parametrize("rest", ["", "/0", ":port/jobs", "/jobs?colour=red"])
def test_bad_urls_are_refused_before_any_connection(rest):
    pytest.importorskip("redis")
    with pytest.raises(tk.InputError, match="URL"):
        tk.Feed(f"redis://127.0.0.1{rest}")
