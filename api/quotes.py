"""Telling whether a text quotes others, however it has cut, spaced or escaped them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from ..storage.search.words import fold

CLEAR = 3  # six words in a row, or the whole of a short text: too much for chance

_RUN_WORDS = 4
_SHORTEST_TEXT = 5  # characters
_SHORTEST_CLEAR_TEXT = 12


class Quotes:
    def __init__(self) -> None:
        self._weights: defaultdict[int, dict[int, int]] = defaultdict(dict)  # by the run's length, then its hash

    def add(self, text: str) -> None:
        words = fold(text).split()
        runs = self._weights[_RUN_WORDS]
        runs |= dict.fromkeys(set(_runs(words, _RUN_WORDS)) - runs.keys(), 1)
        if len(words) < _RUN_WORDS + CLEAR - 1 and (length := len(" ".join(words))) >= _SHORTEST_TEXT:
            self._weights[len(words)][hash(tuple(words))] = CLEAR if length >= _SHORTEST_CLEAR_TEXT else 1

    def overlap(self, text: str) -> int:
        """0 if the text shares no run of words with those added."""
        words = fold(text).split()
        return sum(
            weights[run] for length, weights in self._weights.items() for run in weights.keys() & _runs(words, length)
        )


def _runs(words: Sequence[str], length: int) -> Iterator[int]:
    return map(hash, zip(*(islice(words, start, None) for start in range(length)), strict=False))
