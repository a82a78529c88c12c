"""How text becomes passages and words.

Folding looks at one character at a time, so a substring of a text folds to a substring of the folded text.
That is what lets exact search narrow by words and still be complete.
"""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

PASSAGE = 2_000
OVERLAP = 64  # any stretch of this many characters lies whole in some passage

_ASCII = bytes(ord(chr(code).lower() if chr(code).isalnum() else " ") for code in range(128))
_BYTES = _ASCII + bytes(range(128, 256))
_ASCII_CODES = bytes(range(128))
_FEW = 24
_ENDING = 200  # characters
# Scripts that put no space between words, or none before particles: each character is a word.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]"
)
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\ufe00-\ufe0f]")
# Each apart, and with its symbol first, because `re` is only quick to find a fixed beginning.
_NAME_ENDINGS = {"#": re.compile(r"#(?<=\b[A-Za-z]#)"), "+": re.compile(r"\+\+(?<=\b[A-Za-z]\+\+)")}
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})


class _Folds(dict[int, str]):
    def __missing__(self, code: int) -> str:
        plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", chr(code)).casefold()).translate(_STROKED)
        self[code] = folded = "".join(map(_as_word_part, unicodedata.normalize("NFC", plain)))
        return folded


def _as_word_part(character: str) -> str:
    if unicodedata.category(character)[0] not in "LNM":
        return " "
    return f" {character} " if _UNSPACED.match(character) else character


_FOLDS = _Folds()


def fold(text: str) -> str:
    """The words in lower case and without accents, with spaces for all else. ASCII keeps its offsets."""
    data = text.encode(errors="replace").translate(_BYTES)
    folded = data.decode()
    if folded.isascii():
        return folded
    others = {other: _FOLDS[ord(other)] for other in set(data.translate(None, _ASCII_CODES).decode())}
    if len(others) > _FEW or not "".join(others.values()).isascii():
        return folded.translate(_FOLDS)
    for other, plain in others.items():  # a few arrows or accents are the usual case, and this is ten times as fast
        folded = folded.replace(other, plain)
    return folded


def unfolded_offsets(text: str, folded: str, *offsets: int) -> Sequence[int]:
    """Where in the text these places in its folded form lie."""
    if len(folded) == len(text):
        return offsets
    ends = list(accumulate(map(len, map(_FOLDS.__getitem__, map(ord, text)))))
    return [bisect_right(ends, offset) for offset in offsets]


def symbol_names(text: str) -> list[str]:
    """Names such as C++ and F#, which folding leaves a bare letter. They are indexed as further words."""
    found = (match for symbol, ending in _NAME_ENDINGS.items() if symbol in text for match in ending.finditer(text))
    return [text[match.start() - 1 : match.end()].lower() for match in found]


def split_humps(text: str) -> str:
    """With the parts of camelCase names set apart."""
    return _HUMP.sub(" ", text)


def indexed_words(passage: str) -> str:
    return " ".join([fold(passage), *symbol_names(passage)])


def ends_in_question(passage: str) -> bool:
    ending = passage[-_ENDING:]
    return "?" in ending or "？" in ending


def is_unspaced(word: str) -> bool:
    return _UNSPACED.match(word) is not None


def passages(text: str) -> Iterator[tuple[int, str]]:
    """Overlapping stretches that cover the text, each with its offset."""
    start = 0
    while True:
        cut, end = _bounds(text, start)
        yield start, text[start:end]
        if end == len(text):
            return
        start = cut


def passage_end(text: str, start: int) -> int:
    return _bounds(text, start)[1]


def _bounds(text: str, start: int) -> tuple[int, int]:
    """Where the next passage starts and where this one ends: between lines or words, if there are any."""
    limit = start + PASSAGE
    if len(text) <= limit + 2 * OVERLAP:
        return len(text), len(text)
    earliest = start + PASSAGE // 2
    cut = text.rfind("\n", earliest, limit) + 1 or text.rfind(" ", earliest, limit) + 1 or limit
    return cut, max(text.find(" ", cut + OVERLAP, cut + 2 * OVERLAP), cut + OVERLAP)
