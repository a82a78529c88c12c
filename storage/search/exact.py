"""Literal search: narrow by the words of the query, then look at the text itself."""

from collections.abc import Iterator

from msgspec.structs import replace
from tantivy import Query

from .query import Hit
from .schema import all_of, phrase, schema
from .scope import Scope
from .snippets import around
from .words import OVERLAP, fold


def exact_hits(scope: Scope) -> Iterator[Hit]:
    search = scope.search
    for place, _ in scope.in_time_order(_narrowed(search.text)):
        for record in scope.records([place[2]]).values():
            text = scope.changes.text(record)
            if (found := text.find(search.text)) >= 0:
                offset, snippet = around(text, found, found + len(search.text))
                yield Hit(record, offset, snippet, replace(scope.cursor, after=place).encode(search))


def _narrowed(literal: str) -> Query:
    """Matches at least one passage of every text that holds the literal."""
    head, *rest = fold(literal[:OVERLAP]).split(" ")
    if not rest:
        return Query.regex_query(schema(), "words", f".*{head}.*") if head else Query.all_query()
    whole, tail = [word for word in rest[:-1] if word], rest[-1]
    if whole:
        return phrase(whole)
    patterns = [pattern for pattern in (f".*{head}", f"{tail}.*") if pattern != ".*"]
    return all_of(Query.all_query(), *(Query.regex_query(schema(), "words", pattern) for pattern in patterns))
