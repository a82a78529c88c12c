"""Telling whether a text speaks of a goal, or merely has its words scattered in it."""

import re
from collections.abc import Sequence
from typing import Literal

from ..storage.search.words import fold, is_unspaced
from .names import is_opposite
from .words import is_filler, ordered_stems, readings

# How a name's words must stand: as they do in the name, close together in any order, or only near each other.
Closeness = Literal["phrase", "close", "near"]

_SENTENCE_END = re.compile(r"[.!?;](?:\s|$)|[\n。！？；]")
_CODE = re.compile(r"[={}]|\w\(|^\s*(?:\d+\W\s*)?(?://|\+|\t)")
_ROOT = 3  # how many letters of a stem all its forms share, near enough
_NEAR_WORDS = 12  # for each word of a name beyond its second, how many others may stand among them


def mentions(text: str, name: str, closeness: Closeness = "close") -> bool:
    wanted = ordered_stems(name)
    if closeness == "near" and len(wanted) > 2 and not is_unspaced(wanted[-1]):
        return _has(text, name, gap=_NEAR_WORDS * (len(wanted) - 2))
    gap = (3 if closeness == "near" else 1) * (3 if is_unspaced(wanted[-1]) else 1)  # characters, not words
    root = max(wanted, key=len).strip("(+#)")[:_ROOT].rstrip("eiy")
    return any(
        _has_phrase(sentence, name) if closeness == "phrase" or _CODE.search(sentence) else _has(sentence, name, gap)
        for sentence in _SENTENCE_END.split(text)
        if root in fold(sentence)
    )


def _has_phrase(sentence: str, name: str) -> bool:
    wanted = ordered_stems(name)
    clauses = (words for clause in sentence.split(",") for words in readings(clause) if not is_opposite(name, words))
    return any(f" {' '.join(wanted)} " in f" {' '.join(_meant(words, wanted))} " for words in clauses)


def _has(text: str, name: str, gap: int) -> bool:
    """Whether the name's words stand with at most `gap` others of meaning among them."""
    wanted = ordered_stems(name)
    for words in readings(text):
        latest: dict[str, int] = {}
        for place, word in enumerate(_meant(words, wanted)):
            if word in wanted:
                latest[word] = place
                if len(latest) == len(wanted) and place - min(latest.values()) < len(wanted) + gap:
                    return not is_opposite(name, words)
    return False


def _meant(words: Sequence[str], wanted: Sequence[str]) -> list[str]:
    return [word for word in words if word in wanted or not is_filler(word)]
