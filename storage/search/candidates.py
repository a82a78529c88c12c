"""The first round of ranking, from the index alone: words, their nearness, and the neighbouring items."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct
from tantivy import DocAddress, Occur, Query

from .schema import TURNS, all_of, any_of, lead_code, phrase, term
from .scope import Scope
from .terms import Term
from .words import fold, symbol_names

_SMALL_POOL = 64
_POOL = 600  # deep enough to hold the weak matches that their neighbours will lift
_SLOP = 8
_LONGEST_PHRASE = 32
# The index gives one number for a passage, so nearness is added to it in steps that no BM25 score reaches.
_STEP = 4096
_NEARNESS = (0, 2, 3, 3)  # loose, near, and as a phrase; in units of the query's whole weight
# An answer seldom repeats its question's words. These are the shares that items so many turns later receive.
_SHARES = {-4: 0.1, -3: 0.1, -2: 0.3, -1: 0.4, 1: 0.6, 2: 0.3, 3: 0.1, 4: 0.1}
_SHARING = 100
_SUBSTANTIAL = 200  # characters; BM25 overrates a shorter remark that has just one of the words
_LEAD = 1.5  # for a passage that opens with a word of the query and a colon
_IN_THREAD = (1, 0.8, 0.64)  # a thread's first hit, its second and the rest, so that it does not fill the page


class Candidate(Struct):
    score: float
    key: int
    start: int  # of its best passage
    copies: set[int]  # the keys of all records whose best passage is this same text


class Candidates:
    def __init__(self, scope: Scope, terms: Sequence[Term]) -> None:
        self._scope = scope
        self._terms = terms
        self.weight = sum(one.weight for one in terms if one.forms)
        words = fold(scope.search.text).split()[:_LONGEST_PHRASE]
        names = [term(name) for name in symbol_names(scope.search.text)]
        nearness = [phrase(list(dict.fromkeys(words)), _SLOP), phrase(words)] if len(words) > 1 else []
        bonuses = [
            (Occur.Should, Query.const_score_query(all_of(query, *names), steps * _STEP))
            for steps, query in enumerate(nearness, start=1)
        ]
        queries = [one.query for one in terms]
        # Most searches are answered outright, and passages with every word are far quicker to find.
        every = Query.boolean_query([(Occur.Must, all_of(*queries)), *bonuses])
        self._outright = scope.best(every, _SMALL_POOL) if terms else []
        if self._outright and len(terms) > 1 and self._outright[0][0] < _STEP:
            self._outright = []
        # Nearness is costly, and only passages with every word can have it.
        more_are_near = len(self._outright) == _SMALL_POOL and self._outright[-1][0] >= _STEP
        self._some = Query.boolean_query([(Occur.Must, any_of(*queries)), *(bonuses if more_are_near else ())])

    def has_every_word(self) -> bool:
        """True only if that is certain."""
        return bool(self._outright)

    def __iter__(self) -> Iterator[Candidate]:
        """Best first, less those that earlier pages showed. Copies are added to one already yielded."""
        shown = self._scope.cursor.shown
        taken: set[int] = set()
        by_digest: dict[int, Candidate] = {}
        for hits in self._pools():
            fresh = self._distinct(hits, taken, by_digest)
            yield from (candidate for candidate in fresh if candidate.copies.isdisjoint(shown))

    def _pools(self) -> Iterator[list[tuple[float, DocAddress]]]:
        """Ever more of the best passages, until there are no more."""
        size = _POOL
        if self._outright:
            yield self._outright
            size = _SMALL_POOL
        while True:
            yield (hits := self._scope.best(self._some, size))
            if len(hits) < size:
                return
            size *= 8

    def _distinct(
        self, hits: list[tuple[float, DocAddress]], taken: set[int], by_digest: dict[int, Candidate]
    ) -> list[Candidate]:
        addresses = [address for _, address in hits]
        keys, starts, places, digests = (
            self._scope.values(field, addresses) for field in ("key", "start", "place", "digest")
        )
        scores = self._scores([score for score, _ in hits], places, addresses)
        fresh: list[Candidate] = []
        threads: defaultdict[int, int] = defaultdict(int)
        for row in sorted(range(len(hits)), key=scores.__getitem__, reverse=True):
            if (key := keys[row]) in taken:
                continue
            taken.add(key)
            if twin := by_digest.get(digests[row]):
                twin.copies.add(key)
                if abs(key) < abs(twin.key):  # the original stands for its copies
                    twin.key, twin.start = key, starts[row]
                continue
            thread_id = places[row] // TURNS
            score = scores[row] * _IN_THREAD[min(threads[thread_id], len(_IN_THREAD) - 1)]
            threads[thread_id] += 1
            by_digest[digests[row]] = candidate = Candidate(score, key, starts[row], {key})
            fresh.append(candidate)
        return sorted(fresh, key=lambda candidate: candidate.score, reverse=True)

    def _scores(self, raw: list[float], places: list[int], addresses: list[DocAddress]) -> list[float]:
        scores = raw if self._outright else self._in_context(raw, places, self._scope.values("length", addresses))
        named = {lead_code(one.typed) for one in self._terms}
        return [
            (score if score < _STEP else score % _STEP + _NEARNESS[int(score // _STEP)] * self.weight)
            * (_LEAD if lead in named else 1)
            for score, lead in zip(scores, self._scope.values("lead", addresses), strict=True)
        ]

    @staticmethod
    def _in_context(raw: list[float], places: list[int], lengths: list[int]) -> list[float]:
        """For a question that no passage answers outright."""
        received: defaultdict[int, float] = defaultdict(float)
        # Backwards, so that an item's best passage is the one that stays.
        for place, score in dict(zip(places[_SHARING::-1], raw[_SHARING::-1], strict=True)).items():
            for distance, share in _SHARES.items():
                received[place + distance] += share * score
        return [
            score * max(min(length / _SUBSTANTIAL, 1) ** 0.5, 0.5) + received.get(place, 0)
            for score, place, length in zip(raw, places, lengths, strict=True)
        ]
