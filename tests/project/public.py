"""The names that docs/reference.md shows, and the command's flags, as the lines of public.txt.

`python -m tests.project.public` writes that file anew. A line that goes from it, other than to gain
an optional argument or a choice, needs an upgrade step in CHANGELOG.md.
"""

import argparse
import ast
import functools
import importlib
import inspect
import re
from pathlib import Path
from typing import Any, NamedTuple

import online_tk
from online_tk.cli import frame
from online_tk.engines.machine.support_set import SupportView
from online_tk.fragments.explanation import SimilarSupport, TermShare, Word
from online_tk.learners.base import Neighbor

PINNED = Path(__file__).with_name("public.txt")
# Users are handed these and never name them, so only their members are public.
RETURNED = {
    "online_tk.OnlineSVM.neighbors_one()[]": Neighbor,
    "online_tk.OnlineSVM.support": SupportView,
    "online_tk.fragments.Explanation.supports[]": SimilarSupport,
    "online_tk.fragments.Explanation.terms[]": TermShare,
    "online_tk.fragments.Explanation.words[]": Word,
}
REFERENCE = Path(__file__).parents[2] / "docs" / "reference.md"
PROTOCOLS = re.compile(r"__(call|len|iter|contains|enter|exit|r?add|r?mul|truediv|pow)__")


class Name(NamedTuple):
    owner: str
    name: str
    value: Any  # None for a plain attribute.
    detail: str = ""
    is_member: bool = False

    def __str__(self):
        return f"{self.owner}.{self.name}{self.detail}"


def modules():
    root = Path(online_tk.__file__).parent
    for path in root.rglob("*.py"):
        if re.search(r"^__all__\b", path.read_text(encoding="utf-8"), re.MULTILINE):
            parts = path.relative_to(root.parent).with_suffix("").parts
            yield ".".join(parts).removesuffix(".__init__")


def signature(function, skip=0):
    """Annotations are left out: their text differs between versions of Python."""
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    parameters.sort(key=lambda p: (p.kind, p.name if p.kind == p.KEYWORD_ONLY else ""))
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def is_ours(cls):
    return cls.__module__.partition(".")[0] == "online_tk"


@functools.cache
def written_in(cls):
    """The names that a class's own source defines, without those that a library adds to it."""
    (definition,) = ast.parse(inspect.getsource(cls)).body
    names = set()
    for statement in definition.body:
        match statement:
            case ast.FunctionDef(name=name) | ast.AnnAssign(target=ast.Name(id=name)):
                names.add(name)
            case ast.Assign(targets=targets):
                names.update(target.id for target in targets)
    for node in ast.walk(definition):
        match node:
            case ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store()):
                names.add(name)
    return names


def sections():
    return REFERENCE.read_text(encoding="utf-8").split("\n## ")


def linked_names(text):
    return [f"online_{path}" for path in re.findall(r"\[`(tk\.[\w.]+)`\]\(", text)]


def shown(owner):
    """The members that the reference lists in a class's section, or anywhere if it has none."""
    own = [section for section in sections() if owner in linked_names(section)] or sections()
    return set(re.findall(r"`(\w+)[`(]", "".join(own)))


def members(owner, cls):
    """Arguments are attributes too. The constructor's line pins those that the class takes."""
    ours = list(filter(is_ours, cls.__mro__))
    arguments = {name for base in ours for name in inspect.signature(base).parameters}
    listed = shown(owner)
    for name in set().union(*map(written_in, ours)):
        if not (name in listed or PROTOCOLS.fullmatch(name)):
            continue
        member = inspect.getattr_static(cls, name, None)
        if isinstance(member, (classmethod, staticmethod)):
            yield Name(owner, name, getattr(cls, name), signature(getattr(cls, name)), True)
        elif inspect.isfunction(member):
            yield Name(owner, name, member, signature(member, skip=1), True)
        elif isinstance(member, property):
            yield Name(owner, name, member, "", True)
        elif name not in arguments:
            yield Name(owner, name, None, "", True)


@functools.cache
def names():
    found, first_path = [], {}
    for module in map(importlib.import_module, sorted(modules())):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            if first_path.setdefault(value, path) != path:
                found.append(Name(module.__name__, name, value, f" = {first_path[value]}"))
            elif not inspect.isclass(value):
                detail = signature(value) if callable(value) else ""
                found.append(Name(module.__name__, name, value, detail))
            elif issubclass(value, Exception):
                found.append(Name(module.__name__, name, value, f" < {value.__base__.__name__}"))
            else:
                found.append(Name(module.__name__, name, value, signature(value)))
                found += members(path, value)
    for path, cls in RETURNED.items():
        found += members(path, cls)
        found += [Name(path, field, None, "", True) for field in getattr(cls, "_fields", ())]
    return found


def flags():
    for command in frame.COMMANDS:
        for action in frame.parser_of(command)._actions:
            yield f"online-tk {command}", action
    for action in frame._overview()._actions:
        if action.option_strings:
            yield "online-tk", action


def flag_lines():
    for command, action in flags():
        value = "{" + ",".join(map(str, action.choices)) + "}" if action.choices else "VALUE"
        shapes = {None: value, 0: "", "?": f"[{value}]", "*": f"[{value}...]", "+": f"{value}..."}
        takes = shapes.get(action.nargs, f"{value}×{action.nargs}")
        if action.option_strings and action.required:
            takes += " (required)"
        if action.nargs != 0 and action.default not in (None, [], argparse.SUPPRESS):
            takes += f" = {action.default!r}"
        for flag in action.option_strings or [f"<{action.dest}>"]:
            yield f"{command} {flag} {takes}".strip()


def lines():
    return {*map(str, names()), *flag_lines()}


def pinned():
    return set(PINNED.read_text(encoding="utf-8").splitlines())


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in sorted(lines())), encoding="utf-8")
