import gzip
import os
import random
import shutil
from pathlib import Path

import pytest

import online_tk as tk
from tests.feeds.helpers import Background, append, eventually, ids, lines, names, new_model

STREAMS = Path(__file__).parents[2] / "streams"


def following(feed, checkpoint=None):
    return Background(tk.Feed(feed, follow=True), checkpoint)


def rotate(feed, how):
    """As logrotate does: number the old files upward, then move or copy the current one."""
    older = sorted(feed.parent.glob(f"{feed.name}.*"), key=lambda p: -int(p.suffixes[1][1:]))
    for old in older:
        _, number, *packed = old.suffixes
        old.rename(f"{feed}.{int(number[1:]) + 1}{''.join(packed)}")
    first = Path(f"{feed}.1")
    if how == "copytruncate":
        shutil.copy(feed, first)
        os.truncate(feed, 0)
        return
    feed.rename(first)
    feed.touch()
    if how == "compress":
        Path(f"{first}.gz").write_bytes(gzip.compress(first.read_bytes()))
        shutil.copystat(first, f"{first}.gz")
        first.unlink()


WAYS = ["rename", "copytruncate", "compress"]


@pytest.mark.parametrize(
    "name", sorted(p.name for p in STREAMS.glob("questions.*") if p.suffix != ".txt")
)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_every_format_resumes_where_it_stopped(name, pack, tmp_path, checkpoint):
    feed = tmp_path / name
    feed.write_bytes(pack((STREAMS / name).read_bytes()))
    model = tk.OnlineSVM(tk.kernels.Linear(on="constant"), prepare=constant)
    found = []
    for stop in (1, 7, 150, None):
        run = tk.Run(feed, model=model, checkpoint=checkpoint, parts={"prepare": constant})
        for answer in run:
            found.append(answer.x)
            if answer.n == stop:
                run.stop()
        assert len(found) == (stop or 300)
    assert found == [x for x, _ in tk.read(feed)]


def constant(x):
    return {"constant": {"one": 1.0}}


def test_a_finished_file_gives_only_what_was_added(feed, checkpoint):
    append(feed, lines(1, 2).rstrip("\n"))
    assert ids(feed, checkpoint) == names(1, 2)
    assert ids(feed, checkpoint) == []
    append(feed, "\n" + lines(3))
    assert ids(feed, checkpoint) == names(3)
    assert ids(feed, checkpoint, rewind=True) == names(1, 2, 3)


def test_each_feed_keeps_its_own_place(feed, checkpoint, tmp_path):
    other = tmp_path / "other.jsonl"
    append(feed, lines(1, 2))
    append(other, lines(8, 9))
    assert ids(feed, checkpoint) + ids(other, checkpoint) == names(1, 2, 8, 9)
    append(feed, lines(3))
    assert ids(feed, checkpoint) + ids(other, checkpoint) == names(3)


def test_a_feed_that_moves_to_another_folder_keeps_its_place(feed, checkpoint, tmp_path):
    append(feed, lines(1, 2))
    ids(feed, checkpoint)
    (tmp_path / "new").mkdir()
    moved = shutil.copy(feed, tmp_path / "new")
    append(moved, lines(3))
    assert ids(moved, checkpoint) == names(3)


def test_another_file_under_the_same_name_is_read_whole(feed, checkpoint, caplog):
    append(feed, lines(1, 2))
    ids(feed, checkpoint)
    feed.write_text(lines(3, 4, 5))
    assert ids(feed, checkpoint) == names(3, 4, 5)
    assert "not the file that was read before" in caplog.text


def test_the_encoding_that_an_error_asks_for_takes_effect(feed, checkpoint):
    append(feed, b"a\t(S cafe)\nb\t(S caf\xe9)\n")
    with pytest.raises(tk.InputError, match="encoding"):
        ids(feed, checkpoint)
    [answer] = tk.Run(tk.Feed(feed, encoding="latin-1"), checkpoint=checkpoint)
    assert answer.x["tree"].leaves() == ["café"]


def test_a_half_written_line_waits_for_its_end_even_across_a_restart(feed, checkpoint):
    whole = '{"id": "é", "tree": "(S a)"}\n'.encode()
    append(feed, lines(1).encode() + whole[:9])  # In the middle of a character.
    with following(feed, checkpoint) as live:
        live.expect(names(1))
    with following(feed, checkpoint) as live:
        append(feed, whole[9:-1])
        live.expect([])
        append(feed, "\n")
        live.expect(["é"])
    assert live.run.counts["rejected"] == 0


def test_a_followed_file_need_not_exist_yet(feed, caplog):
    with following(feed) as live:
        eventually(lambda: "waiting for" in caplog.text)
        append(feed, lines(1))
        live.expect(names(1))
    with pytest.raises(FileNotFoundError):
        tk.Feed(feed.with_name("missing"))
    with pytest.raises(IsADirectoryError):
        tk.Feed(feed.parent)


