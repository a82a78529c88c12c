"""Literal search: narrow by the words of the query, then look at the text itself."""

from collections.abc import Iterator

from msgspec.structs import replace
from tantivy import Query

from .query import Hit
from .schema import all_of, phrase, schema
from .scope import Scope
from .snippets import around
from .words import OVERLAP, fold

_FEW = 100  # passages; reading so many is quicker than narrowing further


def exact_hits(scope: Scope) -> Iterator[Hit]:
    literal = scope.search.text
    for place, record, _ in scope.in_time_order(_narrowed(literal, scope)):
        text = scope.changes.text(record)
        if (start := text.find(literal)) >= 0:
            cursor = replace(scope.cursor, after=place).encode(scope.search)
            yield Hit(record, *around(text, start, start + len(literal)), cursor)


def _narrowed(literal: str, scope: Scope) -> Query:
    """Matches at least one passage of every text that holds the literal."""
    pieces = [fold(literal[start : start + OVERLAP]) for start in range(0, len(literal), OVERLAP // 2)]
    words = max(pieces, key=lambda piece: len(piece.replace(" ", ""))).split(" ")
    # The literal may begin and end within a word. A space marks the edge of one.
    parts = words if len(words) == 1 else [f"{words[0]} ", f" {words[-1]}"]
    whole = [word for word in words[1:-1] if word]
    query = phrase(whole) if whole else Query.all_query()
    for part in sorted(filter(str.strip, parts), key=len, reverse=True):
        if len(scope.best(query, _FEW)) < _FEW:
            break
        if (found := scope.words_containing(part)) is not None:
            query = all_of(query, Query.term_set_query(schema(), "words", list(found)))
    return query
