"""A file feed among neighbours, old parts and unfinished rows gives each of its records once."""

import gzip
import os
import random
import re
import shutil
import time
from pathlib import Path

import pytest

import online_tk as tk
from online_tk.streaming.checkpoint import Checkpoint, load_with
from online_tk.streaming.feeds import files
from tests.feeds.helpers import append, ids, lines, names, new_model

NAMINGS = {
    "logrotate": "feed{ending}.{count}",
    "extension kept": "feed.{count}{ending}",
    "upward": "feed{ending}.{count}",
    "dated": "feed{ending}-202501{count:02}",
    "dated stem": "feed-2025-01-{count:02}{ending}",
}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(files, "SETTLING", 0)


def compress(path):
    Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()
    return Path(f"{path}.gz")


class World:
    """A writer, whoever rotates its file, and others who are busy in the same folder."""

    def __init__(self, folder, rng, naming, ending):
        self.rng = rng
        self.naming = naming
        self.feed = folder / f"feed{ending}"
        self.header = "id,tree,label\n" if ending == ".csv" else ""
        self.parts = []  # The oldest first.
        self.written = 0
        self.unwritten = ""
        append(self.feed, self.header + self.row("old"))
        self.rotate()
        self.write()

    def row(self, id):
        if self.header:
            return f"{id},(S (N {id})),long\n"
        return f'{{"id": "{id}", "tree": "(S (N {id}))", "label": "long"}}\n'

    def write(self):
        append(self.feed, self.unwritten or self.next_row())
        self.unwritten = ""

    def next_row(self):
        self.written += 1
        return self.row(f"r{self.written - 1}")

    def write_half(self):
        row = self.unwritten or self.next_row()
        cut = self.rng.randrange(len(row))
        append(self.feed, row[:cut])
        self.unwritten = row[cut:]

    def name(self, count):
        template = NAMINGS[self.naming]
        return self.feed.with_name(template.format(ending=self.feed.suffix, count=count))

    def rotate(self):
        is_split = bool(self.unwritten) and not self.feed.read_text().endswith("\n")
        new = self.name(len(self.parts) + 1)
        if self.naming in ("logrotate", "extension kept"):
            for i, part in enumerate(self.parts):
                older = self.name(len(self.parts) - i + 1)
                self.parts[i] = part.rename(f"{older}.gz" if part.suffix == ".gz" else older)
            new = self.name(1)
        if self.rng.random() < 0.5:
            self.feed.rename(new)
        else:
            shutil.copy(self.feed, new)
        self.feed.write_text("" if is_split else self.header)
        if is_split:  # The writer knows nothing of the rotation, and goes on with its line.
            self.write()
        self.parts.append(new)

    def compress(self):
        i = self.rng.randrange(len(self.parts))
        if self.parts[i].suffix != ".gz":
            self.parts[i] = compress(self.parts[i])

    def touch(self):
        self.rng.choice(self.parts).touch()

    def copy(self):
        name = self.rng.choice(["feed{}.99", "feed{}-20240101", "feed_7{}"])
        shutil.copy(self.rng.choice(self.parts), self.feed.with_name(name.format(self.feed.suffix)))

    def write_beside(self):
        name = self.rng.choice(["feed-2", "feed_1", "feed-20250615", "feed2"])
        append(self.feed.with_stem(name), self.header + self.row("other"))

    def move(self):
        moves = [self.write, self.write, self.write_half, self.rotate, self.compress, self.touch]
        self.rng.choice([*moves, self.copy, self.write_beside])()


