"""Finding many fixed strings in one pass."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby

# Gives the start, the end and the number of each keyword in a text, by their ends and then their starts.
KeywordSearch = Callable[[bytes], list[tuple[int, int, int]]]


def search_for(keywords: Sequence[bytes]) -> KeywordSearch:
    try:
        from daachorse import DoubleArrayAhoCorasick
    except ImportError:  # it is installed only where it needs no compiler
        return slow_search_for(keywords)
    return DoubleArrayAhoCorasick(list(keywords)).find_overlapping


def slow_search_for(keywords: Sequence[bytes]) -> KeywordSearch:
    longest = re.compile(_tree(keywords))
    within = {word: [n for n, other in enumerate(keywords) if word.startswith(other)] for word in keywords}

    def search(text: bytes) -> list[tuple[int, int, int]]:
        found, start = [], -1
        while match := longest.search(text, start + 1):
            start = match.start()
            found += ((start, start + len(keywords[number]), number) for number in within[match[0]])
        return sorted(found, key=lambda keyword: keyword[1])

    return search


def _tree(words: Sequence[bytes]) -> bytes:
    """A pattern for the longest of these words, which reads a start that several share only once."""
    groups = groupby(sorted(words, reverse=True), key=lambda word: word[:1])
    branches = [first and re.escape(first) + _tree([word[1:] for word in group]) for first, group in groups]
    return b"(?:%b)" % b"|".join(branches)
