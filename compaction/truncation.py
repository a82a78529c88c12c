"""Cutting the middle out of a long item, and saying how to read it."""

from collections.abc import Callable

from .text import show_call

Count = Callable[[str], int]

MOST_CHARACTERS_A_TOKEN = 8  # to bound the counting; a text that beats it is merely cut shorter


def cut_middle(text: str, item_id: int, limit: int, count: Count, *, start: int = 0) -> str:
    """The text if it is within `limit`, by `count`; else its head and tail around a marker.

    Where not even the marker fits, the marker alone. `start` is where the text begins in its item.
    """
    keep = limit * MOST_CHARACTERS_A_TOKEN
    if len(text) <= keep and count(text) <= limit:
        return text
    keep = min(keep, len(text) - 1)
    while (size := count(cut := _without_middle(text, item_id, start, max(keep, 0)))) > limit and keep > 0:
        keep = min(keep * limit // size, keep * 49 // 50)
    return cut


def _without_middle(text: str, item_id: int, start: int, keep: int) -> str:
    head, missing = keep - keep // 2, len(text) - keep
    call = show_call("read_history", id=item_id, offset=start + head, limit=missing)
    return f"{text[:head]}\n[… {missing:,} characters cut: {call} …]\n{text[head + missing :]}"
