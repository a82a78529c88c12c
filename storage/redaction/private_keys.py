"""Private keys in PEM, OpenSSH and PGP armour, whole or cut off at either end."""

from binascii import a2b_base64
from collections.abc import Iterator

from .rules import NEWLINE, Finders, Secret, before, regex

_KIND = "private key"
_LABEL = r"[A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_BASE64 = "[A-Za-z0-9+/=]"
_LONGEST_KEY = 8_000

# Between two lines of a key stand line numbers, diff and comment marks, string quotes or grep's file names.
_MARKS = r"""[\s\d"'`+,.|:>#*→│-]"""
_GAP = rf"(?:{NEWLINE}[\w./-]{{1,120}}[:-]\d+[:-]|{_MARKS}|\\{{1,4}}[nrt]?){{0,60}}"
_FIELD = r"(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\]{0,120}"
_DATA = rf"(?:{_BASE64}|\\/){{16}}{_BASE64}*(?:\\/{_BASE64}*){{0,999}}"  # JSON may escape a slash
_LINE = rf"(?>{_GAP})(?:{_FIELD}|(?P<data>{_DATA}))"
_CLOSING = rf"(?:(?>{_GAP}){_BASE64}{{1,24}}+){{0,2}}(?>{_GAP})(?<=-)(?: ?END {_LABEL})"
_CUT_LINE = rf"""(?>{_GAP})(?![A-Za-z][a-z]*\b){_BASE64}{{4,15}}(?=\Z|{NEWLINE}|\.\.\.|[…"\\])"""

# Matched against the reversed text before an END line.
_GAP_BACKWARDS = rf"(?>(?:[:-]\d+[:-][\w./-]{{1,120}}(?=[\n\\]|\Z)|{_MARKS}|[nrt]?\\){{0,60}})"
_LINES_BACKWARDS = (
    rf"(?:{_GAP_BACKWARDS}{_BASE64}{{1,76}}+){{0,2}}(?:{_GAP_BACKWARDS}{_BASE64}{{50,77}}+(?!{_BASE64}))+"
)


def _find_from_beginning(text: str, start: int, end: int) -> Iterator[Secret]:
    opening = regex(_LABEL).match(text, end)
    if not opening:
        return
    position, data_end, fields = opening.end(), None, 0
    while fields < 5 and (line := regex(_LINE).match(text, position)):
        position = line.end()
        if not line["data"]:
            fields += 1
        elif data_end and line["data"].islower() and len(line["data"]) < 60:
            break  # a path or a word after a key that was cut off
        else:
            data_end = position
    # With no data it is only the label, as in code that parses keys.
    if data_end:
        closing = regex(_CLOSING).match(text, data_end) or regex(_CUT_LINE).match(text, data_end)
        start -= before(text, start, 1) == "-"
        yield Secret(start, closing.end() if closing else data_end, _KIND)


def _find_from_end(text: str, start: int, end: int) -> Iterator[Secret]:
    closing = regex(_LABEL).match(text, end)
    if closing and (lines := regex(_LINES_BACKWARDS).match(before(text, start, _LONGEST_KEY)[::-1])):
        first = start - lines.end()
        yield Secret(first + (before(text, first, 1) == "\\"), closing.end(), _KIND)


def _find_encoded(text: str, start: int, _end: int) -> Iterator[Secret]:
    """A whole armoured key in base64 again, as Kubernetes keeps them."""
    opening = regex("[A-Za-z0-9+/]{64}").match(text, start)
    if opening and b"PRIVATE KEY" in a2b_base64(opening[0]):
        encoded = regex(f"{_BASE64}+").match(text, start) or opening
        yield Secret(*encoded.span(), _KIND)


FINDERS: Finders = {
    _find_from_beginning: ["----begin ", "---- begin "],
    _find_from_end: ["----end "],
    _find_encoded: ["ls0tls1crudjti"],
}
