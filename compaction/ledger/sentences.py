"""Cutting a phrase out of a user's message without changing what it means."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

from .consent import is_negative
from .words import quotes

_PASTED = re.compile(r"(?s:(```|~~~).*?(?:\1|\Z))|(?m:^[ \t]*>.*)")
_MOST_TYPED_CHARACTERS = 500
_MOST_TYPED_LINES = 2  # besides the items of a list
_ITEM = r"([ \t]*)(?:[-*+•]|\d+[.)])\s"
# A lone line break ends nothing, since the line before it may end in "never". Nor does a stop within a quotation.
_KEPT_OR_END = re.compile(
    rf"""(?P<kept>"[^"\n]*"|“[^“”]*”|^[ \t]*\d+\.)
    | (?:(?<!\.)(?<!\.\w)(?<!\betc)(?<!\bvs)\.|[!?])(?=\s) | [。！？] | \n(?=[ \t\r]*\n|{_ITEM})""",
    re.MULTILINE | re.VERBOSE,
)


def looks_typed(message: str) -> bool:
    """A paste seldom has a mark, but few people type more than this. A fence counts, since a paste can close it."""
    lines = (line for line in message.splitlines() if line.strip() and _depth(line) < 0)
    return len(message) <= _MOST_TYPED_CHARACTERS and len(list(lines)) <= _MOST_TYPED_LINES


def sentences_of(message: str) -> list[str]:
    """Less what was pasted. An item of a list keeps its indentation."""
    text, sentences, start = _PASTED.sub("\n\n", message), [], 0
    for found in _KEPT_OR_END.finditer(text):
        if not found["kept"]:
            sentences.append(text[start : found.end()])
            start = found.end()
    return [one.lstrip("\r\n") for one in (*sentences, text[start:]) if one.strip()]


def sentences_with(message: str, phrase: str) -> str:
    """The whole sentences in which the user wrote a phrase, since "push to main" may follow "never". Else empty."""
    sentences = sentences_of(message)
    if not quotes(" ".join(sentences), phrase):
        return ""
    end = _fewest(len(sentences), lambda count: quotes(" ".join(sentences[:count]), phrase))
    start = end - _fewest(end, lambda count: quotes(" ".join(sentences[end - count : end]), phrase))
    headings = list(_headings(sentences[:start], sentences[start]))
    return " ".join(" ".join([*reversed(headings), *sentences[start:end]]).split())


def _headings(earlier: Sequence[str], sentence: str) -> Iterator[str]:
    """Nearest first. One such as "Never do these:" belongs to each item of its list."""
    depth = _depth(sentence)
    for one in reversed(earlier):
        if 0 <= _depth(one) < depth:
            depth = _depth(one)
            yield one
        elif _depth(one) < 0 and _leads_in(one, to_list=depth >= 0):
            yield one
            return
        elif depth < 0 or (_depth(one) < 0 and not one.startswith(" ")):  # else it is part of an earlier item
            return


def _leads_in(sentence: str, *, to_list: bool) -> bool:
    words = sentence.rstrip("*_ \r\n")
    return words.endswith((":", "：")) or (to_list and (is_negative(words) or not words.endswith((*".!?。",))))


def _depth(sentence: str) -> int:
    """How far an item of a list is indented. -1 for any other sentence."""
    item = re.match(_ITEM, sentence)
    return len(item[1]) if item else -1


def _fewest(most: int, is_enough: Callable[[int], bool]) -> int:
    return bisect_left(range(most), True, key=is_enough)
