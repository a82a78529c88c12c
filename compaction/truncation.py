"""Cutting the middle out of a long item, and saying how to read it."""

from collections.abc import Callable

from .text import common_start, show_call

Count = Callable[[str], int]

MOST_CHARACTERS_A_TOKEN = 8  # to bound the counting; a text that beats it is merely cut shorter


def cut_middle(text: str, item_id: int, limit: int, count: Count, *, start: int = 0) -> str:
    """An item's text within `limit`, with the call that reads what was cut. `start` is where it begins in the item."""
    return clip(text, limit, count, lambda head, missing: _marker(item_id, start + head, missing))


def cut_unredacted(
    text: str, stored: str, item_id: int, limit: int, count: Count, clean: Callable[[str], str], *, start: int = 0
) -> str:
    """The same for a text that is `stored` without its secrets, where the call must give other offsets."""
    if text == stored:
        return cut_middle(text, item_id, limit, count, start=start)

    def marker(head: int, missing: int) -> str:
        before, after = clean(text[:head]), clean(text[head + missing :])
        first = common_start(before, stored)
        end = len(stored) - common_start(reversed(after), reversed(stored))
        return _marker(item_id, start + first, max(end - first, 1))

    return clip(text, limit, count, marker)


def _marker(item_id: int, offset: int, missing: int) -> str:
    call = show_call("read_history", id=item_id, offset=offset, limit=missing)
    return f"\n[… {missing:,} characters cut: {call} …]\n"


def clip(text: str, limit: int, count: Count, marker: Callable[[int, int], str] = lambda *_: " [clipped] ") -> str:
    """The text if it is within `limit`, by `count`; else its head and tail around a marker, or the marker alone."""
    keep = limit * MOST_CHARACTERS_A_TOKEN
    if len(text) <= keep and count(text) <= limit:
        return text
    keep = max(min(keep, len(text) - 1), 0)
    while True:
        head, missing = keep - keep // 2, len(text) - keep
        cut = text[:head] + marker(head, missing) + text[head + missing :]
        if (size := count(cut)) <= limit or not keep:
            return cut
        keep = min(keep * limit // size, keep * 49 // 50)
