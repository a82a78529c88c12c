"""Ranked search."""

from collections.abc import Iterator

from msgspec.structs import replace

from .query import Hit
from .schema import all_of, any_of, phrase, term
from .scope import Scope
from .snippets import around
from .words import PASSAGE, fold


def ranked_hits(scope: Scope) -> Iterator[Hit]:
    words, cursor = fold(scope.search.text).split(), scope.cursor
    if scope.search.recent_first:
        found = ((place, starts[0]) for place, starts in scope.in_time_order(all_of(*map(term, words))))
    else:
        addresses = [address for _, address in scope.best(any_of(phrase(words), *map(term, words)), 500)]
        keys, starts = scope.values("key", addresses), scope.values("start", addresses)
        found = (((False, 0.0, key), start) for key, start in zip(keys, starts, strict=True))
    for place, start in found:
        if place[2] not in cursor.shown:
            cursor = replace(cursor, shown=(*cursor.shown, place[2]), after=place)
            for record in scope.records([place[2]]).values():
                text = scope.changes.text(record)
                folded = fold(text[start : start + PASSAGE])
                start += min((folded.find(word) for word in words if word in folded), default=0)
                yield Hit(record, *around(text, start, start), cursor.encode(scope.search))
