"""Ranked search: the index proposes candidates, and a look at their text settles the order."""

from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from ..errors import RethreadError
from .candidates import Candidates
from .query import Hit
from .schema import all_of, any_of
from .scope import Scope
from .snippets import WIDE, Matcher, around
from .terms import Term, guessed, terms_of

_READ_AT_ONCE = 12
_SHOWN_WIDE = 3  # the best hits get the most room
_NARROW = 110
_FIT = 3  # what a perfect stretch adds, in units of the query's whole weight
_DEEPEST = 500  # a cursor names every hit that came before it


def ranked_search(scope: Scope, count: int) -> tuple[list[Hit], str | None, list[str]]:
    """Up to that many hits, what was guessed for words that match nothing, and the spellings looked for."""
    if len(scope.cursor.shown) >= _DEEPEST:
        raise RethreadError(
            f"Ranked search ends after {_DEEPEST} hits. To go through every match, search again with "
            "`recent_first` or `exact`."
        )
    terms = terms_of(scope)
    candidates, guesses = Candidates(scope, terms), []
    if not candidates.has_every_word():
        missing = [term for term in terms if not scope.has(term.query)]
        terms = [term for term in terms if term not in missing]
        guesses = guessed(missing, scope, desperate=not terms)
        terms += guesses
        if guesses:
            candidates = Candidates(scope, terms)
    if scope.search.recent_first:
        hits = list(islice(_newest(scope, terms), count))
    else:
        hits = _best(scope, terms, candidates, count)
    return hits, " ".join(map(_explained, guesses)) or None, [form for term in terms for form in term.forms]


def _explained(guess: Term) -> str:
    typed, tried = guess.typed.replace(" ", ""), " or ".join(f'"{form[:60]}"' for form in guess.forms)
    return f'Nothing matches "{typed[:60]}", so the closest was tried: {tried}.'


def _best(scope: Scope, terms: Sequence[Term], candidates: Candidates, count: int) -> list[Hit]:
    matcher, queue, chosen = Matcher(scope.search.text, terms), iter(candidates), []
    while len(chosen) < count and (proposed := list(islice(queue, _READ_AT_ONCE))):
        batch, read = {candidate.key: candidate for candidate in proposed}, []
        for key, record in scope.records(batch).items():
            candidate, text = batch[key], scope.changes.text(record)
            stretch = matcher.best_stretch(text, candidate.start)
            score = candidate.score + _FIT * candidates.weight * stretch.fit
            snippets = [around(text, stretch.start, stretch.end, width) for width in (WIDE, _NARROW)]
            read.append((-score, key, record, snippets, candidate.copies))
        chosen += sorted(read)
    hits, cursor = [], scope.cursor
    for _, key, record, (wide, narrow), copies in chosen[:count]:
        offset, snippet = wide if len(cursor.steps) < _SHOWN_WIDE else narrow
        cursor = cursor.showing(key)
        hits.append(Hit(record, offset, snippet, cursor.encode(scope.search), len(copies)))
    return hits


def _newest(scope: Scope, terms: Sequence[Term]) -> Iterator[Hit]:
    """With no score to sink the weak matches, a hit needs every word, unless nothing has them all."""
    matcher, queries = Matcher(scope.search.text, terms), [term.query for term in terms]
    query = all_of(*queries) if scope.has(all_of(*queries)) else any_of(*queries)
    for place, record, starts in scope.in_time_order(query):
        text = scope.changes.text(record)
        stretch = max(
            (matcher.best_stretch(text, start) for start in starts[:_READ_AT_ONCE]), key=lambda found: found.fit
        )
        cursor = replace(scope.cursor, after=place).encode(scope.search)
        yield Hit(record, *around(text, stretch.start, stretch.end), cursor)
