import json
import random
from pathlib import Path

import pytest

import online_tk as tk

PAGES = {
    "rice": "<h1>Rice</h1><ol><li>Boil the water<li>Add rice and salt<li>Wait ten minutes</ol>",
    "rice2": "<h1>Rice</h1><ol><li>Boil the water<li>Add rice and salt<li>Wait twelve minutes</ol>",
    "eggs": "<h1>Eggs</h1><ol><li>Boil the water<li>Lower an egg into it</ol>",
    "soup": "<h1>Soup</h1><ol><li>Chop leeks<li>Add water and salt</ol>",
    "error": "<center><b>404</b> Not Found</center><hr>",
}


@pytest.fixture(autouse=True)
def pages(cli):
    Path("pages").mkdir()
    for name, page in PAGES.items():
        Path("pages", f"{name}.html").write_text(page)
    Path("new.html").write_text(PAGES["eggs"].replace("an egg", "two eggs"))


def stems(line):
    return [Path(cell).stem for cell in line.split("\t")[1:]]


def test_the_nearest_of_a_corpus(cli):
    lines = cli("similar", "new.html", "--against", "pages", "-n", 2).lines
    assert len(lines) == 2 and stems(lines[0]) == ["new", "eggs"]
    within = cli("similar", "./pages/rice.html", "--against", "pages", "-n", 1).lines
    assert list(map(stems, within)) == [["rice", "rice2"]]
    assert ["rice2", "rice"] in map(stems, cli("similar", "pages", "-n", 1).lines)
    assert "only one example" in cli("similar", "new.html").error


def test_with_a_kernel_the_similarity_is_its_value(cli):
    found = cli("similar", "new.html", "--against", "pages", "--kernel", "sst", "--json").json
    query = tk.Tree.from_html(Path("new.html").read_text())
    values = {name: tk.kernels.SST()(query, tk.Tree.from_html(p)) for name, p in PAGES.items()}
    shown = {Path(one["id"]).stem: one["similarity"] for one in found["neighbors"]}
    assert shown == pytest.approx(values, abs=1e-6)
    assert list(shown.values()) == sorted(shown.values(), reverse=True)


def test_near_duplicates(cli):
    Path("pages/soup2.html").write_text(PAGES["soup"])
    lines = cli("similar", "pages", "--duplicates").lines
    assert list(map(stems, lines)) == [["soup", "soup2"], ["rice", "rice2"]]
    exact = cli("similar", "pages", "--duplicates", "--threshold", 1, "--json").json
    assert exact["similarity"] == pytest.approx(1, abs=1e-5)


def test_the_odd_one_out(cli):
    lines = cli("similar", "pages", "--odd").lines
    assert len(lines) == 5 and stems(lines[0]) == ["error"]


def test_records_with_no_id_are_named_by_their_line(cli):
    Path("a.csv").write_text("label,text\ncard,my card is \x1blost\nrate,rates for euros\n")
    query = json.dumps({"id": "q", "text": "lost card"})
    (line,) = cli("similar", "--against", "a.csv", "-n", 1, stdin=query).lines
    assert line.split("\t")[1:] == ["q", "a.csv:2", "card", r"my card is \x1blost"]


def duplicates_among(cli, notes, *flags):
    Path("n.csv").write_text("id,text\n" + "".join(f"{id},{text}\n" for id, text in notes.items()))
    result = cli("similar", "n.csv", "--duplicates", *flags)
    return {"".join(line.split("\t")[1:]) for line in result.lines}


def passage(name, length):
    draws = random.Random(name)
    return " ".join("".join(draws.choices("abdeiklmnorstu", k=6)) for _ in range(length))


@pytest.mark.parametrize("frame", ["{own} {shared}", "{shared} {own}", "{shared} {own} {shared}"])
def test_texts_that_share_only_boilerplate_are_no_duplicates(cli, frame):
    own = {name: passage(name, 10) for name in "abcd"}
    own |= {"e": own["a"], "f": own["b"].replace(own["b"].split()[4], "changed")}
    notes = {name: frame.format(own=own[name], shared=passage("shared", 200)) for name in own}
    notes |= {f"other{i}": passage(i, 10) for i in range(40)}
    assert duplicates_among(cli, notes) == {"ae", "bf"}
    assert len(duplicates_among(cli, notes, "--keep-boilerplate")) == 15


def test_several_versions_of_one_text_are_still_duplicates(cli):
    words = passage("story", 200).split()
    rewritten = {
        name: " ".join([*words[:at], passage(name, 6), *words[at + 6 :]])
        for name, at in zip("abc", (30, 90, 150), strict=True)
    }
    assert duplicates_among(cli, rewritten) == {"ab", "ac", "bc"}
    signed = {name: " ".join([*words, passage(name, 2)]) for name in "abc"}
    assert duplicates_among(cli, signed) == {"ab", "ac", "bc"}


def test_functions_that_differ_in_one_line_are_duplicates(cli):
    body = "".join(f"    v{i} = step{i}(v{i - 1}, {i})\n" for i in range(1, 40))
    ends = ["a + b + c + d + e", "p * q * r * s * t", "k - l - m - n - o"]
    Path("m.py").write_text("".join(f"def f(v0):\n{body}    return {end}\n" for end in ends))
    assert len(cli("similar", "m.py", "--functions", "--duplicates").lines) == 3