@pytest.mark.parametrize("seed", range(int(os.environ.get("ONLINE_TK_SEEDS", 10))))
def test_any_mix_of_events_and_kills_has_each_record_learned_once(seed, tmp_path, checkpoint):
    rng = random.Random(seed)
    world = World(tmp_path, rng, list(NAMINGS)[seed % 5], [".jsonl", ".csv"][seed % 2])
    learned = dict(enumerate(ids(world.feed, checkpoint), 1))  # By the number of the answer.
    for _ in range(10):
        for _ in range(rng.randrange(6)):
            world.move()
        feed = tk.Feed(world.feed, follow=rng.random() < 0.6)
        run = tk.Run(feed, checkpoint=checkpoint, checkpoint_every=3)
        at_the_kill = []

        def meanwhile(run=run, at_the_kill=at_the_kill):
            for _ in range(rng.randrange(3)):
                world.move()
            if rng.random() < 0.15:
                at_the_kill.append(checkpoint.read_bytes())
                run.stop()

        pause = run._pause
        run._pause = lambda seconds, pause=pause: (seconds and meanwhile(), pause(0))
        for answer in run:
            assert learned.setdefault(answer.n, answer.id) == answer.id
            meanwhile()
        assert run.counts["rejected"] == 0
        if at_the_kill and rng.random() < 0.7:  # Nothing that the run did after it has lasted.
            checkpoint.write_bytes(at_the_kill[0])
    world.write()
    run = tk.Run(world.feed, checkpoint=checkpoint)
    learned |= {answer.n: answer.id for answer in run}
    assert list(learned.values()) == names(*range(world.written))
    assert (run.counts["learned"], run.model.classes) == (world.written, ["long"])


@pytest.mark.parametrize("part", ["feed.jsonl.1", "feed-1.jsonl", "feed-3.jsonl", "feed.old"])
def test_a_neighbouring_feed_is_left_alone_and_each_part_is_logged(feed, checkpoint, caplog, part):
    append(feed, lines(1))
    append(feed.with_name("feed-2.jsonl"), lines(50))
    ids(feed, checkpoint)
    append(feed, lines(2))
    feed.rename(feed.with_name(part))
    append(feed, lines(3))
    append(feed.with_name("feed-2.jsonl"), lines(51))
    append(feed.with_name("feed_4.jsonl"), lines(52))
    assert ids(feed, checkpoint) == names(2, 3)
    assert re.findall(r"([^/]+) is read as a rotated part", caplog.text) == [part]


def test_old_parts_are_never_read_again_however_many(feed, checkpoint):
    def rotate(day):
        feed.rename(f"{feed}-202503{day:02}")
        append(feed, lines(day))

    append(feed, lines(0))
    found = ids(feed, checkpoint)
    for day in range(1, 21):
        rotate(day)
    found += ids(feed, checkpoint)
    rotate(21)
    shutil.copy(f"{feed}-20250302", f"{feed}-20250401")
    for day in range(1, 21):
        compress(Path(f"{feed}-202503{day:02}"))
    assert found + ids(feed, checkpoint) == names(*range(22))


@pytest.fixture
def table(tmp_path):
    append(tmp_path / "feed.csv", "id,tree,label\nr1,(S a),good\nr2,(S b),poor\n")
    return tmp_path / "feed.csv"


@pytest.mark.parametrize("cut", range(1, 14))
def test_a_row_that_is_still_being_written_is_left_for_the_next_run(table, checkpoint, cut):
    row = "r3,(S c),good\n"
    append(table, row[:cut])
    found = ids(table, checkpoint)
    append(table, row[cut:] + "r4,(S d),poor\n")
    assert found + ids(table, checkpoint) == names(1, 2, 3, 4)
    assert tk.load(checkpoint).classes == ["good", "poor"]


@pytest.mark.parametrize("in_format_1", [False, True])
def test_a_row_that_gave_no_sign_of_being_cut_is_read_again_whole(
    table, checkpoint, caplog, in_format_1
):
    append(table, "r3,(S c),fa")
    assert ids(table, checkpoint) == names(1, 2, 3)
    if in_format_1:
        model, extra = load_with(checkpoint, {})
        [(name, position)] = extra["feed"]["positions"].items()
        mark = (*position["mark"][:2], table.read_bytes(), table.read_bytes())
        extra["feed"]["positions"][name] = {"mark": mark, "reader": position["reader"]}
        with Checkpoint(checkpoint) as file:
            file.extra = extra
            file.save(model)
    assert ids(table, checkpoint) == []
    append(table, "ir\nr4,(S d),poor\n")
    assert ids(table, checkpoint) == names(3, 4)
    assert "line 4 was still being" in caplog.text
    assert tk.load(checkpoint).classes == ["good", "poor", *["fa"] * in_format_1, "fair"]


