"""Adding nearness in meaning to the scores that a question's words give."""

import heapq
from bisect import bisect_right
from collections import defaultdict
from functools import cached_property
from itertools import islice, takewhile
from threading import Event

from tantivy import Query

from ..errors import RethreadError
from ..search.joined import Address
from ..search.ranking.candidates import Pool
from ..search.schema import schema
from ..search.scope import Scope
from .embedder import Embedder, Piece

_NEAREST = 100
_UNRELATED = 0.15  # a cosine that texts reach by chance
_SUBSTANTIAL = 300  # characters; a shorter piece is often near only because it says little else


class Meaning:
    """For one search. It does nothing until a question asks it to."""

    def __init__(self, embedder: Embedder, scope: Scope, stop: Event) -> None:
        self._embedder = embedder
        self._scope = scope
        self._stop = stop
        self.gap = ""  # for the reply

    def fused(self, pool: Pool) -> Pool:
        """With the near passages that have none of the words. The nearest gains as much as the best had."""
        best = max((score for score, _ in pool), default=1)
        hits = {_name(address): (score, address) for score, address in pool}
        for name, (nearness, _, address) in self._near.items():
            hits[name] = hits.get(name, (0,))[0] + best * nearness, address
        # Tool calls and output have no vectors, and would sink if all the dialogue rose.
        scale = best / (max((score for score, _ in hits.values()), default=0) or 1)
        return [(score * scale, address) for score, address in hits.values()]

    def nearest_part(self, key: int, start: int, end: int) -> range:
        """Of a passage of that record, counted from the passage's start. It is empty if none is near."""
        pieces = (piece for _, piece, _ in self._near.values() if piece.key == key and start <= piece.middle < end)
        return next((range(piece.start - start, piece.end - start) for piece in pieces), range(0))

    @cached_property
    def _near(self) -> dict[tuple[int, int, int], tuple[float, Piece, Address]]:
        """The nearest passages, each with a nearness from 1 down to 0, and the piece that gave it that."""
        found = self._nearest_pieces()
        floor = found[-1][0].cosine if len(found) == _NEAREST else _UNRELATED
        near = []
        for piece, address in found:
            nearness = (piece.cosine - floor) / (found[0][0].cosine - floor or 1)
            near.append((nearness * min((piece.end - piece.start) / _SUBSTANTIAL, 1) ** 0.5, piece, address))
        return {_name(one[2]): one for one in sorted(near, key=lambda one: one[0])}  # a passage's best comes last

    def _nearest_pieces(self) -> list[tuple[Piece, Address]]:
        """Of those that the search may see."""
        scope = self._scope
        try:
            by_part = [
                self._embedder.nearest(scope.changes.of(one.owner), scope.search, self._stop) for one in scope.parts
            ]
        except RethreadError as error:
            self.gap = f"Searched by words alone. {error}"
            return []
        if waiting := sum(count for _, count in by_part):
            self.gap = f"Search by meaning is behind, so up to {waiting:,} of the items were searched by words alone."
        pieces = heapq.merge(*(pieces for pieces, _ in by_part), key=lambda piece: -piece.cosine)
        related = takewhile(lambda piece: piece.cosine > _UNRELATED, pieces)
        found, size = [], _NEAREST
        while len(found) < _NEAREST and (batch := list(islice(related, size))):
            found += self._in_scope(batch)
            size *= 4
        return found[:_NEAREST]

    def _in_scope(self, pieces: list[Piece]) -> list[tuple[Piece, Address]]:
        """The index decides, so that reach, filters and cursors mean what they mean for words."""
        scope, passages = self._scope, defaultdict(list)
        query = Query.term_set_query(schema(), "key", list({piece.key for piece in pieces}))
        addresses = [address for _, address in scope.best(query, scope.count(query) or 1)]
        rows = zip(scope.values("key", addresses), scope.values("start", addresses), addresses, strict=True)
        for key, start, address in sorted(rows, key=lambda row: row[1]):
            passages[key].append((start, address))
        return [
            (piece, own[bisect_right(own, piece.middle, key=lambda passage: passage[0]) - 1][1])
            for piece in pieces
            if (own := passages.get(piece.key))
        ]


def _name(address: Address) -> tuple[int, int, int]:
    part, within = address
    return part, within.segment_ord, within.doc
