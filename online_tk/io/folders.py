"""Which files a folder or a pattern stands for, and how each of them is to be read."""

from __future__ import annotations

import errno
import glob
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from online_tk.io import detect, json_array, sources
from online_tk.io.formats.base import Options
from online_tk.io.records import log
from online_tk.trees.sources import code
from online_tk.trees.sources.documents import ENDINGS, KINDS, DocumentParser, changed, for_ending
from online_tk.utils.errors import InputError, brief, check_choice
from online_tk.utils.lines import MAX_LINE

FORMATS = (*detect.FORMATS, *KINDS, "parquet", "excel", "mail")

_WILDCARD = re.compile(r"[*?[]")
_NOTE_ENDINGS = (".md", ".markdown", ".rst")  # One text, even if the file is named by itself.
_TEXT_ENDINGS = (".txt", "", ".eml", *_NOTE_ENDINGS)
_TABLE_FORMATS = ("jsonl", "csv", "tsv", "parquet", "excel")
_FORMAT_OF = {
    **detect.ENDINGS,
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    ".eml": "mail",
}


class File(NamedTuple):
    """One file to read, with the format and options that are its own."""

    source: sources.Source
    format: str | None
    options: Options
    whole: bool  # It is one document or text, and not a file of records.


def files_of(
    given: Sequence[sources.Source | File], format: str | None, options: Options
) -> list[File]:
    """The files that these paths, folders, patterns and open files stand for, in order."""
    check_choice("format", format or "text", FORMATS)
    if format in KINDS:
        parser = options.documents or DocumentParser()
        if parser.format not in (None, format):
            raise InputError(f"the format is {format}, but the documents are {parser.format}")
        options = options.changed(documents=changed(parser, format=format))

    files = []
    for source in given:
        if isinstance(source, File):
            files.append(source)
            continue
        if not stands_for_many(source):
            sources.check_source(source)
            files.append(_file(source, format, options, options.implied == "@folder"))
            continue
        name = sources.name_of(source)
        folders = dict(_in_folder(name, len(given) > 1) if os.path.isdir(name) else _matches(name))
        for path in _readable(name, list(folders), format, options.documents):
            files.append(_file(path, format, options.changed(folder=folders[path]), True))
    return files


def stands_for_many(source: sources.Source) -> bool:
    """Whether this is a folder or a pattern. A file's own name may look like a pattern."""
    if not sources.is_path(source):
        return False
    name = sources.name_of(source)
    return os.path.isdir(name) or (bool(_WILDCARD.search(name)) and not os.path.lexists(name))


def is_one_example(file: File) -> bool:
    parser = file.options.documents
    return file.whole and not (parser is not None and parser.functions)


def is_by_class(files: Sequence[File]) -> bool:
    """Whether the labels come from folders, of which there are several."""
    labelled = [file for file in files if file.options.implied == "@folder"]
    return len({file.options.folder_of(sources.name_of(file.source)) for file in labelled}) > 1


def _in_folder(root: str, is_one_of_several: bool) -> list[tuple[str, str]]:
    """Each file with its class: the folder just below the root, unless the root is itself a class.

    That is so for one of several roots which has files of its own, as a package does.
    """
    own = os.path.basename(os.path.abspath(root))
    paths = list(_walk(root))
    tops = [PurePath(path).relative_to(root).parts[:-1][:1] for path in paths]
    is_class = is_one_of_several and any(
        not top and _ending(path) in ENDINGS for path, top in zip(paths, tops, strict=True)
    )
    return [
        (path, top[0] if top and not is_class else own)
        for path, top in zip(paths, tops, strict=True)
    ]


def _walk(root: str) -> Iterator[str]:
    """The ordinary files under a folder, by name. A folder that links reach twice is read once."""
    seen = set()
    waiting = [root]
    while waiting:
        folder = waiting.pop()
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        names = set(os.listdir(folder))
        paths = [os.path.join(folder, n) for n in sorted(names) if not _is_clutter(n, names)]
        yield from filter(os.path.isfile, paths)
        waiting += filter(os.path.isdir, reversed(paths))


def _is_clutter(name: str, beside: set[str]) -> bool:
    """Whether a name is hidden, a cache, a lock, or what a browser saves beside a page."""
    page = name.removesuffix("_files")
    return (
        name.startswith((".", "~$"))
        or name in ("__pycache__", "__MACOSX", "_SUCCESS")
        or (page != name and not beside.isdisjoint([f"{page}.html", f"{page}.htm"]))
    )


