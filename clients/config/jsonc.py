"""Editing JSON that may hold comments and trailing commas. An edit leaves every other character as it was."""

import json
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

Keys = tuple[str | int, ...]

_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*+"|(?P<comment>//[^\n]*|/\*.*?\*/)|/\*.*|[^\s{}\[\]:,"/]+|\S', re.DOTALL)
_REST_OF_LINE = re.compile(r"(?:[ \t]|/\*(?:(?!\*/).)*+\*/)*+(?://[^\n]*)?(?=\n)")
_INDENT = re.compile(r'^[ \t]+(?=")', re.MULTILINE)
_WIDTH = 100


class _Node(Struct):
    start: int  # of its key, if it has one
    value_start: int
    end: int
    children: dict[str | int, "_Node"] = {}
    comma: int | None = None  # where the one that follows it stands


class JsonText:
    def __init__(self, text: str) -> None:
        self.text = text if next(_tokens(text), None) else f"{text}{{}}\n"

    def data(self) -> Any:
        tokens = list(_tokens(self.text))
        plain, done = [], 0
        for before, token, after in zip([None, *tokens], tokens, [*tokens[1:], None], strict=False):
            is_trailing = token[0] == "," and before and before[0] not in "[{," and after and after[0] in "]}"
            # Blanks take the place of comments, so that an error names the right line and column.
            plain += [re.sub(r"\S", " ", self.text[done : token.start()]), " " if is_trailing else token[0]]
            done = token.end()
        return json.loads("".join(plain), object_pairs_hook=_without_repeats)

    def set(self, keys: Keys, value: Any) -> None:
        """The parent must exist. An index past the end of a list appends."""
        parent, key = self._find(keys[:-1]), keys[-1]
        if node := parent.children.get(key):
            self._splice(node.value_start, node.end, self._shown(value, self._margin(node.start)))
            return
        label = f"{json.dumps(key, ensure_ascii=False)}: " if isinstance(key, str) else ""
        last = next(reversed(parent.children.values()), None)
        if last is None:
            outer = self._margin(parent.value_start)
            margin = outer + self._indent
            at = parent.value_start + len(self.text[parent.value_start : parent.end - 1].rstrip())
            self._splice(at, parent.end - 1, f"\n{margin}{label}{self._shown(value, margin)}\n{outer}")
        elif self._line_start(last.start) is None:
            self._splice(last.end, last.end, f", {label}{json.dumps(value, ensure_ascii=False)}")
        else:
            margin, at = self._margin(last.start), last.end if last.comma is None else last.comma + 1
            at = remark.end() if (remark := _REST_OF_LINE.match(self.text, at)) else at
            self._splice(at, at, f"\n{margin}{label}{self._shown(value, margin)}{',' * (last.comma is not None)}")
            self._splice(last.end, last.end, "," * (last.comma is None))

    def delete(self, keys: Keys) -> None:
        parent = self._find(keys[:-1])
        node = parent.children[keys[-1]]
        before = next((other for other in reversed(parent.children.values()) if other.end <= node.start), None)
        if node.comma is not None:
            self._splice(node.comma, node.comma + 1, "")
        start = len(self.text[: node.start].rstrip(" \t"))
        if self.text[start - 1] == "\n" and self.text[node.end] == "\n":
            start -= 1
        self._splice(start, node.end, "")
        if node.comma is None and before and before.comma is not None:
            self._splice(before.comma, before.comma + 1, "")
        parent = self._find(keys[:-1])
        if self.text[parent.value_start + 1 : parent.end - 1].isspace():
            self._splice(parent.value_start + 1, parent.end - 1, "")

    def is_only_ours(self, keys: Keys) -> bool:
        """Whether an empty value shows no sign of being the user's: no comment, and it is not all that the file has."""
        node = self._find(keys)
        if len(keys) == len(self._find(()).children) == 1:
            return False
        return not any(token["comment"] for token in _TOKEN.finditer(self.text, node.start, node.end))

    def _find(self, keys: Keys) -> _Node:
        tokens = _tokens(self.text)
        node = _parse(next(tokens), tokens)
        for key in keys:
            node = node.children[key]
        return node

    def _splice(self, start: int, end: int, text: str) -> None:
        self.text = self.text[:start] + text + self.text[end:]

    @property
    def _indent(self) -> str:
        return found[0] if (found := _INDENT.search(self.text)) else "  "

    def _shown(self, value: Any, margin: str) -> str:
        line, inner = json.dumps(value, ensure_ascii=False), margin + self._indent
        if not isinstance(value, dict | list) or not value or len(margin + line) <= _WIDTH:
            return line
        labels = [f"{json.dumps(key, ensure_ascii=False)}: " if isinstance(value, dict) else "" for key in value]
        members = zip(labels, value.values() if isinstance(value, dict) else value, strict=True)
        body = ",\n".join(f"{inner}{label}{self._shown(member, inner)}" for label, member in members)
        return f"{line[0]}\n{body}\n{margin}{line[-1]}"

    def _line_start(self, at: int) -> int | None:
        """Where the line begins, if only blanks stand before `at` on it."""
        start = self.text.rfind("\n", 0, at) + 1
        return None if self.text[start:at].strip() else start

    def _margin(self, at: int) -> str:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip())]


def _tokens(text: str) -> Iterator[re.Match[str]]:
    return (token for token in _TOKEN.finditer(text) if not token["comment"])


def _parse(first: re.Match[str], tokens: Iterator[re.Match[str]]) -> _Node:
    """The value that opens with `first`, in a text that is known to be valid."""
    node = _Node(first.start(), first.start(), first.end())
    if first[0] not in ("{", "["):
        return node
    while (token := next(tokens))[0] not in ("}", "]"):
        if token[0] == ",":
            next(reversed(node.children.values())).comma = token.start()
        elif first[0] == "[":
            node.children[len(node.children)] = _parse(token, tokens)
        else:
            next(tokens)  # the colon
            child = node.children[json.loads(token[0])] = _parse(next(tokens), tokens)
            child.start = token.start()
    node.end = token.end()
    return node


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"the key {key!r} is given twice")
        members[key] = value
    return members
