"""What an editing call changes, whichever way its tool spells that."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ...storage.calls.shell import within

_CHARACTERS_READ = 60_000
_OLD_TEXT = re.compile(r"old|search|original", re.IGNORECASE)
_NEW_TEXT = re.compile(r"new|replace|content|text|source", re.IGNORECASE)
_PATCH = re.compile(r"^(?:\*\*\* (?:Begin Patch|\w+ File: )|@@ )", re.MULTILINE)
_QUOTED_PATCH = re.compile(r'"\*\*\* Begin Patch\\n(?:[^"\\]|\\.)*+"')  # in a program that calls the tools itself
_NEXT_FILE = re.compile(r"^(?=\*\*\* \w+ File: |--- .*\n\+\+\+ )", re.MULTILINE)
_FILE_NAME = re.compile(r"^(?:\*\*\* (?:\w+ File|Move to): |\+\+\+ b/)(?:\.\.?[/\\])*([^\t\r\n]+)", re.MULTILINE)
_PATCHED_LINE = re.compile(r"^(?:[+-](?!\+\+ |-- ).*\S|\*\*\* (?:\w+ File|Move to): .*)", re.MULTILINE)
_DEFINITION = re.compile(
    r"([+-]) *(?:export |pub |async )*(?:def|class|func|fn|function|type|interface|struct) (?:\([^)]*\) )?(\w{4,80})"
)


def changed_lines(arguments: Any, path: str = "") -> list[str]:
    """The lines that go, each after a `-`, and those that come, after a `+`. Of a patch, only the part for `path`."""
    return list(_changes(arguments, path))


def defined_in(changed: list[str]) -> tuple[str, ...]:
    """The functions and types that these lines add."""
    found = [definition.groups() for line in changed if (definition := _DEFINITION.match(line))]
    removed = {name for sign, name in found if sign == "-"}
    return tuple(dict.fromkeys(name for _, name in found if name not in removed))


def _changes(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, str) and _PATCH.search(value, 0, _CHARACTERS_READ):
        yield from _PATCHED_LINE.findall((_part_for(path, value) if path else value)[:_CHARACTERS_READ])
    elif isinstance(value, str):
        with suppress(ValueError):
            yield from _changes([json.loads(patch) for patch in _QUOTED_PATCH.findall(value)], path)
    elif isinstance(value, list):
        for member in value:
            yield from _changes(member, path)
    elif isinstance(value, dict):
        old: list[str] = []
        new: list[str] = []
        for name, member in value.items():
            side = old if _OLD_TEXT.match(name) else new if _NEW_TEXT.search(name) else None
            if side is None or not isinstance(member, str) or member.startswith("*** Begin Patch"):
                yield from _changes(member, path)
            else:
                side += filter(str.strip, member[:_CHARACTERS_READ].splitlines())
        yield from (f"-{line}" for line in _without(old, new))
        yield from (f"+{line}" for line in _without(new, old))


def _without(lines: list[str], others: list[str]) -> Iterator[str]:
    """Each of the others takes away one line that is like it."""
    left = Counter(others)
    for line in lines:
        left[line] -= 1
        if left[line] < 0:
            yield line


def _part_for(path: str, patch: str) -> str:
    """A patch may name a file by the end of its path, and the longest such name is the one."""
    parts: dict[str, str] = {}
    for part in _NEXT_FILE.split(patch):
        for name in _FILE_NAME.findall(part):
            name = within("", name.strip())
            parts[name] = parts.get(name, "") + part
    names = [name for name in parts if f"/{path}".endswith("/" + name.lstrip("/"))]
    return parts[max(names, key=len)] if names else "" if parts else patch
