"""What is public stays as it is, and is documented."""

import inspect
import re
from pathlib import Path

from tests.project import public

REFERENCE = Path(__file__).parents[2] / "docs" / "reference.md"


def test_nothing_public_is_changed_or_removed():
    assert sorted(public.pinned() - public.lines()) == [], (
        "users rely on these: edit a line only to add an optional argument or a choice"
    )


def test_nothing_becomes_public_by_accident():
    assert sorted(public.lines() - public.pinned()) == [], (
        "hide these, or keep them for good with: python -m tests.project.public"
    )


def test_every_flag_has_help():
    assert [(command, flag.dest) for command, flag in public.flags() if not flag.help] == []


def test_every_public_name_has_a_docstring():
    def docstring(name):
        """A method may inherit its docstring. A class needs its own."""
        return inspect.getdoc(name.value) if name.is_member else name.value.__doc__

    named = [name for name in public.names() if name.value and not name.name.startswith("_")]
    assert [str(name) for name in named if not docstring(name)] == []


def sections():
    return REFERENCE.read_text(encoding="utf-8").split("\n## ")


def linked_rows(text):
    return [f"online_{path}" for path in re.findall(r"^\| \[`(tk\.[\w.]+)`\]\(", text, re.M)]


def test_the_reference_has_one_linked_row_for_each_public_name():
    paths = [f"{name.owner}.{name.name}" for name in public.names() if not name.is_member]
    assert sorted(linked_rows("\n".join(sections()))) == sorted(paths)


def test_the_reference_lists_each_member_in_the_section_of_its_class():
    section_of = {path: section for section in sections() for path in linked_rows(section)}
    missing = [
        str(name)
        for name in public.names()
        if name.is_member and name.owner in section_of and not name.name.startswith("_")
        if not re.search(rf"`{name.name}[`(]", section_of[name.owner])
    ]
    assert missing == []
