"""Scoring passages for a fragment: words that the asker remembers from the text itself."""

from collections.abc import Iterator, Sequence

from tantivy import Occur, Query

from ..schema import all_of, any_of, phrase, term
from ..scope import Scope
from ..text.words import fold, symbol_names
from .candidates import Pool
from .terms import Term

_POOL = 64
_SLOP = 8
_LONGEST_PHRASE = 32
# The index gives one number for a passage, so nearness is added to it in steps that no BM25 score reaches.
_STEP = 4096
_NEARNESS = (0, 2, 3, 3)  # loose, near, and as a phrase; in units of the query's whole weight


class Fragment:
    def __init__(self, scope: Scope, terms: Sequence[Term]) -> None:
        self._scope = scope
        self._queries = [one.query for one in terms]
        self._weight = sum(one.weight for one in terms if one.forms)
        words = fold(scope.search.text).split()[:_LONGEST_PHRASE]
        names = [term(name) for name in symbol_names(scope.search.text)]
        nearness = [phrase(list(dict.fromkeys(words)), _SLOP), phrase(words)] if len(words) > 1 else []
        self._bonuses = [
            (Occur.Should, Query.const_score_query(all_of(query, *names), steps * _STEP))
            for steps, query in enumerate(nearness, start=1)
        ]
        # Most fragments are found outright, and passages with every word are far quicker to find.
        every = Query.boolean_query([(Occur.Must, all_of(*self._queries)), *self._bonuses])
        self._complete = scope.best(every, _POOL) if terms else []

    @property
    def is_found(self) -> bool:
        """Whether some passage has every word."""
        return bool(self._complete)

    def quoted(self) -> Pool:
        """The passages that have them together, with the small words too."""
        return self._scored([hit for hit in self._complete if hit[0] >= _STEP])

    def pools(self) -> Iterator[Pool]:
        """Ever more of the best passages, until there are no more."""
        yield self._scored(self._complete)
        # Nearness is costly, and only passages with every word can have it.
        more_are_near = len(self._complete) == _POOL and self._complete[-1][0] >= _STEP
        some = Query.boolean_query([(Occur.Must, any_of(*self._queries)), *(self._bonuses if more_are_near else ())])
        size = _POOL
        while True:
            yield self._scored(hits := self._scope.best(some, size))
            if len(hits) < size:
                return
            size *= 8

    def _scored(self, hits: Pool) -> Pool:
        return [(score % _STEP + _NEARNESS[int(score // _STEP)] * self._weight, address) for score, address in hits]
