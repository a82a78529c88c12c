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
_LONGEST_WORD = 120


@cache
def _stemmer() -> Stemmer.Stemmer:
    return Stemmer.Stemmer("english")


@lru_cache(maxsize=1024)
def stems(phrase: str) -> frozenset[str]:
    """The words that carry a phrase's meaning."""
    words = _WORD.findall(_undotted(phrase))

    def is_name(word: str) -> bool:
        """As in "plan A" and "US migration", which are not "a plan" and "migration"."""
        return (word in "Aa" and word == words[-1]) or (len(word) > 1 and word.isupper() and not phrase.isupper())

    meant = [word for word in words if not _FILLERS.fullmatch(word) or is_name(word)]
    return frozenset(_stemmer().stemWords([word.lower() for word in meant or words]))


def holds(text: str, wanted: frozenset[str]) -> bool:
    """Whether each stem is that of some word in the text, or of a part of a camelCase name."""
    text, lowered = _with_lowered(text)
    return bool(wanted) and all(_holds_stem(text, lowered, stem) for stem in wanted)


def held(text: str, wanted: frozenset[str]) -> set[str]:
    """Those of the stems that the text holds."""
    text, lowered = _with_lowered(text)
    return {stem for stem in wanted if _holds_stem(text, lowered, stem)}


def quotes(text: str, phrase: str) -> bool:
    """Whether the phrase's words stand whole and in a row in the text, whatever their case and punctuation."""
    text, words = text.casefold(), _WORD.findall(phrase.casefold())
    if not words or not all(word in text for word in words):
        return False
    return f" {' '.join(words)} " in f" {' '.join(_WORD.findall(text))} "


def _undotted(text: str) -> str:
    """This is the one letter that grows in lower case, which would shift every offset."""
    return text.replace("İ", "I")


def _with_lowered(text: str) -> tuple[str, str]:
    return (text := _undotted(text)), text.lower()


def _root(stem: str) -> str:
    """How every word with this stem begins. The stemmer rewrites endings, as of "dry", "dying" and "ability"."""
    if len(stem) > 2 and stem[-1] in "eily":
        return stem[:-2] if stem.endswith("ie") else stem[:-1]
    return stem


def _holds_stem(text: str, lowered: str, stem: str) -> bool:
    root = _root(stem)
    if not stem[0].isascii():
        return root in lowered
    if stem == "a":
        return bool(re.search(r"(?<![A-Za-z])A(?![A-Za-z])", text))
    start = -1
    while (start := lowered.find(root, start + 1)) >= 0:
        before = text[start - 1 : start] if start else ""
        if before.isascii() and before.isalnum() and not (before.islower() and text[start].isupper()):
            continue
        word = _WORD.match(text, start, start + _LONGEST_WORD)
        forms = [word[0].lower(), _HUMP.split(word[0], 1)[0].lower()] if word else []
        if stem in _stemmer().stemWords(forms):
            return True
    return False
