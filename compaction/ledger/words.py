"""The words that carry a text's meaning. They are cut and stemmed as search does it."""

import re
from functools import lru_cache

from ...storage.search.text.english import stemmed
from ...storage.search.text.words import fold, split_humps, symbol_names

_FILLERS = frozenset(
    """a an and are as at be by can do for from i in is it its let me my of on or our please s so t that the
    this to us we with you 的 了 吧 把 这 那 个""".split()  # noqa: SIM905
)
# As in "plan A" and "US migration", which are not "a plan" and "migration".
_CAPITALS = re.compile(r"(?<![A-Za-z])(?:[A-Z]{2,}|(?<=.)(?<![.:*-] )A|a(?=\W*$))(?![A-Za-z])")
_ARROW = re.compile("-+>|=>|→")


def words_of(text: str) -> list[str]:
    """The stems in order. A word that carries no meaning stands in brackets, as in `(the)`."""
    words = fold(_ARROW.sub(" to ", text)).split()
    names = () if text.isupper() else {name.lower() for name in _CAPITALS.findall(text)}
    letters = {name[0]: name for name in symbol_names(text)}
    return [
        f"({word})" if word in _FILLERS and word not in names else letters.get(word, stem)
        for word, stem in zip(words, stemmed(words), strict=True)
    ]


def is_filler(word: str) -> bool:
    return word[0] == "("


@lru_cache(maxsize=1024)
def ordered_stems(phrase: str) -> tuple[str, ...]:
    """Those of the words that carry the phrase's meaning, each once."""
    words = words_of(phrase)
    return tuple(dict.fromkeys([word for word in words if not is_filler(word)] or words))


def stems(phrase: str) -> frozenset[str]:
    return frozenset(ordered_stems(phrase))


def word_lists(text: str) -> list[list[str]]:
    """The text's words and, if it has camelCase names, the same with those taken apart."""
    return [words_of(reading) for reading in dict.fromkeys((text, split_humps(text)))]


@lru_cache(maxsize=64)
def all_words(text: str) -> frozenset[str]:
    return frozenset().union(*word_lists(text))


def has_all(text: str, wanted: frozenset[str]) -> bool:
    """Whether each stem is that of some word in the text, or of a part of a camelCase name."""
    return bool(wanted) and wanted <= all_words(text)


def stems_found(text: str, wanted: frozenset[str]) -> frozenset[str]:
    """Those of the stems that the text holds."""
    return wanted & all_words(text)


def quotes(text: str, phrase: str) -> bool:
    """Whether the phrase's words stand whole and in a row in the text, whatever their case and punctuation."""
    words = fold(phrase).split()
    return bool(words) and f" {' '.join(words)} " in f" {' '.join(fold(text).split())} "
