"""What is public stays as it is, and is documented."""

import inspect

from tests.project import public


def test_nothing_public_is_changed_or_removed():
    assert sorted(public.pinned() - public.lines()) == [], (
        "users rely on these: edit a line only to add an optional argument or a choice"
    )


def test_all_that_the_reference_shows_is_pinned():
    assert sorted(public.lines() - public.pinned()) == [], (
        "keep them for good with: python -m tests.project.public"
    )


def test_every_flag_has_help():
    assert [(command, flag.dest) for command, flag in public.flags() if not flag.help] == []


def test_every_public_name_has_a_docstring():
    def docstring(name):
        """A method may inherit its docstring. A class needs its own."""
        return inspect.getdoc(name.value) if name.is_member else name.value.__doc__

    named = [name for name in public.names() if name.value and not name.name.startswith("_")]
    assert [str(name) for name in named if not docstring(name)] == []


def test_the_reference_links_each_public_name_once():
    paths = [f"{name.owner}.{name.name}" for name in public.names() if not name.is_member]
    assert sorted(public.linked_names("\n".join(public.sections()))) == sorted(paths)
