"""What an agent's next calls needed from before a cut. It shares no code with what the hint extracts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rethread.storage.records import NewItem

KINDS = ("file names", "identifiers", "commands")

Facts = dict[str, set[str]]  # by kind

_TOKEN = re.compile(r"[A-Za-z0-9_][\w.-]*\w", re.ASCII)
_WORD = re.compile(r"\w+", re.ASCII)
_EXTENSION = re.compile(r"[\w.-]\.([a-z][a-z0-9]{0,5})$")
_FILE_ARGUMENT = re.compile(r"^(?:file_path: |path: |\*\*\* \w+ File: )\S*\w\.(\w+)$", re.MULTILINE)
_USUAL_EXTENSIONS = {
    "c",
    "css",
    "go",
    "h",
    "html",
    "js",
    "json",
    "jsonl",
    "md",
    "py",
    "rs",
    "sh",
    "toml",
    "ts",
    "tsx",
    "txt",
    "yaml",
    "yml",
}
# camelCase, snake_case, or a hash.
_IDENTIFIER = re.compile(r"\w*(?:[a-z][A-Z]|[A-Za-z0-9]_[A-Za-z])\w*|(?=.*\d)(?=.*[a-f])[0-9a-f]{7,}")
_SHORTEST_IDENTIFIER = 6
_COMMAND_BREAK = re.compile(r"&&|\|\|?|;|\n|\d?>")
_LEAST_COMMAND_WORDS = 2


def text_of(item: NewItem) -> str:
    """A call is the values of its arguments: their names belong to the tool."""
    return "\n".join(_strings(item.arguments)) if item.kind == "call" else item.text


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _strings(member)


class Scorer:
    """For one transcript. A file name ends in a usual extension, or in one that the agent opened a file with."""

    def __init__(self, calls: Iterable[str]) -> None:
        self._extensions = _USUAL_EXTENSIONS | {found for call in calls for found in _FILE_ARGUMENT.findall(call)}

    def facts_in(self, item: NewItem) -> Facts:
        text = text_of(item)
        tokens = {found[0] for found in _TOKEN.finditer(text) if text[found.end() : found.end() + 1] != "("}
        files = {token for token in tokens if (end := _EXTENSION.search(token)) and end[1] in self._extensions}
        words = set(_WORD.findall(text)) - {word for name in files for word in _WORD.findall(name)}
        identifiers = {word for word in words if _SHORTEST_IDENTIFIER <= len(word) < 80 and _IDENTIFIER.fullmatch(word)}
        return dict(zip(KINDS, (files, identifiers, set(_commands(item.arguments))), strict=True))


def _commands(arguments: Any) -> Iterator[str]:
    """Each step of a shell line, up to any quoted text or here-document."""
    line = arguments.get("command", arguments.get("cmd")) if isinstance(arguments, dict) else None
    if isinstance(line, str):
        for step in _COMMAND_BREAK.split(re.sub(r"\|[^&;\n]*", "", re.split(r"<<|['\"]", line)[0])):
            words = step.split()
            if len(words) >= _LEAST_COMMAND_WORDS and words[0] != "cd":
                yield " ".join(words)


def needed(next_calls: Sequence[Facts], before: Facts) -> Facts:
    return {kind: set().union(*(facts[kind] for facts in next_calls)) & before[kind] for kind in KINDS}


def found_in(text: str, wanted: Facts) -> dict[str, int]:
    """Each must stand whole: `test.py` is not found in `unit_test.py`."""
    return {
        kind: sum(
            bool(re.search(rf"(?<![\w-]){re.escape(fact)}(?![\w-])", text, re.ASCII)) for fact in facts if fact in text
        )
        for kind, facts in wanted.items()
    }
