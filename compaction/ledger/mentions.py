"""Telling whether a text speaks of a goal, or merely has its words scattered in it."""

import re
from collections.abc import Sequence
from typing import Literal

from ...storage.search.text.words import fold, is_unspaced
from .names import is_opposite
from .words import is_filler, ordered_stems, word_lists, words_of

# How a name's words must stand: as they do in the name, side by side in any order, a few words apart, or anywhere.
Closeness = Literal["phrase", "close", "near", "anywhere"]

_SENTENCE_END = re.compile(r"[.!?;](?:\s|$)|[\n。！？；]")
_CODE = re.compile(r"[={}]|\w\(|\w[/.]\w|^\s*(?:\d+\W\s*)?(?://|\+|\t)")
_SHARED_LETTERS = 3  # how many letters of a stem all its forms share, near enough
_NEAR_WORDS = 12  # for each word of a name beyond its second, how many others may stand among them
_LINE_OF_A_PLAN = 80  # characters; in a longer sentence, two words often meet by chance


def mentions(text: str, name: str, closeness: Closeness = "close") -> bool:
    wanted = ordered_stems(name)
    in_characters = any(map(is_unspaced, wanted))
    if closeness == "anywhere" and not in_characters:
        return _has(text, name, gap=len(text))
    if closeness == "near" and len(wanted) > 2 and not in_characters:
        return _has(text, name, gap=_NEAR_WORDS * (len(wanted) - 2))
    gap = 3 if closeness == "near" or in_characters else 1
    root = max(wanted, key=len).strip("(+#)")[:_SHARED_LETTERS].rstrip("eiy")
    for sentence in _SENTENCE_END.split(text):
        if root not in fold(sentence):
            continue
        may_be_chance = _CODE.search(sentence) or (len(wanted) == 2 and len(sentence) > _LINE_OF_A_PLAN)
        is_strict = closeness == "phrase" or (closeness == "close" and may_be_chance)
        if _has_phrase(sentence, name) if is_strict else _has(sentence, name, gap):
            return True
    return False


def _has_phrase(sentence: str, name: str) -> bool:
    wanted = ordered_stems(name)
    clauses = (words for words in map(words_of, sentence.split(",")) if not is_opposite(name, words))
    return any(f" {' '.join(wanted)} " in f" {' '.join(_meant(words, wanted))} " for words in clauses)


def _has(text: str, name: str, gap: int) -> bool:
    """Whether the name's words stand with at most `gap` others of meaning among them."""
    wanted = ordered_stems(name)
    for words in word_lists(text):
        latest: dict[str, int] = {}
        for place, word in enumerate(_meant(words, wanted)):
            if word in wanted:
                latest[word] = place
                if len(latest) == len(wanted) and place - min(latest.values()) < len(wanted) + gap:
                    return not is_opposite(name, words)
    return False


def _meant(words: Sequence[str], wanted: Sequence[str]) -> list[str]:
    return [word for word in words if word in wanted or not is_filler(word)]
