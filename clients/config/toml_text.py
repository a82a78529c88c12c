"""Editing TOML with its comments and layout kept.

tomlkit takes a comment for part of the table above it, though it mostly describes the one below. So tables and keys
are added and removed here as whole lines, and tomlkit edits only within values.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from .jsonc import Keys

_STRING = r'''"""(?:[^\\]|\\.)*?"{3,5}|'{3}.*?'{3,5}|"(?:[^"\\]|\\.)*+"|'[^']*+\''''
_TOKEN = re.compile(rf"{_STRING}|#[^\n]*|[\[\]{{}}\n]|\Z", re.DOTALL)
_KEY = re.compile(rf"(?:{_STRING}|[^=])*+")
_NESTING = {"[": 1, "{": 1, "]": -1, "}": -1}


class _Line(NamedTuple):
    """A header, a comment, a blank, or a key with all the lines of its value."""

    text: str
    table: Keys
    keys: Keys = ()  # from the top of the file; none for a comment or a blank

    def opens(self, keys: Keys) -> bool:
        return self.keys == self.table == tuple(keys)


class TomlText:
    """The standard parser checks that after each edit the text means what was meant."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._ending = text[len(text.rstrip()) :] if text.endswith("\n") else "\n"

    def data(self) -> Any:
        return _parsed(self.text)

    def set(self, keys: Keys, value: Any) -> None:
        _put(meant := self.data(), keys, value)
        self._edit(
            keys,
            meant,
            lambda: self._with_table(keys, value) if isinstance(value, dict) else self._with_key(keys, value),
            lambda: self._by_tomlkit(lambda document: _put(document, keys, _inline(value))),
        )

    def delete(self, keys: Keys) -> None:
        def pop(document: Any) -> None:
            _find(document, keys[:-1]).pop(keys[-1])

        pop(meant := self.data())
        self._edit(keys, meant, lambda: self._without(keys), lambda: self._by_tomlkit(pop))

    def is_bare(self, keys: Keys) -> bool:
        """Whether an empty table shows no sign of being the user's. We write no header for one that only nests ours."""
        return not any(line.opens(keys) or (line.keys == keys and "#" in line.text) for line in _lines(self.text))

    def _edit(self, keys: Keys, meant: Any, *ways: Callable[[], str]) -> None:
        for way in ways:
            with suppress(ValueError):
                text = way()
                if _without_empty(_parsed(text)) == _without_empty(meant) and _comments(text) == _comments(self.text):
                    self.text = text.rstrip() + self._ending if text.strip() else ""
                    return
        raise ValueError(f"`{'.'.join(map(str, keys))}` cannot be edited safely in the way that the file is laid out")

    def _with_table(self, keys: Keys, table: dict[str, Any]) -> str:
        import tomlkit

        for key in reversed(keys):
            table = {str(key): table}
        return (f"{self.text.rstrip()}\n\n" if self.text.strip() else "") + tomlkit.dumps(table)

    def _with_key(self, keys: Keys, value: Any) -> str:
        import tomlkit

        lines = list(_lines(self.text + "\n"))
        at = max((at for at, line in enumerate(lines, 1) if line.keys and line.table == keys[:-1]), default=0)
        lines.insert(at, _Line(tomlkit.dumps({str(keys[-1]): value}), keys[:-1], keys))
        return "".join(line.text for line in lines)

    def _without(self, keys: Keys) -> str:
        kept: list[str] = []
        for line in _lines(self.text):
            if line.keys[: len(keys)] != keys:
                kept.append(line.text)
            elif line.opens(line.keys) and kept and kept[-1].isspace():
                kept.pop()  # the blank that set the table apart
        return "".join(kept)

    def _by_tomlkit(self, change: Callable[[Any], None]) -> str:
        import tomlkit
        from tomlkit.exceptions import TOMLKitError

        try:
            change(document := tomlkit.parse(self.text))
        except TOMLKitError as error:
            raise ValueError(error) from error
        return document.as_string()


def _parsed(text: str) -> Any:
    import tomllib

    return tomllib.loads(text)


def _lines(text: str) -> Iterator[_Line]:
    """Of a text that is known to be valid."""
    start, depth, table = 0, 0, ()
    for token in _TOKEN.finditer(text):
        depth += _NESTING.get(token[0], 0)
        if depth or token[0] not in ("\n", ""):
            continue
        line, start = text[start : token.end()], token.end()
        if line.lstrip().startswith("["):
            table = _keys_in(line)
            yield _Line(line, table, table)
        elif line.lstrip()[:1] in ("#", ""):
            yield _Line(line, table)
        elif key := _KEY.match(line):
            yield _Line(line, table, (*table, *_keys_in(f"{key[0]}= 0")))


def _keys_in(line: str) -> tuple[str, ...]:
    keys, node = (), _parsed(line)
    while node and isinstance(node, dict):
        [(key, node)] = node.items()
        keys += (key,)
    return keys


def _comments(text: str) -> list[str]:
    return [line.text.strip() for line in _lines(text) if not line.keys and line.text.strip()]


def _find(node: Any, keys: Keys) -> Any:
    for key in keys:
        node = node[key]
    return node


def _put(document: Any, keys: Keys, value: Any) -> None:
    parent = _find(document, keys[:-1])
    if keys[-1] == len(parent):
        parent.append(value)
    else:
        parent[keys[-1]] = value


def _inline(value: Any) -> Any:
    """Among dotted keys, a new table would swallow the lines that follow it."""
    import tomlkit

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
