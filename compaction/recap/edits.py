"""What an editing call changes, whichever way its tool spells that."""

import re
from collections.abc import Iterator
from typing import Any

_CHARACTERS_READ = 60_000
_OLD_TEXT = re.compile(r"old|search|original", re.IGNORECASE)
_NEW_TEXT = re.compile(r"new|replace|content|text|source", re.IGNORECASE)
_PATCH = re.compile(r"^(?:\*\*\* Begin Patch|@@ )", re.MULTILINE)
_PATCHED_LINE = re.compile(r"^(?:[+-](?!\+\+ |-- ).*\S|\*\*\* \w+ File: .*)", re.MULTILINE)
_DEFINITION = re.compile(
    r"([+-]) *(?:export |pub |async )*(?:def|class|func|fn|function|type|interface|struct) (?:\([^)]*\) )?(\w{4,80})"
)


def changed_lines(arguments: Any) -> list[str]:
    """The lines that go, each after a `-`, and those that come, after a `+`."""
    return list(_changes(arguments))


def defined_in(changed: list[str]) -> tuple[str, ...]:
    """The functions and types that these lines add."""
    found = [definition.groups() for line in changed if (definition := _DEFINITION.match(line))]
    removed = {name for sign, name in found if sign == "-"}
    return tuple(dict.fromkeys(name for _, name in found if name not in removed))


def _changes(value: Any) -> Iterator[str]:
    if isinstance(value, str) and _PATCH.search(text := value[:_CHARACTERS_READ]):
        yield from _PATCHED_LINE.findall(text)
    elif isinstance(value, list):
        for member in value:
            yield from _changes(member)
    elif isinstance(value, dict):
        old: dict[str, None] = {}
        new: dict[str, None] = {}
        for name, member in value.items():
            side = old if _OLD_TEXT.match(name) else new if _NEW_TEXT.search(name) else None
            if side is None or not isinstance(member, str):
                yield from _changes(member)
            else:
                side |= dict.fromkeys(filter(str.strip, member[:_CHARACTERS_READ].splitlines()))
        yield from (f"-{line}" for line in old if line not in new)
        yield from (f"+{line}" for line in new if line not in old)
