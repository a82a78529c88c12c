"""A note's versions, and what each changed."""

from difflib import SequenceMatcher
from typing import Literal

from msgspec import Struct

from ..compaction.text import common_start
from ..storage.records import Note
from .call import Call
from .notes import find_note

_CONTEXT_LINES = 3
_MOST_LINES_COMPARED = 2_000  # comparing is quadratic at worst


class Line(Struct, frozen=True):
    """`@` stands for lines that were left out."""

    sign: Literal[" ", "-", "+", "@"]
    text: str


class Change(Struct, frozen=True):
    version: int
    at: float
    size: int
    window: int
    lines: list[Line]


async def change_in(call: Call, note: Note) -> Change:
    """Against the version before; the first is all new."""
    notes = call.store.notes
    before = await notes.text(await find_note(call, note.path, note.version - 1)) if note.version > 1 else ""
    return Change(note.version, note.at, note.size, note.window, differences(before, await notes.text(note)))


def differences(before: str, after: str) -> list[Line]:
    """As in a unified diff."""
    old, new = _lines(before), _lines(after)
    lines: list[Line] = []
    for group in _Comparison(old, new).get_grouped_opcodes(_CONTEXT_LINES):
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        lines.append(Line("@", f"@@ -{_range(old_start, old_end)} +{_range(new_start, new_end)} @@"))
        for tag, old_first, old_after, new_first, new_after in group:
            lines += (Line(" " if tag == "equal" else "-", text) for text in old[old_first:old_after])
            lines += (Line("+", text) for text in new[new_first:new_after] if tag != "equal")
    return lines


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _range(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


class _Comparison(SequenceMatcher[str]):
    """Sets aside the common start and end. If what remains is too long, it counts as replaced whole."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_opcodes(self) -> list:
        old, new = self._old, self._new
        head = common_start(old, new)
        tail = common_start(reversed(old[head:]), reversed(new[head:]))
        old_end, new_end = len(old) - tail, len(new) - tail
        if max(old_end, new_end) - head > _MOST_LINES_COMPARED:
            middle = [("replace", head, old_end, head, new_end)]
        else:
            codes = SequenceMatcher(None, old[head:old_end], new[head:new_end]).get_opcodes()
            middle = [(tag, *(head + place for place in places)) for tag, *places in codes]
        start = [("equal", 0, head, 0, head)] if head else []
        return [*start, *middle, *([("equal", old_end, len(old), new_end, len(new))] if tail else [])]
