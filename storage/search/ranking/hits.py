"""Ranked search: the index proposes candidates, and a look at their text settles the order."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from ...errors import RethreadError
from ...records import Item, Note
from ..query import Hit
from ..schema import all_of, any_of
from ..scope import Scope
from ..text.words import passage_end
from .candidates import Candidate, candidates_in
from .fragments import Fragment
from .questions import question_pools
from .sentences import best_sentences, shared_out
from .snippets import WIDE, Matcher, around
from .terms import Term, guessed, terms_of

if TYPE_CHECKING:
    from ...semantic.fusion import Meaning

_READ_AT_ONCE = 12
_SHOWN_WIDE = 3  # the best hits for a fragment get the most room
_NARROW = 110
_FIT = 3  # what a perfect stretch adds, in units of the query's whole weight
_PAIRED_WITHIN = 10  # ranks, so that a weak hit does not jump to the top
_DEEPEST = 500  # a cursor names every hit that came before it
_LINE_NUMBER = re.compile(r"(?m)^ *\d+[→\t|]")


class _Read(Struct):
    """A candidate whose text has been looked at."""

    score: float
    candidate: Candidate
    record: Item | Note
    passage: str
    wide: tuple[int, str]
    narrow: tuple[int, str]
    repeats: list[Candidate] = []  # whose snippet is the same, as when a file was read again after an edit


def ranked_search(scope: Scope, count: int, meaning: "Meaning | None") -> tuple[list[Hit], str | None, list[str]]:
    """Up to that many hits, what was guessed for words that match nothing, and the spellings looked for."""
    if len(scope.cursor.shown) >= _DEEPEST:
        raise RethreadError(
            f"Ranked search ends after {_DEEPEST} hits. To go through every match, search again with "
            "`recent_first` or `exact`."
        )
    terms, guesses = terms_of(scope), []
    is_question = scope.search.is_question
    fragment = Fragment(scope, terms)
    if not fragment.is_found:
        missing = [term for term in terms if not scope.has(term.query)]
        terms = [term for term in terms if term not in missing]
        if not (is_question and terms):  # most questions have a word that was never said
            by_meaning = is_question and meaning and scope.search.text.isascii()  # which wild guesses would drown
            guesses = guessed(missing, scope, desperate=not terms and not by_meaning)
        if guesses:
            terms += guesses
            fragment = Fragment(scope, terms)
    if scope.search.recent_first:
        hits = list(islice(_newest(scope, terms), count))
    elif fragment.is_found and not is_question:
        best = _best(scope, terms, candidates_in(scope, fragment.pools()), count, _FIT)
        wide = _SHOWN_WIDE - len(scope.cursor.steps)
        hits = _hits(scope, [(one, one.wide if rank < wide else one.narrow) for rank, one in enumerate(best)])
    else:
        pools = question_pools(scope, terms, fragment.quoted(), meaning)
        best = _best(scope, terms, candidates_in(scope, pools), count, fit=0)
        hits = _hits(scope, _as_answers(best, terms, scope.search.limit, meaning))
    return hits, " ".join(map(_explained, guesses)) or None, [form for term in terms for form in term.forms]


def _explained(guess: Term) -> str:
    typed, tried = guess.typed.replace(" ", ""), " or ".join(f'"{form[:60]}"' for form in guess.forms)
    return f'Nothing matches "{typed[:60]}", so the closest was tried: {tried}.'


def _best(scope: Scope, terms: Sequence[Term], queue: Iterator[Candidate], count: int, fit: float) -> list[_Read]:
    matcher, chosen = Matcher(scope.search.text, terms), []
    bonus = fit * sum(term.weight for term in terms if term.forms)
    outputs: dict[str, _Read] = {}
    while len(chosen) < count and (proposed := list(islice(queue, _READ_AT_ONCE))):
        batch = {candidate.key: candidate for candidate in proposed}
        read = []
        for key, original in scope.records(batch).items():
            candidate, record = _live_copy(scope, batch[key], original)
            text = scope.changes.text(record)
            stretch = matcher.best_stretch(text, candidate.start)
            passage = text[candidate.start : passage_end(text, candidate.start)]
            wide, narrow = (around(text, stretch.start, stretch.end, width) for width in (WIDE, _NARROW))
            read.append(_Read(candidate.score + bonus * stretch.fit, candidate, record, passage, wide, narrow))
        for one in sorted(read, key=lambda one: (-one.score, one.candidate.key)):
            is_output = isinstance(one.record, Item) and one.record.kind == "result"
            first = outputs.setdefault(_LINE_NUMBER.sub("", one.wide[1]).strip(), one) if is_output else one
            if first is one:
                chosen.append(one)
            else:
                first.repeats.append(one.candidate)
    return chosen[:count]


def _live_copy(scope: Scope, candidate: Candidate, original: Item | Note) -> tuple[Candidate, Item | Note]:
    """What the user rewound and then said again still stands."""
    if isinstance(original, Item) and original.rewound:
        for key, copy in sorted(scope.records(candidate.copies).items()):
            if isinstance(copy, Item) and not copy.rewound:
                return candidate.as_copy(key), copy
    return candidate, original


def _as_answers(
    best: list[_Read], terms: Sequence[Term], limit: int, meaning: "Meaning | None"
) -> list[tuple[_Read, tuple[int, str]]]:
    """As whole sentences."""
    page, shown = _paired(best[:limit]), []
    for one, width in zip(page, shared_out([(one.score, len(one.passage)) for one in page]), strict=True):
        offset = one.candidate.start
        near = meaning.nearest_part(one.candidate.key, offset, offset + len(one.passage)) if meaning else range(0)
        start, sentences = best_sentences(one.passage, terms, width, near)
        shown.append((one, (offset + start, sentences)))
    return shown + [(one, one.narrow) for one in best[limit:]]


def _paired(page: list[_Read]) -> list[_Read]:
    """Where both a user's message and its answer are hits, the lower moves up beside the higher."""
    exchanges: dict[tuple[int, str, int], list[_Read]] = {}
    for rank, one in enumerate(page):
        kind, number = "alone", one.candidate.key
        if isinstance(one.record, Item) and one.record.kind == "message":
            kind, number = "answered at", one.candidate.place + (one.record.role == "user")
        exchanges.setdefault((rank // _PAIRED_WITHIN, kind, number), []).append(one)
    return [one for exchange in exchanges.values() for one in exchange]


def _hits(scope: Scope, shown: Sequence[tuple[_Read, tuple[int, str]]]) -> list[Hit]:
    hits, cursor = [], scope.cursor
    for one, (offset, snippet) in shown:
        same = [one.candidate, *one.repeats]
        for candidate in same:
            cursor = cursor.showing(candidate.key)
        copies = sum(len(candidate.copies) for candidate in same)
        hits.append(Hit(one.record, offset, snippet, cursor.encode(scope.search), copies))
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
