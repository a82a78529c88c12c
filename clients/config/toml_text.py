"""Editing TOML with its comments and layout kept.

tomlkit gets one table at a time. Given a whole file, it takes a comment for part of the table above it, though that
mostly describes the one below, and it moves the tables of a list together.
"""

import io
import tomllib
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from .jsonc import Keys


class TomlText:
    """Edits tables and their keys. A list is only ever replaced whole."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._ending = text[len(text.rstrip()) :] if text.endswith("\n") else "\n"

    def data(self) -> Any:
        return tomllib.loads(self.text)

    def set(self, keys: Keys, value: Any) -> None:
        """The parent must exist."""
        sections = list(_sections(self.text))
        for at, section in enumerate(sections):
            parent = _find(tomlkit.parse(section), keys[:-1]) if _holds_table(section, keys[:-1]) else None
            if parent is not None and (isinstance(parent, InlineTable) or not isinstance(value, dict)):
                sections[at] = _edited(section, keys, lambda table: table.update({keys[-1]: _inline(value)}))
                break
        else:
            table = reduce(lambda inner, key: {key: inner}, reversed(keys), value)
            sections = [f"{self.text.rstrip()}\n\n" if self.text.strip() else "", tomlkit.dumps(table)]
        self._replace_text("".join(sections), keys, lambda table: table.update({keys[-1]: value}))

    def delete(self, keys: Keys) -> None:
        def pop(table: Any) -> None:
            del table[keys[-1]]

        text = ""
        for section in _sections(self.text):
            if _header(section)[: len(keys)] == keys:
                text = (text[:-1] if text[-2:] in ("\n\n", "\n") else text) + _comments(section)
            else:
                text += section if _find(tomllib.loads(section), keys) is None else _edited(section, keys, pop)
        self._replace_text(text, keys, pop)

    def is_only_ours(self, keys: Keys) -> bool:
        """Whether an empty table shows no sign of being the user's. We write none for one that only nests ours."""
        return not any(_holds_table(section, keys) for section in _sections(self.text))

    def _replace_text(self, text: str, keys: Keys, change: Callable[[Any], None]) -> None:
        """The standard parser must agree that the new text makes this change and no other."""
        change(_find(meant := self.data(), keys[:-1]))
        if not _is_valid(text) or _without_empty(tomllib.loads(text)) != _without_empty(meant):
            raise ValueError(f"`{'.'.join(map(str, keys))}` cannot be edited safely in the way the file is laid out")
        self.text = text.rstrip() + self._ending if text.strip() else ""


def _sections(text: str) -> Iterator[str]:
    """What stands before the first header, and then each header with what follows it."""
    section = ""
    for line in io.StringIO(text):
        if line.lstrip().startswith("[") and _is_valid(section):  # if not, the line is inside a string or a list
            yield section
            section = ""
        section += line
    yield section


def _is_valid(text: str) -> bool:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return False
    return True


def _header(section: str) -> Keys:
    keys, node = (), section.lstrip().startswith("[") and tomllib.loads(next(io.StringIO(section)))
    while node and isinstance(node, dict):
        [(key, node)] = node.items()
        keys += (key,)
    return keys


def _holds_table(section: str, keys: Keys) -> bool:
    """Whether the values of the table at `keys` are written in this section."""
    return len(_header(section)) <= len(keys) and _find(tomllib.loads(section), keys) is not None


def _find(node: Any, keys: Keys) -> Any:
    return reduce(lambda table, key: table.get(key) if isinstance(table, dict) else None, keys, node)


def _comments(section: str) -> str:
    """The blank lines below its header, and the comments that have a line to themselves."""
    values = section.partition("\n")[2]
    return "".join(item.as_string() for key, item in tomlkit.parse(values).body if key is None)


def _edited(section: str, keys: Keys, change: Callable[[Any], None]) -> str:
    """With a change to the parent of `keys`. The comments that end the section stay at its end."""
    lines, ending = io.StringIO(section).readlines(), ""
    while lines and lines[-1].lstrip()[:1] in ("#", "") and _is_valid("".join(lines[:-1])):
        ending = lines.pop() + ending
    try:
        change(_find(document := tomlkit.parse("".join(lines)), keys[:-1]))
    except TOMLKitError as error:
        raise ValueError(error) from error
    return document.as_string() + ending


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(inner) for key, inner in value.items()})
    return table


def _without_empty(data: Any) -> Any:
    """A table that only its members' headers implied goes with the last of them."""
    if not isinstance(data, dict):
        return data
    return {key: kept for key, value in data.items() if (kept := _without_empty(value)) != {}}
