"""What changed between two versions of a note."""

from difflib import Match, SequenceMatcher
from typing import Literal

from msgspec import Struct

_CONTEXT_LINES = 3
_MOST_STEPS = 2_500_000_000  # lines times edits, which takes a fraction of a second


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
    """difflib's hunks around the fewest edits. Its own matching is quadratic or worse, and misses repeated lines."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        numbers = {line: number for number, line in enumerate({*old, *new})}
        self._old, self._new = [numbers[line] for line in old], [numbers[line] for line in new]

    def get_matching_blocks(self) -> list[Match]:
        from rapidfuzz.distance import Levenshtein

        old, new = self._old, self._new
        most_edits = _MOST_STEPS // max(len(old), len(new), 1)
        edits = Levenshtein.distance(old, new, score_cutoff=most_edits, score_hint=1)
        if edits > most_edits:  # it is shown as written anew
            return [Match(len(old), len(new), 0)]
        return [Match(*block) for block in Levenshtein.editops(old, new, score_hint=edits).as_matching_blocks()]
