"""Splitting a message into the pieces that a recap keeps or drops, and weighing each by its form and place."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from ...storage.search.text.words import fold, is_unspaced
from ..text import ELLIPSIS, byte_length, inert
from ..tokens import images_as_words

Form = Literal["prose", "data", "code"]  # data is a table's row, or the start of code with the words that lead to it

_READ_AT_START, _READ_AT_END = 12_000, 4_000  # characters; people type before or after what they paste
_LONGEST = 260  # bytes
# Anything shorter goes with what follows it.
_SHORTEST, _SHORTEST_LEAD_IN, _SHORTEST_CODE = 16, 60, 100

_FORM_WEIGHTS: dict[Form, float] = {"prose": 1, "data": 0.7, "code": 0.25}
_LATER_PLACE = 0.15  # the power by which weight falls along a message
_LAST_PLACE = 0.8
_WITH_VALUE = 1.7
_WITH_REASON = 1.7
_NARRATION = 0.55

_FENCE = "```"
_WRAPPED = re.compile(r"\n(?<=[^\n]{50}[\w,`]\n) *(?=[a-z(`])")  # a line break within a sentence
_HEADING = re.compile(r"#{1,6} +(.*)|\*\*([^*]+)\*\*:?")
_BULLET = re.compile(r"[-*+•] +")
_DIVIDER = re.compile(r"[-=*_|:+─━ ]*")
_BOLD = re.compile(r"(?<![\w*/])\*\*([^*]+)\*\*")
_FILE_LINK = re.compile(r"\[([^\[\]]{1,120})\]\((?!http)[^()]{1,400}\)")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<=[\w)`'\"]{2}.)(?<!e\.g\.)(?<!\bvs\.)(?<!^\d\d\.) |(?<=[。！？])")
_CLAUSE = re.compile(r".*(?:[,;:)] | [-–—] |[，；：、])|.* ")
_VALUE = re.compile(r"\w[_./]\w\w|[a-z][A-Z]|\d\d|`")  # a name, a path or a number
_REASON = re.compile(
    r"\b(?:because|since|so|instead|rather|but|caus\w+|cannot|can.t|[Tt]he (?:\w+ )?(?:issue|problem|bug|fix|reason))\b"
    r"|因为|所以|原因"
)
_ANNOUNCEMENT = re.compile(
    r"(?:(?:ok|okay|next|first|then|good|great|perfect)\W+)*(?:let me|let's|now\b|i['’](?:ll|m)|i will|i need to)"
    r"|(?:好的，)?(?:让我|我来|现在我|接下来我)",
    re.IGNORECASE,
)
# The words of any working conversation, which do not tell one sentence from another.
_COMMON = frozenset(
    """a about actual actually after again all also am an and any are as at back be because been before being both but
    by can check could d did do does doesn doing don done each even first for found from further get go going good got
    great had has have here how i if in into is isn issue it its just know let like ll look looking looks m make me more
    my need needs next no not now of ok okay on one only or other our out perfect please re really right s same see
    should since so some still sure t than that the their them then there these they things think this those through to
    too understand up us use ve verify very want was way we well were what when where which while who why will with
    would yes you your""".split()  # noqa: SIM905
)


class Passage(Struct, frozen=True):
    text: str
    words: frozenset[str]
    size: int
    weight: float = 1
    form: Form = "prose"


def passage(text: str, weight: float = 1) -> Passage:
    return Passage(text, _remembered_words(text), byte_length(text), weight)


def words_in(text: str) -> frozenset[str]:
    """The telling ones, each cut to its start, which does for a stemmer in any language. Long names stay whole."""
    words = (folded := fold(text)).split()
    if not folded.isascii():  # where words are not spaced, each two characters in a row stand for one
        pairs = [first + second for first, second in pairwise(words) if is_unspaced(first) and is_unspaced(second)]
        words = [*pairs, *(word for word in words if not is_unspaced(word))]
    return frozenset(
        [word.removesuffix("s")[:5] if len(word) < 12 and word.isalpha() else word for word in {*words} - _COMMON]
    )


_remembered_words = lru_cache(maxsize=4096)(words_in)  # every recap tells of mostly the same calls


def passages_in(text: str, *, is_typed: bool) -> list[Passage]:
    """What the user typed keeps its backticks. The assistant's only cost bytes."""
    pieces, found = list(_pieces(images_as_words(_both_ends(text)))), []
    for place, (piece, form) in enumerate(pieces, start=1):
        weight = _FORM_WEIGHTS[form] * max(place**-_LATER_PLACE, _LAST_PLACE * (place == len(pieces)))
        if form != "code":
            weight *= _WITH_VALUE if _VALUE.search(piece) else 1
            if not is_typed:
                weight *= _WITH_REASON if _REASON.search(piece) else 1
                weight *= _NARRATION if _ANNOUNCEMENT.match(piece) else 1
                piece = _FILE_LINK.sub(r"\1", piece.replace("`", ""))
        words = words_in(piece := inert(piece))
        if piece.isascii():  # a long path is not twenty facts
            weight *= min(1, (piece.count(" ") + 2) / (len(words) + 1))
        found += [Passage(piece, words, byte_length(piece), weight, form)] if piece else []
    return found


