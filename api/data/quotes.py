"""Telling whether a text quotes others, however it has cut, spaced or escaped them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from os.path import commonprefix

from ...storage.search.text.words import fold

CLEAR = 3  # six words in a row, or the whole of a short text: too much for chance

_RUN_WORDS = 4
_SHORTEST_TEXT = 5  # characters
_SHORTEST_CLEAR_TEXT = 12


class Quotes:
    def __init__(self) -> None:
        self._added: set[int] = set()
        self._runs: set[int] = set()
        self._short_texts: defaultdict[int, dict[int, int]] = defaultdict(dict)  # weights, by length and then hash

    def add(self, text: str) -> None:
        """Adding a text again costs next to nothing."""
        if hash(text) in self._added:
            return
        self._added.add(hash(text))
        words = fold(text).split()
        self._runs.update(_runs(words, _RUN_WORDS))
        if len(words) < _RUN_WORDS + CLEAR - 1 and (length := len(" ".join(words))) >= _SHORTEST_TEXT:
            self._short_texts[len(words)][hash(tuple(words))] = CLEAR if length >= _SHORTEST_CLEAR_TEXT else 1

    def overlap(self, text: str) -> int:
        """0 if the text shares no run of words with those added."""
        words = fold(text).split()
        shared = dict.fromkeys(self._runs.intersection(_runs(words, _RUN_WORDS)), 1)
        for length, weights in self._short_texts.items():
            shared |= {run: weights[run] for run in _runs(words, length) if run in weights}
        return sum(shared.values())


def length_kept(text: str, left: str) -> int:
    """How much of a text's start is still there after a cut."""
    return len(commonprefix([text, left]))  # noqa: RUF071 - these are no paths


def _runs(words: Sequence[str], length: int) -> Iterator[int]:
    return map(hash, zip(*(islice(words, start, None) for start in range(length)), strict=False))
