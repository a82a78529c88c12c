"""Where in a snippet the query matched, for highlighting."""

import re
from collections.abc import Sequence

from .text.words import fold, unfolded_offsets


def marks(snippet: str, query: str, forms: Sequence[str]) -> list[tuple[int, int]]:
    """The start and end of each match, in order and apart. With no `forms`, the query is a literal."""
    if not forms:
        # A snippet shows only the start of a long literal.
        return [match.span() for match in re.finditer(re.escape(query[: len(snippet)]), snippet) if match[0]]
    folded = fold(snippet)
    spellings = sorted({" ".join(fold(query).split()), *forms}, key=len, reverse=True)
    choices = "|".join(" +".join(map(re.escape, spelling.split())) for spelling in spellings)
    # A lookahead, for the pairs of characters that stand in for Chinese words overlap.
    found = [match.span(1) for match in re.finditer(rf"(?<!\S)(?=({choices})(?!\S))", folded)]
    merged: list[tuple[int, int]] = []
    for first, after in found:
        start, last = unfolded_offsets(snippet, folded, first, after - 1)
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], last + 1)
        else:
            merged.append((start, last + 1))
    return merged