def _both_ends(text: str) -> str:
    if len(text) <= _READ_AT_START + _READ_AT_END:
        return text
    start, end = text[:_READ_AT_START], text[-_READ_AT_END:]
    closing = f"\n{_FENCE}" * (start.count(_FENCE) % 2)
    return f"{start}{ELLIPSIS}{closing}\n{ELLIPSIS}{end.partition(_FENCE)[2] if end.count(_FENCE) % 2 else end}"


def _pieces(text: str) -> Iterator[tuple[str, Form]]:
    held = ""
    held_form: Form = "prose"
    for line, form in _lines(text):
        for sentence in filter(None, _SENTENCE_END.split(line) if form == "prose" else [line]):
            if held and form == "prose" != held_form:
                yield held, held_form
                held = ""
            held_form = "data" if held and held_form != form else form
            held = f"{held} {sentence}" if held else sentence
            shortest = _SHORTEST_CODE if form == "code" else _SHORTEST_LEAD_IN if held[-1] in ":：" else _SHORTEST
            if byte_length(held) >= shortest:
                for part in _within_limit(held):
                    yield part, held_form
                held = ""
    if held:
        yield held, held_form


def _lines(text: str) -> Iterator[tuple[str, Form]]:
    """Without Markdown's marks."""
    is_code = False
    for raw in _WRAPPED.sub(" ", text.replace("\r\n", "\n")).splitlines():
        line = " ".join(raw.split())
        if line.startswith(_FENCE) and line.count(_FENCE) == 1:
            is_code = not is_code
        elif is_code or line.startswith("> "):  # neither is the writer's own word
            yield line, "code"
        elif heading := _HEADING.fullmatch(line):
            title = _BOLD.sub(r"\1", heading[1] or heading[2])
            yield title if title.endswith((":", ".", "!", "?")) else f"{title}:", "prose"
        elif not _DIVIDER.fullmatch(line):
            line = line[bullet.end() :] if (bullet := _BULLET.match(line)) else line
            line = _BOLD.sub(r"\1", line) if "**" in line else line
            yield (line.strip("| ").replace(" | ", "|"), "data") if line.startswith("|") else (line, "prose")


def _within_limit(sentence: str) -> Iterator[str]:
    while (size := byte_length(sentence[: _LONGEST + 1])) > _LONGEST:
        most = _LONGEST * min(len(sentence), _LONGEST + 1) // size
        end = clause.end() if (clause := _CLAUSE.match(sentence, most // 2, most)) else most
        yield sentence[:end].strip()
        sentence = sentence[end:]
    if sentence:
        yield sentence
