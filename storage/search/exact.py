"""Literal search: narrow by the words of the query and the gaps between them, then look at the text itself."""

from collections.abc import Iterator

from msgspec.structs import replace
from tantivy import Query

from .query import Hit
from .ranking.snippets import around
from .schema import all_of, phrase, schema
from .scope import Scope
from .text.gaps import beyond_ascii, gaps
from .text.words import OVERLAP, fold

_MISSES = 100  # texts read in vain, before it pays to narrow further
_MOST_TOKENS = 8_000  # for each end of the literal; tantivy refuses a phrase that expands to over 16,384
_LONGEST_END = 8  # characters; it refuses a long pattern too


def exact_hits(scope: Scope) -> Iterator[Hit]:
    literal = scope.search.text
    queries = _ever_narrower(literal, scope)
    matches, misses = scope.in_time_order(next(queries)), 0
    while match := next(matches, None):
        place, record, _ = match
        text = scope.changes.text(record)
        if (start := text.find(literal)) >= 0:
            cursor = replace(scope.cursor, after=place).encode(scope.search)
            yield Hit(record, *around(text, start, start + len(literal)), cursor)
        elif (misses := misses + 1) % _MISSES == 0 and (query := next(queries, None)):
            matches = scope.in_time_order(query, place)


def _ever_narrower(literal: str, scope: Scope) -> Iterator[Query]:
    """Each costs more than the last, and matches at least one passage of every text that holds the literal."""
    pieces = [literal[start : start + OVERLAP] for start in range(0, len(literal), OVERLAP // 2)]
    piece = max(pieces, key=lambda piece: len(fold(piece).replace(" ", "")))
    words, word_parts = _whole_and_parts(fold(piece))
    whole_gaps, gap_parts = _whole_and_parts(gaps(piece))
    needed = [Query.term_query(schema(), "gaps", gap, "basic") for gap in {*whole_gaps, *beyond_ascii(piece)}]
    if words:
        needed.append(phrase(words))
        yield all_of(*needed)
    parts = [("gaps", part) for part in gap_parts] + [("words", part) for part in word_parts]
    for field, part in sorted(parts, key=lambda pair: len(pair[1]), reverse=True):
        if (found := scope.tokens_containing(field, part, _MOST_TOKENS)) is not None:
            needed.append(Query.term_set_query(schema(), field, list(found)))
            yield all_of(*needed)
    yield (query := all_of(Query.all_query(), *needed))
    if word_parts and len(patterns := _patterns(fold(piece), scope)) > 1:  # a phrase has placed the whole words
        # Run once and kept as keys, because a query is run again for each batch of its matches.
        in_a_row = all_of(query, Query.regex_phrase_query(schema(), "words", [*patterns]))
        addresses = [address for _, address in scope.searcher.top(in_a_row, scope.searcher.num_docs)]
        yield Query.term_set_query(schema(), "key", scope.values("key", addresses))


def _whole_and_parts(text: str) -> tuple[list[str], list[str]]:
    """Its whole tokens, and the parts of one that it may begin and end with. In those, a space marks a token's edge."""
    tokens = text.split(" ")
    parts = tokens if len(tokens) == 1 else [f"{tokens[0]} ", f" {tokens[-1]}"]
    return [token for token in tokens[1:-1] if token], [part for part in parts if part.strip(" ")]


def _patterns(folded: str, scope: Scope) -> list[str]:
    """A regular expression for each word in turn, less an end that too many words would match."""
    if " " not in folded:
        return []
    first, *words, last = folded.split(" ")
    first, last = first[-_LONGEST_END:], last[:_LONGEST_END]
    if first and scope.tokens_containing("words", f"{first} ", _MOST_TOKENS):
        words.insert(0, f".*{first}")
    if last and scope.tokens_containing("words", f" {last}", _MOST_TOKENS):
        words.append(f"{last}.*")
    return [word for word in words if word]
