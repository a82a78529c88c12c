"""Cutting a range of items to fit a reply, so that a tool's dump gives way before a message does."""

from collections.abc import Sequence

from ...storage.records import Item
from ..text import byte_length, shorten, show_call
from ..truncation import cut_middle
from .calls import read_call
from .edits import changed_lines

# An item's share of the room goes by its weight. One whose share would be less than that many bytes gets that many,
# and the range goes on to another page.
_LEAST_BYTES = 200
_USER, _MESSAGE, _TELLING, _DUMP = 24, 12, 3, 1


def shares_of(items: Sequence[Item], room: int) -> list[int]:
    """The bytes that each may take."""
    weights = list(map(_weight, items))
    left = sum(weights)
    for item, weight in sorted(zip(items, weights, strict=True), key=lambda pair: pair[0].size / pair[1]):
        if item.size * left > room * weight:
            return [max(room // left, _LEAST_BYTES) * weight for weight in weights]
        room, left = room - item.size, left - weight
    return [item.size + room for item in items]


def cut_to(item: Item, limit: int) -> str:
    """An edit that is too long keeps the lines that it changes, and anything else its two ends."""
    if byte_length(item.text) > limit and (change := preview_of_edit(item)):
        ending = f"\n[Only changed lines. All of it: {show_call('read_history', id=item.id)}]"
        return shorten(change, limit - len(ending)) + ending
    return cut_middle(item.text, item.id, limit, byte_length)


def preview_of_edit(item: Item) -> str:
    """The file's name and its changed lines; empty for any other item."""
    call = read_call(item.tool or "", item.arguments) if item.kind == "call" else None
    if not call or call.effect != "edit" or not (lines := changed_lines(item.arguments)):
        return ""
    names = [] if lines[0].startswith("***") else [path.rpartition("/")[2] for path in call.changed]
    return "\n".join([*names, *(line[0] + line[1:].strip() if line[0] in "+-" else line for line in lines)])


def _weight(item: Item) -> int:
    if item.kind in ("message", "task") and item.role != "developer":
        return _USER if item.role == "user" else _MESSAGE
    return _TELLING if item.kind in ("call", "summary") or item.failed else _DUMP