def test_a_compressed_file_cannot_be_followed(feed):
    feed.write_bytes(gzip.compress(lines(1).encode()))
    with pytest.raises(tk.InputError, match="cannot be followed"):
        ids(tk.Feed(feed, follow=True))


def test_a_writer_may_go_on_with_the_renamed_file(feed):
    with open(feed, "a", buffering=1) as writer, following(feed) as live:
        writer.write(lines(1))
        live.expect(names(1))
        rotate(feed, "rename")
        live.expect(names(1))
        writer.write(lines(2) + lines(3).rstrip("\n"))
        append(feed, lines(4))
        live.expect(names(1, 2, 3, 4))


@pytest.mark.parametrize("after", [[3], [3, 4], [3, 4, 5]])
def test_truncation_is_seen_however_far_the_file_has_grown_again(feed, after):
    append(feed, lines(1, 2))
    run = tk.Run(tk.Feed(feed, follow=True), model=new_model())
    found = []
    for answer in run:
        found.append(answer.id)
        if answer.id == "r2":
            feed.write_text(lines(*after))
        elif answer.id == f"r{after[-1]}":
            run.stop()
    assert found == names(1, 2, *after)


@pytest.mark.parametrize("how", WAYS)
def test_rotations_while_the_run_is_behind(feed, how):
    append(feed, lines(1))
    run = tk.Run(tk.Feed(feed, follow=True), model=new_model())
    found = []
    for answer in run:
        found.append(answer.id)
        if answer.n == 1:
            for number in (2, 3, 4):
                append(feed, lines(number))
                rotate(feed, how)
            append(feed, lines(5))
        elif answer.id == "r5":
            run.stop()
    assert found == names(1, 2, 3, 4, 5)


@pytest.mark.parametrize("written", [3, 20])  # With 3, the next file starts with the same bytes.
def test_a_copy_and_truncation_before_a_file_has_given_a_record(feed, written):
    def first():
        rotate(feed, "copytruncate")
        append(feed, lines(2)[:written])

    def second():
        append(feed, lines(2)[written:] + lines(3))
        rotate(feed, "copytruncate")
        append(feed, lines(4))

    append(feed, lines(1))
    run = tk.Run(tk.Feed(feed, follow=True), model=new_model())
    moves, pause = iter([first, second, run.stop]), run._pause
    run._pause = lambda seconds: next(moves, lambda: pause(0))() if seconds else None
    assert [answer.id for answer in run] == names(1, 2, 3, 4)
    assert run.counts["rejected"] == 0


@pytest.mark.parametrize("how", WAYS)
def test_rotations_while_the_run_is_down(feed, checkpoint, how):
    append(feed, lines(0))
    rotate(feed, how)  # Older than the run, and none of its business.
    append(feed, lines(1))
    assert ids(feed, checkpoint) == names(1)
    for number in (2, 3, 4):
        append(feed, lines(number))
        rotate(feed, how)
    append(feed, lines(5))
    with following(feed, checkpoint) as live:
        live.expect(names(2, 3, 4, 5))
    assert ids(feed, checkpoint) == []


@pytest.mark.parametrize("how", WAYS)
def test_a_restart_while_the_new_file_is_still_empty(feed, checkpoint, how):
    append(feed, lines(1))
    ids(feed, checkpoint)
    append(feed, lines(2))
    rotate(feed, how)
    with following(feed, checkpoint) as live:
        live.expect(names(2))
        append(feed, lines(3))
        live.expect(names(2, 3))


def test_rotated_files_named_by_date_each_with_a_header(tmp_path, checkpoint):
    feed = tmp_path / "feed.csv"
    append(feed, "id,label,tree\nr1,a,(S a)\n")
    assert ids(feed, checkpoint) == names(1)
    append(feed, "r2,a,(S b)\n")
    feed.rename(tmp_path / "feed-2025-01-30.csv")
    append(tmp_path / "feed-2025-01-31.csv", "tree,id,label\n(S c),r3,b\n")
    append(tmp_path / "feed-notes.csv", "id,label,tree\nr9,a,(S z)\n")
    append(feed, "id,label,tree\nr4,a,(S d)\n")
    assert ids(feed, checkpoint) == names(2, 3, 4)


@pytest.mark.parametrize("seed", range(6))
def test_any_mix_of_writes_rotations_and_restarts_gives_each_record_once(seed, feed, checkpoint):
    rng, written, found = random.Random(seed), 1, []
    append(feed, lines(0))
    for _ in range(15):
        run = tk.Run(feed, model=new_model(), checkpoint=checkpoint)
        for answer in run:
            found.append(answer.id)
            if rng.random() < 0.2:
                run.stop()
        for _ in range(rng.randrange(5)):
            if rng.random() < 0.4:
                rotate(feed, WAYS[seed % 3])
            else:
                append(feed, lines(written, written + 1))
                written += 2
    assert found + ids(feed, checkpoint) == names(*range(written))