@pytest.mark.parametrize("follow", [False, True])
@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("feed.csv", "id,tree,label\n", "r{0},(S w{0}),refund\n"),
        ("feed.jsonl", "", '{{"id": "r{0}", "tree": "(S w{0})", "label": "refund"}}\n'),
    ],
)
def test_a_line_that_a_rotation_splits_anywhere_is_one_record(name, header, row, follow, tmp_path):
    for cut in range(len(row.format(2)) - 1, 0, -1 if header else -6):
        (folder := tmp_path / str(cut)).mkdir()
        feed, checkpoint = folder / name, folder / "m"
        append(feed, header + row.format(1))
        found = ids(feed, checkpoint)
        append(feed, row.format(2)[:cut])
        feed.rename(f"{feed}.1")
        append(feed, row.format(2)[cut:] + row.format(3))
        run = tk.Run(tk.Feed(feed, follow=follow), checkpoint=checkpoint)
        found += [(answer.id, run.stop())[0] for answer in run]
        assert found + ids(feed, checkpoint) == names(1, 2, 3)
        assert tk.load(checkpoint).classes == ["refund"]


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("feed.csv", ["text,label\none,a\n", "two,b", "text,label\nthree,c\n"]),
        ("feed.tsv", ["a\tit is one\n", "b\tit is two", "c\tit is three\n"]),
    ],
)
def test_a_whole_last_line_with_no_ending_is_not_joined_to_the_next_part(name, parts, tmp_path):
    append(feed := tmp_path / name, parts[0])
    list(tk.Run(feed, model=tk.TableSVM(), checkpoint=tmp_path / "m"))
    append(feed, parts[1])
    feed.rename(f"{feed}.1")
    append(feed, parts[2])
    assert len(list(tk.Run(feed, checkpoint=tmp_path / "m"))) == 2
    assert tk.load(tmp_path / "m").classes == ["a", "b", "c"]


def test_a_file_that_has_long_been_quiet_is_read_to_its_end(table, checkpoint):
    append(table, "r3,(S c),go")
    os.utime(table, (time.time() - files.QUIET - 1,) * 2)
    assert ids(table, checkpoint) == names(1, 2, 3)


def test_a_stop_among_trees_that_share_a_line(feed, checkpoint):
    append(feed, "(A a) (B b) (C c)\n(D d)\n")
    found = []
    for _ in range(5):
        run = tk.Run(feed, model=new_model(), checkpoint=checkpoint)
        found += [(answer.x["tree"].label, run.stop())[0] for answer in run]
    assert found == list("ABCD")


def test_a_position_holds_no_record(feed, checkpoint):
    append(feed, lines(1, 2))
    ids(feed, checkpoint)
    assert "r1" not in str(load_with(checkpoint, {})[1]["feed"]["positions"].values())


def test_on_windows_a_followed_file_is_closed_while_the_run_waits(feed, monkeypatch):
    psutil = pytest.importorskip("psutil")
    monkeypatch.setattr(files, "sys", type("Windows", (), {"platform": "win32"}))

    def rotate():
        assert str(feed) not in [file.path for file in psutil.Process().open_files()]
        append(feed, lines(3))
        feed.rename(f"{feed}.1")

    append(feed, lines(1) + lines(2)[:9])
    run = tk.Run(tk.Feed(feed, follow=True), model=new_model())
    writes = [lambda text=text: append(feed, text) for text in (lines(2)[9:], lines(4))]
    moves = iter([writes[0], rotate, writes[1], run.stop])
    pause = run._pause
    run._pause = lambda seconds: (seconds and next(moves)(), pause(0))
    assert [answer.id for answer in run] == names(1, 2, 3, 4)
