"""Telling whether a text speaks of something, whatever the words' order and endings."""

import re
from functools import cache, lru_cache

import Stemmer

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # in these scripts each character counts as a word
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+[+#]{{0,2}}")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_FILLERS = re.compile(
    "a|an|and|are|as|at|be|by|can|do|for|from|i|in|is|it|its|let|me|my|of|on|or|our|please|s|so|t|that|the"
    "|this|to|us|we|with|you|[的了吧把这那个]",
    re.IGNORECASE,
)


@cache
def _stemmer() -> Stemmer.Stemmer:
    return Stemmer.Stemmer("english")


@lru_cache(maxsize=1024)
def stems(phrase: str) -> frozenset[str]:
    """The words that carry a phrase's meaning."""
    words = _WORD.findall(phrase)
    # "Plan A" is not "a plan".
    meant = [word for word in words if not _FILLERS.fullmatch(word) or (word in "Aa" and word == words[-1])]
    return frozenset(_stemmer().stemWords([word.lower() for word in meant or words]))


def holds(text: str, wanted: frozenset[str]) -> bool:
    """Whether each stem is that of some word in the text, or of a part of a camelCase name."""
    text, lowered = _with_lowered(text)
    return bool(wanted) and all(_holds_stem(text, lowered, stem) for stem in wanted)


def held(text: str, wanted: frozenset[str]) -> set[str]:
    """Those of the stems that the text holds."""
    text, lowered = _with_lowered(text)
    return {stem for stem in wanted if _holds_stem(text, lowered, stem)}


def _with_lowered(text: str) -> tuple[str, str]:
    lowered = text.lower()
    return (text if len(lowered) == len(text) else lowered), lowered


def _holds_stem(text: str, lowered: str, stem: str) -> bool:
    if not stem[0].isascii():
        return stem in lowered
    if stem == "a":
        return bool(re.search(r"(?<![A-Za-z])A(?![A-Za-z])", text))
    root = stem[:-1] if len(stem) > 3 and stem[-1] in "eil" else stem  # the stemmer rewrites these endings
    start = -1
    while (start := lowered.find(root, start + 1)) >= 0:
        before = text[start - 1 : start] if start else ""
        if before.isascii() and before.isalnum() and not (before.islower() and text[start].isupper()):
            continue
        word = _WORD.match(text, start, start + 60)
        forms = [word[0].lower(), _HUMP.split(word[0], 1)[0].lower()] if word else []
        if stem in _stemmer().stemWords(forms):
            return True
    return False
