"""One pass over a text finds the keywords, such as `ghp_` or `password`. Patterns run only at those."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate

from . import assignments, logins, private_keys, protocols, providers
from .keywords import KeywordSearch, search_for
from .names import Secrecy
from .rules import COLOUR, Finder, Secret, before, regex
from .values import Context, is_secret, looks_random

EDGE_CHARACTERS = 4000  # on each side of a seam, in which a secret that crosses it is looked for

_CHUNK = 1 << 16  # keywords are listed a chunk at a time, which bounds their memory
_LONGEST_KEYWORD = 64
_SHORTEST_TEXT = 8  # that can hold a keyword and a secret, as `psk=` and four letters do
_FURTHEST_READ = 10_000  # from its keyword, by a finder that finds nothing
_CROWDED = _CHUNK // 100  # keywords in a chunk
_MOST_PASSES = 8  # real text needs two; the limit keeps time linear on any text


def redact(text: str) -> tuple[str, int]:
    """The text with a marker such as `[redacted: github token]` for each secret, and their number."""
    if len(text) < _SHORTEST_TEXT:
        return text, 0
    count = 0
    # A marker changes what stands beside it, so only a pass that finds nothing proves the text clean.
    for _ in range(_MOST_PASSES):
        if not (secrets := find_secrets(text)):
            break
        text = _mark(text, secrets)
        count += len(secrets)
    return text, count


def redact_across(parts: Sequence[str]) -> tuple[list[str], list[list[str]]]:
    """The parts of one text, with each secret's marker where it starts, and the pieces of each secret."""
    text = "".join(parts)
    bounds = list(accumulate(map(len, parts), initial=0))
    found: list[list[Secret]] = [[] for _ in parts]
    pieces: list[list[str]] = []
    for start, end, kind in _merge([*find_secrets(text), *_rest_of_secret(text, bounds[-2])]):
        spanned = range(bisect_right(bounds, start) - 1, bisect_left(bounds, end))
        pieces.append([text[max(start, bounds[n]) : min(end, bounds[n + 1])] for n in spanned])
        for n in spanned:
            found[n].append(Secret(max(start - bounds[n], 0), end - bounds[n], kind if n == spanned[0] else ""))
    return list(map(_mark, parts, found)), pieces


def completes_secret(text: str, appended: str) -> bool:
    """Whether the two hold one that neither does alone."""
    return bool(redact_across([redact(text[-EDGE_CHARACTERS:])[0], redact(appended[:EDGE_CHARACTERS])[0]])[1])


def _rest_of_secret(text: str, seam: int) -> Iterator[Secret]:
    """What carries straight on from a secret that was already known for one. It needs no marker, so has no kind."""
    if regex(r"\[redacted: [\w ]+\]\Z").search(before(text, seam, 40)):
        rest = regex(r"""[^\s"'`A-Za-z]*+[A-Za-z][^\s"'`]*""").match(text, seam, seam + _FURTHEST_READ)
        if rest and (is_secret(rest[0], Secrecy.PASSWORD, Context.CODE) or looks_random(rest[0])):
            yield Secret(*rest.span(), "")


def find_secrets(text: str, *, is_stripped: bool = False) -> list[Secret]:
    """The secrets in order, none overlapping another."""
    search, finders = _keywords()
    found: list[Secret] = []
    covered = range(0)
    matches = []
    for offset in range(0, len(text), _CHUNK):
        if len(matches) > _CROWDED and _repeats(text, offset, found[-1].end if found else 0):
            continue
        # One byte for each character, so positions carry over.
        folded = text[offset : offset + _CHUNK + _LONGEST_KEYWORD].encode("ascii", "replace").lower()
        matches = search(folded)
        for start, end, keyword in matches:
            if start < _CHUNK and offset + start not in covered:
                for finder in finders[keyword]:
                    for secret in finder(text, offset + start, offset + end):
                        found.append(secret)
                        covered = range(secret.start + 1, secret.end)
    if not text.isascii():
        found += assignments.find_after_other_scripts(text)
    may_be_coloured = "\x1b" in text or ("\\" in text and "\\u001" in text)  # one character is found much faster
    if may_be_coloured and not is_stripped:
        found += _find_among_colours(text)
    return _merge(found) if found else found


def _find_among_colours(text: str) -> Iterator[Secret]:
    """A terminal's colour code may part two words, but grep also puts one in the middle of a name or a token."""
    codes = regex(COLOUR).finditer(text)
    code, shift = next(codes, None), 0

    def place(position: int) -> int:
        nonlocal code, shift
        while code and code.start() <= position + shift:
            code, shift = next(codes, None), shift + len(code[0])
        return position + shift

    for start, end, kind in find_secrets(regex(COLOUR).sub("", text), is_stripped=True):
        yield Secret(place(start), place(end - 1) + 1, kind)


def _repeats(text: str, offset: int, clean_from: int) -> bool:
    """Whether a chunk and its surroundings only repeat text in which nothing was found, as a stuck loop's do."""
    start, end = offset - _FURTHEST_READ, offset + _CHUNK + _FURTHEST_READ
    return end <= len(text) and text.find(text[start:end], max(clean_from, offset - _CHUNK), end - 1) >= 0


@cache
def _keywords() -> tuple[KeywordSearch, list[list[Finder]]]:
    finders: dict[str, list[Finder]] = {}
    for module in (assignments, logins, protocols, private_keys, providers):
        for finder, keywords in module.FINDERS.items():
            for keyword in dict.fromkeys(map(str.lower, keywords)):
                finders.setdefault(keyword, []).append(finder)
    return search_for([keyword.encode() for keyword in finders]), list(finders.values())


def _merge(secrets: list[Secret]) -> list[Secret]:
    merged: list[Secret] = []
    for secret in sorted(secrets, key=lambda secret: secret.start):
        if merged and secret.start < merged[-1].end:
            # In `TOKEN=sk-ant-…` the value's longest prefix is found last, and names it best.
            first = merged.pop()
            kind = secret.kind if secret.start == first.start else first.kind
            secret = Secret(first.start, max(first.end, secret.end), kind)
        merged.append(secret)
    return merged


def _mark(text: str, secrets: list[Secret]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end, kind in secrets:
        pieces += text[position:start], kind and marker(kind)
        position = end
    return "".join([*pieces, text[position:]])


def marker(kind: str) -> str:
    return f"[redacted: {kind}]"
