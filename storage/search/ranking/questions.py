"""Scoring passages for a question: the asker's own words, of which the answer may have only a few."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from tantivy import Occur, Query

from ..schema import DIALOGUE, SOURCES, all_of, any_of, label, labelled, schema
from ..scope import Scope
from .candidates import Pool
from .terms import Term

if TYPE_CHECKING:
    from ...semantic.fusion import Meaning

_POOL = 300  # deep enough to hold the weak matches that their neighbours will lift
# People explain things in messages and notes. A file that was read has most words by chance.
_SOURCE_WEIGHTS = {"user": 1.1, "assistant": 1, "note": 1.1, "call": 0.6, "thinking": 0.25, "other": 0.4}
_USER_ASKED_ABOUT = 1.7  # for the user's messages, as in "what did the user say about tabs?"
# An answer seldom repeats its question's words. These are the shares that messages so many turns later receive.
_SHARES = {-4: 0.1, -3: 0.1, -2: 0.2, -1: 0.35, 1: 0.4, 2: 0.25, 3: 0.1, 4: 0.1}
_ASKING = 0.35  # what the next message receives on top, if this one ends in a question
_SHARING = 100
_ANSWERED = 8  # the neighbours of so many of the best messages count even if they have none of the words
_SUBSTANTIAL = 200  # characters; BM25 overrates a shorter remark that has just one of the words
_SHORT = 0.5

_THE_USER = re.compile(r"\bthe (?:user|person|human)\b|用户", re.IGNORECASE)


def question_pools(scope: Scope, terms: Sequence[Term], quoted: Pool, meaning: "Meaning | None") -> Iterator[Pool]:
    """Ever more of the best passages, until there are no more. Those that hold the question itself come first."""
    some, size = any_of(*(term.query for term in terms)), _POOL
    in_dialogue = Query.const_score_query(labelled(DIALOGUE), 0)
    while True:
        said = scope.best(all_of(some, in_dialogue), size)
        others = scope.best(Query.boolean_query([(Occur.Must, some), (Occur.MustNot, in_dialogue)]), size // 3)
        dialogue = _in_context(scope, said)
        yield quoted + _weighed(scope, (meaning.fused(dialogue) if meaning else dialogue) + others)
        if len(said) < size and len(others) < size // 3:
            return
        size *= 8


def _in_context(scope: Scope, said: Pool) -> Pool:
    """Each message gains from the matches in the turns around it."""
    places, asks = (scope.values(field, [address for _, address in said]) for field in ("place", "asks"))
    best: dict[int, float] = {}
    received: defaultdict[int, float] = defaultdict(float)
    for (score, _), place, is_asking in zip(said[:_SHARING], places, asks, strict=False):
        if place and place not in best:  # a note has no place
            best[place] = score
            received[place + 1] += _ASKING * is_asking * score
            for distance, share in _SHARES.items():
                received[place + distance] += share * score
    unmatched = {place + step for place in islice(best, _ANSWERED) for step in (-1, 1)}.difference(places)
    addresses = [address for _, address in [*said, *_messages_at(scope, unmatched)]]
    scores = [score for score, _ in said] + [0.0] * (len(addresses) - len(said))
    return [
        (score * max(min(length / _SUBSTANTIAL, 1) ** 0.5, _SHORT) + received.get(place, 0), address)
        for score, place, length, address in zip(
            scores, scope.values("place", addresses), scope.values("length", addresses), addresses, strict=True
        )
    ]


def _messages_at(scope: Scope, places: set[int]) -> Pool:
    """The first passage of each."""
    turns = Query.term_set_query(schema(), "labels", [label("place", place) for place in places])
    found = scope.best(turns, _POOL)
    starts = scope.values("start", [address for _, address in found])
    return [hit for hit, start in zip(found, starts, strict=True) if not start]


def _weighed(scope: Scope, pool: Pool) -> Pool:
    sources = scope.values("source", [address for _, address in pool])
    weights = [_SOURCE_WEIGHTS[source] for source in SOURCES]
    if _THE_USER.search(scope.search.text):
        weights[SOURCES.index("user")] *= _USER_ASKED_ABOUT
    return [(score * weights[source], address) for (score, address), source in zip(pool, sources, strict=True)]
