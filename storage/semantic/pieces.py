"""Cutting a text into the stretches that each get a vector. The model loses the thread of a longer one."""

import re
from itertools import islice

_MOST_PIECES = 200  # the rest of a huge paste is found by its words

_PIECE = re.compile(
    r"""\S (?: .{0,499} \Z
        | .{150,499} (?: (?<=[.!?]) (?=\s) | (?=\n) )  # up to the end of a sentence or a line
        | .{150,499} (?=\s)
        | .{0,499} )""",
    re.DOTALL | re.VERBOSE,
)


def pieces(text: str) -> list[tuple[int, int]]:
    """Where each starts and ends."""
    return [piece.span() for piece in islice(_PIECE.finditer(text), _MOST_PIECES)]
