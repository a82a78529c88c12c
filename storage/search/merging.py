"""One page of hits from several parts of the index, as a member's own and their team's."""

import heapq
from collections.abc import Sequence
from itertools import islice

from msgspec.structs import replace

from .query import Hit, Results, Search

_BETWEEN_CURSORS = "."
_NOT_BEGUN, _LEFT_OUT = "", "-"


def cursors_of(search: Search, count: int) -> list[str]:
    """One for each part. A cursor from before the parts changed is passed on whole, for each to refuse."""
    cursors = search.cursor.split(_BETWEEN_CURSORS) if search.cursor else [_NOT_BEGUN] * count
    return cursors if len(cursors) == count else [_BETWEEN_CURSORS] * count


def is_left_out(cursor: str) -> bool:
    return cursor == _LEFT_OUT


def merged(search: Search, found: Sequence[Results]) -> Results:
    """A part that had to guess at a word gives way to one that has it as typed."""
    cursors = cursors_of(search, len(found))
    if not search.cursor and any(one.hits and not one.loosened for one in found):
        cursors = [_LEFT_OUT if one.loosened else _NOT_BEGUN for one in found]
    used = {place: one for place, one in enumerate(found) if not is_left_out(cursors[place])}

    def rank(placed: tuple[int, Hit]) -> float:
        hit = placed[1]
        return -hit.found.at if search.recent_first else hit.found.at if search.exact else -hit.score

    queue = heapq.merge(*([(place, hit) for hit in one.hits] for place, one in used.items()), key=rank)
    hits = []
    for place, hit in islice(queue, search.limit):
        cursors[place] = hit.cursor
        hits.append(replace(hit, cursor=_BETWEEN_CURSORS.join(cursors)))
    return Results(
        hits,
        more=any(one.more for one in used.values()) or sum(len(one.hits) for one in used.values()) > len(hits),
        unindexed=sum(one.unindexed for one in found),
        loosened=" ".join(dict.fromkeys(one.loosened for one in used.values() if one.loosened)) or None,
        forms=[form for one in used.values() for form in one.forms],
        fault=max(one.fault for one in found),
        meaning_gap=max(one.meaning_gap for one in found),
    )
