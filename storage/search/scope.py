"""The passages that one search may see."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from threading import Event
from typing import Any

from msgspec import Struct
from tantivy import FieldType, Occur, Order, Query, Searcher

from ..changes import Changes
from ..records import Item, Note
from .cursor import Place, read_cursor
from .folder import Snapshot
from .joined import Address, JoinedSearcher
from .query import Search
from .schema import FROM_RETHREAD, REPLACED, all_of, any_of, label, labelled, schema, with_any_label
from .text.languages import Language
from .vocabulary import Vocabulary

_FIRST_BATCH = 256
_READ_AT_ONCE = 32


class PartView(Struct, frozen=True):
    """One owner's part of the index, as a search found it."""

    owner: str
    snapshot: Snapshot
    vocabulary: Vocabulary
    thread_ids: Sequence[int] | None  # those of the search's that are in it


class Scope:
    def __init__(self, parts: Sequence[PartView], changes: Changes, search: Search, stop: Event) -> None:
        self._stop = stop
        self.parts = parts
        self.searcher = JoinedSearcher(
            [part.snapshot.searcher for part in parts], [_bound(search, part) for part in parts]
        )
        self.changes = changes
        self.search = search
        self.cursor = read_cursor(search, [part.snapshot.marker for part in parts])
        self._filters = [(Occur.Must, Query.const_score_query(query, 0)) for query in self._conditions()]
        if not search.inherited_notes:
            self._filters.append((Occur.MustNot, labelled(REPLACED)))
        if search.hidden_notes:
            self._filters.append((Occur.MustNot, _versions(search.hidden_notes)))

    def within(self, query: Query, *, from_rethread: bool = False) -> Query:
        origin = (Occur.Must if from_rethread else Occur.MustNot, labelled(FROM_RETHREAD))
        return Query.boolean_query([(Occur.Must, query), *self._filters, origin])

    def boosted(self, query: Query, factor: Callable[[Searcher], float]) -> Query:
        """By a factor that is worked out for each part."""
        boosted = {part.owner: Query.boost_query(query, factor(part.snapshot.searcher)) for part in self.parts}
        if len(boosted) == 1:
            return boosted.popitem()[1]
        return any_of(*(all_of(one, Query.const_score_query(_owned_by(owner), 0)) for owner, one in boosted.items()))

    def best(self, query: Query, limit: int) -> list[tuple[float, Address]]:
        return self.searcher.top(self.within(query), limit)

    def has(self, query: Query) -> bool:
        return bool(self.best(query, 1))

    def count(self, query: Query) -> int:
        return self.searcher.count(self.within(query))

    @cached_property
    def size(self) -> int:
        return self.count(Query.all_query())

    @cached_property
    def languages(self) -> dict[Language, int]:
        return sum((Counter(part.vocabulary.languages(part.snapshot)) for part in self.parts), Counter[Language]())

    def tokens_containing(self, field: str, part: str, limit: int) -> set[str] | None:
        """Of the whole parts, in scope or not. None if one has more than that."""
        tokens: set[str] = set()
        for one in self.parts:
            found = one.vocabulary.tokens[field].containing(part, one.snapshot, self.changes.of(one.owner), limit)
            if found is None:
                return None
            tokens |= found
        return tokens

    def values(self, field: str, addresses: list[Address]) -> list[Any]:
        return self.searcher.values(field, addresses)

    def records(self, keys: Iterable[int]) -> dict[int, Item | Note]:
        """What the keys stand for, less any that was forgotten or replaced a moment ago."""
        keys = set(keys)
        found = filter(None, (self.changes.note(-key) for key in keys if key < 0))
        notes = {-note.id: note for note in found if note.replaced_at is None or note.id in self.search.inherited_notes}
        return {item.id: item for item in self.changes.items(keys)} | notes

    def in_time_order(self, query: Query, after: Place | None = None) -> Iterator[tuple[Place, Item | Note, list[int]]]:
        """Each match after that place or the cursor, Rethread's own last: its place, itself and its passages."""
        after = after or self.cursor.after
        for from_rethread in (False, True) if self.search.exact else (False,):
            if not after or after[0] <= from_rethread:
                resume = after[1:] if after and after[0] == from_rethread else None
                matches = self._by_time(self.within(query, from_rethread=from_rethread), resume)
                while not self._stop.is_set() and (batch := list(islice(matches, _READ_AT_ONCE))):
                    records = self.records(key for (_, key), _ in batch)
                    for (at, key), starts in batch:
                        if key in records:
                            yield (from_rethread, at, key), records[key], starts

    def _by_time(self, query: Query, after: tuple[float, int] | None) -> Iterator[tuple[tuple[float, int], list[int]]]:
        newest_first, limit = self.search.recent_first, _FIRST_BATCH
        order = Order.Desc if newest_first else Order.Asc
        while True:
            rest = query
            if after:
                rest = all_of(query, _between(None, after[0]) if newest_first else _between(after[0], None))
            hits = self.searcher.top(rest, limit, "at", order)
            complete = len(hits) < limit
            if not complete:  # more passages may share the last one's time
                hits = [hit for hit in hits if hit[0] != hits[-1][0]]
            addresses = [address for _, address in hits]
            found: dict[tuple[float, int], list[int]] = {}
            for (at, _), key, start in zip(
                hits, self.values("key", addresses), self.values("start", addresses), strict=True
            ):
                found.setdefault((at, key), []).append(start)
            for place in sorted(found, reverse=newest_first):
                if not after or (place < after if newest_first else place > after):
                    yield place, sorted(found[place])
                    after = place
            if complete:
                return
            limit *= 4

    def _conditions(self) -> Iterator[Query]:
        search = self.search
        if search.item_ids is not None:
            yield Query.term_set_query(schema(), "key", [*search.item_ids])
        tool = search.tool and search.tool.lower()
        for name, value in (("role", search.role), ("tool", tool), ("window", search.window)):
            if value is not None:
                yield labelled(label(name, value))
        if search.since is not None or search.until is not None:
            yield _between(search.since, search.until)
        if search.cursor:
            yield _keys_between(-self.cursor.last_note, self.cursor.last_item)


def _owned_by(owner: str) -> Query:
    return labelled(label("owner", owner))


def _bound(search: Search, part: PartView) -> Query:
    if part.thread_ids is None:
        return _owned_by(search.owner)
    whole = with_any_label([label("thread", thread_id) for thread_id in part.thread_ids])
    inherited = [all_of(labelled(label("thread", one)), _keys_between(0, last)) for one, last in search.inherited_items]
    if search.inherited_notes:
        whole = Query.boolean_query([(Occur.Must, whole), (Occur.MustNot, labelled(REPLACED))])
        inherited.append(_versions(search.inherited_notes))
    return any_of(whole, *inherited) if inherited else whole


def _versions(note_ids: Iterable[int]) -> Query:
    return with_any_label([label("version", note_id) for note_id in note_ids])


def _keys_between(first: int, last: int) -> Query:
    return Query.range_query(schema(), "key", FieldType.Integer, first, last)


def _between(since: float | None, until: float | None) -> Query:
    since, until = (None if bound is None else float(bound) for bound in (since, until))
    return Query.range_query(schema(), "at", FieldType.Float, since, until)
