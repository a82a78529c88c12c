"""Several parts of the index, such as a member's and their team's, searched as one."""

from collections import Counter
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from tantivy import DocAddress, Order, Query, Searcher

from .schema import all_of, count_of

Address = tuple[int, DocAddress]  # of a passage: which part it is in, and where


class JoinedSearcher:
    def __init__(self, searchers: Sequence[Searcher], bounds: Sequence[Query]) -> None:
        """In each part, a query finds only what also matches its bound."""
        self._searchers = searchers
        self._bounded = list(zip(searchers, (Query.const_score_query(bound, 0) for bound in bounds), strict=True))
        self.num_docs = sum(searcher.num_docs for searcher in searchers)

    def doc_freq(self, field: str, token: str) -> int:
        return sum([searcher.doc_freq(field, token) for searcher in self._searchers])

    def terms_with_prefix(self, field: str, prefix: str, limit: int) -> list[tuple[str, int]]:
        """The commonest first."""
        counts = Counter[str]()
        for searcher in self._searchers:
            counts.update(dict(searcher.terms_with_prefix(field, prefix, limit=limit)))
        return counts.most_common(limit)

    def count(self, query: Query) -> int:
        return sum(count_of(searcher, all_of(query, bound)) for searcher, bound in self._bounded)

    def top(
        self, query: Query, limit: int, field: str | None = None, order: Order = Order.Desc
    ) -> list[tuple[Any, Address]]:
        """By that field's value, or else by score."""
        hits = [
            (value, (part, address))
            for part, (searcher, bound) in enumerate(self._bounded)
            for value, address in searcher.search(all_of(query, bound), limit, False, field, order=order).hits
        ]
        return sorted(hits, key=itemgetter(0), reverse=order == Order.Desc)[:limit]

    def values(self, field: str, addresses: list[Address]) -> list[Any]:
        by_part = [
            searcher.fast_field_values(field, [address for part, address in addresses if part == number])
            for number, searcher in enumerate(self._searchers)
        ]
        if len(by_part) == 1:
            return by_part[0]
        remaining = list(map(iter, by_part))
        return [next(remaining[part]) for part, _ in addresses]
