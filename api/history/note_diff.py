"""What changed between two versions of a note."""

from collections import Counter
from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from typing import Literal

from msgspec import Struct

from ...compaction.text import common_start

_CONTEXT_LINES = 3
_MOST_LINES_COMPARED = 500  # at once, since difflib is quadratic or worse


class Line(Struct, frozen=True):
    """`@` stands for lines that were left out."""

    sign: Literal[" ", "-", "+", "@"]
    text: str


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
    """Compares long texts in halves."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        blocks = [Match(0, 0, 0)]
        for old_start, new_start, size in _matches(self._old, self._new, 0, 0):
            last = blocks[-1]
            if (last.a + last.size, last.b + last.size) == (old_start, new_start):
                blocks[-1] = Match(last.a, last.b, last.size + size)
            elif size:
                blocks.append(Match(old_start, new_start, size))
        return [*blocks, Match(len(self._old), len(self._new), 0)]


def _matches(old: list[str], new: list[str], old_start: int, new_start: int) -> Iterator[tuple[int, int, int]]:
    """Where each run of shared lines starts in either text, and its length."""
    head = common_start(old, new)
    yield old_start, new_start, head
    old, new, old_start, new_start = old[head:], new[head:], old_start + head, new_start + head
    if max(len(old), len(new)) <= _MOST_LINES_COMPARED:
        for match in SequenceMatcher(None, old, new).get_matching_blocks():
            yield old_start + match.a, new_start + match.b, match.size
    elif shared := _unrepeated(old) & _unrepeated(new):
        places = [place for place, line in enumerate(old) if line in shared]
        old_cut = places[len(places) // 2]
        new_cut = new.index(old[old_cut])
        yield from _matches(old[:old_cut], new[:new_cut], old_start, new_start)
        yield from _matches(old[old_cut:], new[new_cut:], old_start + old_cut, new_start + new_cut)
    else:
        tail = common_start(reversed(old), reversed(new))
        yield old_start + len(old) - tail, new_start + len(new) - tail, tail


def _unrepeated(lines: list[str]) -> set[str]:
    return {line for line, count in Counter(lines).items() if count == 1}
