"""What every way of finding a secret has in common."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple


class Secret(NamedTuple):
    start: int
    end: int
    kind: str


# Called with a text and the start and end of a keyword in it. To keep the scan linear, a finder
# reads no more than a bounded stretch around its keyword unless it reports what it read.
Finder = Callable[[str, int, int], Iterator[Secret]]
Finders = dict[Finder, Iterable[str]]  # each with the keywords, in any case, at which it is called

# Text that was encoded as JSON, perhaps several times, has backslashes before quotes and line ends.
QUOTE = r"""(?:\\{0,7}["'`])"""
NEWLINE = r"(?:[\r\n]|\\{1,4}[rn])"

COLOUR = r"(?:(?:\x1b|\\{1,4}u001[bB])\[[0-9;]{0,20}[mK])"

# What ends in a letter or digit and yet parts two words: JSON, URL and terminal escapes.
ESCAPE = rf"(?:{COLOUR}|\\[nrt]|\\u[0-9a-fA-F]{{4}}|%[0-9A-F]{{2}})"


@cache
def regex(pattern: str) -> re.Pattern[str]:
    """Compiled when a keyword first calls for it, so that a short-lived process pays for few."""
    return re.compile(pattern, re.ASCII)


def before(text: str, position: int, length: int) -> str:
    return text[max(0, position - length) : position]


def starts_word(text: str, position: int) -> bool:
    previous = before(text, position, 1)
    if not (previous.isalnum() and previous.isascii()):
        return True
    return regex(ESCAPE + r"\Z").search(text, max(0, position - 16), position) is not None


def words_of(name: str) -> list[str]:
    return regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+").findall(name)
