"""Terminal colour codes, which grep puts even in the middle of a name or a token."""

from collections.abc import Iterable, Iterator

from .rules import COLOUR, Secret, regex


def may_be_coloured(text: str) -> bool:
    return "\x1b" in text or ("\\" in text and "\\u001" in text)  # one character is found much faster


def without_colours(text: str) -> str:
    return regex(COLOUR).sub("", text)


def placed_among_colours(secrets: Iterable[Secret], text: str) -> Iterator[Secret]:
    """Where secrets that were found, in order, in the text without its codes stand in the text itself."""
    codes = regex(COLOUR).finditer(text)
    code, shift = next(codes, None), 0

    def place(position: int) -> int:
        nonlocal code, shift
        while code and code.start() <= position + shift:
            code, shift = next(codes, None), shift + len(code[0])
        return position + shift

    for start, end, kind in secrets:
        yield Secret(place(start), place(end - 1) + 1, kind)
