"""Cutting the middle out of a long item, and saying how to read it."""

from collections.abc import Callable

from .text import show_call

Count = Callable[[str], int]

MOST_CHARACTERS_A_TOKEN = 8  # to bound the counting; a text that beats it is merely cut shorter


def cut_middle(text: str, item_id: int, limit: int, count: Count, *, start: int = 0) -> str:
    """An item's text within `limit`, with the call that reads what was cut. `start` is where it begins in the item."""

    def marker(offset: int, missing: int) -> str:
        call = show_call("read_history", id=item_id, offset=start + offset, limit=missing)
        return f"\n[… {missing:,} characters cut: {call} …]\n"

    return clip(text, limit, count, marker)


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
