"""The files that a shell command writes or reads, as far as its words show. Nothing is expanded or run."""

import posixpath
import re
from collections.abc import Iterator

from msgspec import Struct

LONGEST_PATH = 300

_CHARACTERS_READ = 4000
_HERE_DOCUMENT = re.compile(r"<<-?\s*['\"]?(\w+)['\"]?([^\n]*+)(?s:.*?)(?:\n\s*+\1\b|\Z)")
_WORD = re.compile(r""">>?|[;&|()\n]|(?:"[^"]*+"|'[^']*+'|[^\s;&|()>])++""")
_BREAKS = frozenset(";&|()\n")
_FILE = re.compile(r"(?!-)(?:[A-Za-z]:)?[\w.~@+/\\ -]*(?:\.[A-Za-z]\w{0,9}|(?:Make|Docker)file)")
_WRAPPERS = frozenset(["sudo", "env", "time", "npx", "bunx", "git", "do", "then", "else"])
_WRITERS = frozenset(["tee", "touch", "rm", "mv", "create", "set-content", "add-content", "out-file", "remove-item"])
_READERS = frozenset(["cat", "head", "tail", "nl", "less", "more", "bat", "open", "type", "get-content"])
_SEARCHERS = frozenset(["grep", "egrep", "rg", "ag", "select-string"])
# Their first operand is a pattern or a script.
_SCRIPTED = _SEARCHERS | {"sed", "awk", "perl", "jq"}
_IN_PLACE = re.compile(r"-[a-zE0]{0,3}i(?:\.\w+|''|\"\")?|--in-place")


class Effects(Struct):
    changed: list[str] = []
    read: list[str] = []
    is_search: bool = False  # it ends in a search, which "fails" whenever it finds nothing


def effects_of(command: str, folder: str = "") -> Effects:
    """Paths are joined to `folder`, and to any that the command changes to."""
    effects = Effects()
    for words, written in _simple_commands(command):
        while words and (words[0] in _WRAPPERS or "=" in words[0]):
            del words[0]
        program = words[0].rpartition("/")[2].lower() if words else ""
        operands = [word for word in words[1:] if not word.startswith("-")]
        if program == "cd" and operands:
            folder = within(folder, _unquoted(operands[0]))
        operands = operands[program in _SCRIPTED :]
        if program in _WRITERS or (program in ("sed", "perl") and any(map(_IN_PLACE.fullmatch, words))):
            written += operands
        elif program == "cp":
            written += operands[-1:]
        elif program in _READERS or program in _SCRIPTED:
            effects.read += _files(operands, folder)
        effects.changed += _files(written, folder)
        effects.is_search = program in _SEARCHERS
    return effects


def is_absolute(path: str) -> bool:
    return path.startswith(("/", "\\", "~", "$")) or path[1:2] == ":"


def within(folder: str, path: str) -> str:
    return posixpath.normpath(path if is_absolute(path) else posixpath.join(folder, path))


def _simple_commands(command: str) -> Iterator[tuple[list[str], list[str]]]:
    """The words of each, and where its output is sent."""
    script = _HERE_DOCUMENT.sub(r"\2", command[:_CHARACTERS_READ]).replace("\\\n", " ")
    words: list[str] = []
    targets: list[str] = []
    previous = ""
    for word in [*_WORD.findall(script), ";"]:
        if word in _BREAKS:
            if words or targets:
                yield words, targets
                words, targets = [], []
        elif word[0] != ">":
            (targets if previous.startswith(">") else words).append(word)
        previous = word


def _files(words: list[str], folder: str) -> list[str]:
    paths = (_unquoted(word) for word in words if len(folder) + len(word) < LONGEST_PATH)
    return [within(folder, path) for path in paths if _FILE.fullmatch(path)]


def _unquoted(word: str) -> str:
    return word.strip("'\"")
