"""Reading a shell command as far as its words show. Nothing is expanded or run."""

import posixpath
import re
from collections.abc import Iterator

from msgspec import Struct

LONGEST_PATH = 300

_CHARACTERS_READ, _WITH_DOCUMENTS = 8000, 200_000
_HERE_DOCUMENT = re.compile(r"(?<![<\d])<<-?\s*['\"]?(\w+)['\"]?([^\n]*+)(?s:.*?)(?:\n\s*+\1\b|\Z)")
# How agents pass a commit's or a comment's text. Its first line stands for it.
_QUOTED_DOCUMENT = re.compile(r"\"\$\(cat <<-?\s*['\"]?(\w+)['\"]?\s++([^\n]*+)(?s:.*?)(?:\n\s*+\1\s*+\)\"|\Z)")
_WORD = re.compile(
    r"#[^\n]*+|\d?>&[\d-]|[\d&]?>>?|&&|\|\||\[\[ [^\n]{1,200}? \]\]|\$?\(\([^()]*+\)\)|[;&|()\n]"
    r"""|(?:"(?:[^"\\]|\\.)*+"|'[^']*+'|[^\s;&|()>])++""",
    re.S,
)
_REDIRECTION = re.compile(r"[\d&]?>")
_BREAKS = frozenset([*";&|()\n", "&&", "||"])
_FILE = re.compile(r"(?!-)(?:[A-Za-z]:)?[\w.~@+/\\ -]*(?:\.[A-Za-z]\w{0,9}|(?:Make|Docker)file)")
_PREAMBLE = re.compile(r"sudo|env|nohup|xargs|time|timeout|npx|bunx|do|then|else|if|[!{]|-.*|\d+[sm]?|\w+=.*", re.S)
_WRITERS = frozenset(["tee", "touch", "mv", "create", "set-content", "add-content", "out-file"])
_IN_PLACE = re.compile(r"-[a-zE0]{0,3}i(?:\.\w+|''|\"\")?|--in-place")


class Command(Struct, frozen=True):
    """One program and its arguments."""

    words: list[str]
    written: list[str]  # the files that it writes
    only_writes: bool  # unlike a program whose output is sent to a file
    folder: str
    ending: str  # the mark that joins it to the next
    hides_status: bool  # the script's exit code may be that of another command

    @property
    def program(self) -> str:
        return _program(self.words)


def commands_in(script: str, folder: str = "") -> Iterator[Command]:
    """Paths are joined to `folder`, and to any that the script changes to."""
    split = list(_split(script))
    endings = [(place, ending) for place, (words, _, ending) in enumerate(split) if words]
    last_break = max((place + 1 + (mark == "||") for place, mark in endings[:-1] if mark != "&&"), default=0)
    outer_folders: list[str] = []
    for place, (words, targets, ending) in enumerate(split):
        while words and _PREAMBLE.fullmatch(words[0]):
            del words[0]
        operands = [word for word in words[1:] if not word.startswith("-")]
        if _program(words) == "cd":
            folder = within(folder, unquoted(operands[0]))[:LONGEST_PATH] if operands else folder
        elif words or targets:
            written = _written_by(words, operands)
            paths = (unquoted(word) for word in (*targets, *written) if len(folder) + len(word) < LONGEST_PATH)
            files = [within(folder, path) for path in paths if _FILE.fullmatch(path)]
            yield Command(words, files, bool(written), folder, ending.replace("\n", ";"), place < last_break)
        if ending == "(":
            outer_folders.append(folder)
        elif ending == ")" and outer_folders:
            folder = outer_folders.pop()


def _written_by(words: list[str], operands: list[str]) -> list[str]:
    program = _program(words)
    if program in ("sed", "perl") and any(map(_IN_PLACE.fullmatch, words)):
        return operands[1:]
    return operands if program in _WRITERS else operands[-1:] if program == "cp" else []


def is_absolute(path: str) -> bool:
    return path.startswith(("/", "\\", "~", "$")) or path[1:2] == ":"


def within(folder: str, path: str) -> str:
    return posixpath.normpath((path if is_absolute(path) else posixpath.join(folder, path)).replace("\\", "/"))


def unquoted(word: str) -> str:
    return word.strip("'\"")


def _program(words: list[str]) -> str:
    return unquoted(words[0]).replace("\\", "/").rpartition("/")[2].lower() if words else ""


def _split(script: str) -> Iterator[tuple[list[str], list[str], str]]:
    """The words of each command, where its output is sent, and the mark that ends it."""
    script = _HERE_DOCUMENT.sub(r"\2", _QUOTED_DOCUMENT.sub(_first_line, script[:_WITH_DOCUMENTS]))
    words: list[str] = []
    targets: list[str] = []
    is_target = False
    for word in [*_WORD.findall(script[:_CHARACTERS_READ].replace("\\\n", " ")), ";"]:
        if word in _BREAKS:
            if words or targets or word in "()":
                yield words, targets, word
                words, targets = [], []
        elif word[0] == "#" or _REDIRECTION.match(word):
            is_target = word[0] != "#" and word.endswith(">")
            continue
        else:
            (targets if is_target else words).append(word)
        is_target = False


def _first_line(document: re.Match[str]) -> str:
    return '"' + document[2].replace('"', "'").rstrip("\\") + '"'