def _matches(pattern: str) -> list[tuple[str, str]]:
    """Each file that a pattern matches, with its class: the folder that holds it.

    `**` stands for folders at any depth, and then the class is the first that a wildcard matches.
    """
    parts = PurePath(pattern).parts
    first = next(i for i, part in enumerate(parts) if _WILDCARD.search(part))
    found: dict[str, str] = {}
    for match in sorted(glob.glob(pattern, recursive=True)):
        is_folder = os.path.isdir(match)
        if is_folder and "**" in parts:
            continue
        for path in _walk(match) if is_folder else filter(os.path.isfile, [match]):
            folders = PurePath(path).parts[:-1]
            if "**" in parts and len(folders) > first:
                found[path] = folders[first]
            else:
                holder = match if is_folder else os.path.dirname(path)
                found[path] = os.path.basename(os.path.abspath(holder))
    if not found:
        raise FileNotFoundError(errno.ENOENT, "no file has this name or matches it", pattern)
    return list(found.items())


def _readable(
    name: str, paths: list[str], format: str | None, parser: DocumentParser | None
) -> list[str]:
    """Those with the format's endings. With no format: documents, texts or files of records."""
    if not paths:
        raise InputError(f"{name} holds no files")
    if format is not None and format not in KINDS:
        return [path for path in paths if _FORMAT_OF.get(_ending(path)) == format] or paths
    if parser is not None and (parser.format or parser.language):
        if own := [path for path in paths if _is_for(parser, _ending(path))]:
            return own
        if format is not None:
            return _without_other_kinds(name, paths, format)
    elif parser is not None and parser.functions:
        paths = [path for path in paths if ENDINGS.get(_ending(path)) in ("python", "code")]

    groups: dict[str, list[str]] = {"documents": [], "texts": [], "files of records": []}
    for path in paths:
        ending = _ending(path)
        if ending in ENDINGS:
            groups["documents"].append(path)
        elif ending in _TEXT_ENDINGS:
            groups["texts"].append(path)
        elif ending in _FORMAT_OF:
            groups["files of records"].append(path)
    chosen = max(groups, key=lambda group: len(groups[group]))
    if not groups[chosen] and not os.path.isdir(name) and paths:
        return paths
    if not groups[chosen]:
        raise InputError(f"{name} holds no file with an ending that is known: give the format")
    for group, others in groups.items():
        if others and group != chosen:
            log.warning(
                "%s: reading its %s, and leaving out its %s (%d, such as %s)",
                *(name, chosen, group, len(others), brief(others[0])),
            )
    kinds = Counter(ENDINGS[_ending(path)] for path in groups["documents"])
    if chosen == "documents" and len(kinds) > 1:
        counts = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())
        log.warning("%s holds several kinds of document (%s): a format picks one", name, counts)
    return groups[chosen]


def _without_other_kinds(name: str, paths: list[str], format: str) -> list[str]:
    """No file has the format's usual endings, so it must be meant for those with unusual ones."""
    unusual = [path for path in paths if _ending(path) not in ENDINGS]
    if not unusual and os.path.isdir(name):
        raise InputError(f"{name} holds no {format} files")
    return unusual or paths


def _is_for(parser: DocumentParser, ending: str) -> bool:
    if parser.language is not None:
        language = code.check_language(parser.language)
        return code.LANGUAGES.get(ending) == language or (ending, language) == (".h", "cpp")
    kind = ENDINGS.get(ending)
    return kind == parser.format or (kind, parser.format) == ("python", "code")


def _file(source: sources.Source, format: str | None, options: Options, is_member: bool) -> File:
    """How to read one file. `is_member` says that it is one of a folder's, not named by itself."""
    ending = _ending(sources.name_of(source))
    parser = options.documents
    own = _FORMAT_OF.get(ending)
    if format in KINDS:
        if own in _TABLE_FORMATS:  # Its records carry the documents.
            return File(source, own, options, False)
    elif format is not None or own in ("parquet", "excel", "mail"):
        return File(source, format or own, options, (format or own) == "mail")
    elif ending not in ENDINGS:
        is_text = is_member and ending in _TEXT_ENDINGS and options.implied != "@file"
        return File(source, None, options, (is_text or ending in _NOTE_ENDINGS) and parser is None)
    elif ending == ".json" and not is_member and _holds_records(source, parser):
        return File(source, None, options, False)
    parser = for_ending(parser or DocumentParser(), ending)
    return File(source, parser.format, options.changed(documents=parser), True)


def _holds_records(source: sources.Source, parser: DocumentParser | None) -> bool:
    """Whether a .json file is an array of objects, or has a whole object on its first line."""
    if not sources.is_path(source) or not os.path.isfile(sources.name_of(source)):
        return True  # What can be read only once cannot be looked into.
    start = b""
    for chunk in sources.chunks(source):
        start += chunk.replace(b"\0", b"")
        if len(start) > MAX_LINE or start.strip().count(b"\n") > 1:
            break
    if json_array.is_array(start):
        return parser is None or parser.on is not None or parser.format not in (None, "json")
    lines = [line.strip() for line in start.lstrip(json_array.BLANK).splitlines()]
    first, *rest = [line for line in lines if line and not line.startswith(b"#")] or [b"{}"]
    is_whole = first.startswith(b"{") and first.endswith(b"}") and len(first) <= MAX_LINE
    return is_whole and (bool(rest) or parser is None)


def _ending(path: str) -> str:
    return sources.split_name(path)[1]
