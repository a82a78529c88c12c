"""Comparing the names of goals and rules, and finding them among many."""

from collections import defaultdict
from collections.abc import Sequence, Set
from functools import lru_cache
from typing import Generic, TypeVar

from ...storage.search.text.words import fold
from .words import stems, words_of

Value = TypeVar("Value")

_TOWARDS = frozenset(["(to)", "(with)", "into", "onto", "到", "成", "转", "为"])
_AWAY = frozenset(["(from)", "从"])


class NameIndex(Generic[Value]):
    """Finds values by the words of their names, at a cost that follows the matches and not the number of names."""

    def __init__(self) -> None:
        self.by_name: dict[str, Value] = {}
        self._stems: dict[str, frozenset[str]] = {}
        self._by_every_word: dict[str, list[str]] = defaultdict(list)
        self._by_rarest_word: dict[str, list[str]] = defaultdict(list)

    def put(self, name: str, value: Value) -> None:
        self.by_name[name] = value
        if name not in self._stems and (words := stems(name)):
            self._stems[name] = words
            self._by_rarest_word[self._rarest(words)].append(name)
            for word in words:
                self._by_every_word[word].append(name)

    def remove(self, name: str) -> None:
        self.by_name.pop(name, None)
        for word in self._stems.pop(name, ()):
            self._by_every_word[word].remove(name)
            if name in self._by_rarest_word.get(word, ()):
                self._by_rarest_word[word].remove(name)

    def containing(self, words: frozenset[str]) -> list[Value]:
        """Those whose names have all of these words, newest first."""
        names = reversed(self._by_every_word.get(self._rarest(words), ()))
        return [self.by_name[name] for name in names if words <= self._stems[name]]

    def within(self, words: Set[str]) -> list[Value]:
        """Those whose names have no words but these."""
        shared = sorted(word for word in words if word in self._by_rarest_word)
        names = (name for word in shared for name in self._by_rarest_word[word])
        return [self.by_name[name] for name in names if self._stems[name] <= words]

    def _rarest(self, words: frozenset[str]) -> str:
        return min(words, key=lambda word: (len(self._by_every_word.get(word, ())), word), default="")


def is_opposite(name: str, words: Sequence[str]) -> bool:
    """Whether the words lead the other way, as "postgres to mysql" does beside "mysql to postgres"."""
    goes_to, comes_from = _own_ends(name)
    if not goes_to and not comes_from:
        return False
    other_to, other_from = _ends(words, stems(name))
    leads_elsewhere = goes_to and other_to and goes_to.isdisjoint(other_to)
    return bool(leads_elsewhere or goes_to & other_from or comes_from & other_to)


@lru_cache(maxsize=1024)
def _own_ends(name: str) -> tuple[set[str], set[str]]:
    return _ends(words_of(name), stems(name))


def _ends(words: Sequence[str], wanted: frozenset[str]) -> tuple[set[str], set[str]]:
    """Those of the wanted stems that something goes to, and those that it comes from."""
    goes_to, comes_from = set(), set()
    ending, has_begun = None, False
    for word in words:
        if word in _AWAY:
            ending = comes_from
        elif word in _TOWARDS:
            ending = goes_to if has_begun else None  # not the "to" of "need to migrate"
        elif word in wanted:
            if ending is not None:
                ending.add(word)
            ending, has_begun = None, True
    return goes_to, comes_from


def is_spelt_alike(one: str, other: str) -> bool:
    """Whether two names agree in the accents and signs that folding takes away."""

    def folded_away(name: str) -> set[str]:
        return {sign for sign in name.lower() if sign in "+#" or (sign.isalpha() and sign not in fold(sign))}

    return folded_away(one) == folded_away(other)
