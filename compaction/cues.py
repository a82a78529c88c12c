"""Spot the messages in which a user takes something back or lays down a rule.

A cue changes no state. It only gets the user's words quoted, so a false alarm costs less than a miss.
"""

import re
import string
from collections.abc import Iterator
from functools import cache, reduce
from operator import or_

from msgspec import Struct

from ..storage.records import Cue
from .cue_phrases import CLEAR, LANGUAGES, POSSIBLE, TO_SIMPLIFIED, Language

# People type before or after what they paste, so only this many characters are read at each end.
_READ_AT_EACH_END = 3000
# A longer message is mostly a document, whose "never" and "instead" are seldom the user's own ruling.
_LONGEST_TYPED = 1200
_TYPED_AT_EACH_END = 250
_GAP = " … "

_QUOTED = r'```(?s:.*?)(?:```|\Z)|`[^`\n]+`|"[^"\n]{1,200}"|^[ ]*>.*|^(?:[ ]{4}|\t)\s*(?:#|//).*'
_SENTENCE = r"\S.*?(?:[.!?]+(?=\s|$)|。|$)"


class _Spot(Struct, frozen=True):
    cue: Cue
    strength: int
    at: int
    sentence: tuple[int, int]


def cues_in(text: str) -> Cue:
    return reduce(or_, (spot.cue for spot in _spots(text)), Cue(0))


def cue_strength(text: str) -> int:
    """0 for no cue, 1 for a possible one, 2 for a clear one."""
    return max((spot.strength for spot in _spots(text)), default=0)


def cue_excerpt(text: str, limit: int) -> str:
    """At most `limit` characters, verbatim: the sentences with cues, clearest first, then their neighbours."""
    if len(text) <= limit:
        return text
    spots = sorted(_spots(text), key=lambda spot: -spot.strength)
    if not spots:
        return text[: max(limit, 0)]
    start, end = spots[0].sentence
    if end - start > limit:
        start = max(start, min(spots[0].at - limit // 4, end - limit))
        return text[start : start + max(limit, 0)]

    sentences = [span for span, _ in _sentences(text)]
    place = {span: number for number, span in enumerate(sentences)}
    kept: set[int] = set()

    def keep(number: int) -> bool:
        if number in kept or not 0 <= number < len(sentences):
            return False
        fits = len(_join(text, sentences, kept | {number})) <= limit
        if fits:
            kept.add(number)
        return fits

    edge = [place[spot.sentence] for spot in spots if keep(place[spot.sentence])]
    while edge:
        edge = [beside for number in edge for beside in (number - 1, number + 1) if keep(beside)]
    return _join(text, sentences, kept)


def _join(text: str, sentences: list[tuple[int, int]], kept: set[int]) -> str:
    runs: list[tuple[int, int]] = []
    for number in sorted(kept):
        start, end = sentences[number]
        if number - 1 in kept and start - runs[-1][1] < _TYPED_AT_EACH_END:
            start = runs.pop()[0]
        runs.append((start, end))
    return _GAP.join(text[start:end] for start, end in runs)


def _spots(text: str) -> Iterator[_Spot]:
    for (start, end), sentence in _sentences(text):
        typed = len(text) <= _LONGEST_TYPED or min(start, len(text) - end) < _TYPED_AT_EACH_END
        for language in LANGUAGES:
            if not re.search(language.letter, sentence):
                continue
            grammar = _grammar(language)
            strongest = CLEAR if typed and not grammar.question.search(sentence) else POSSIBLE
            for cue, strength, at in grammar.find(sentence):
                yield _Spot(cue, min(strength, strongest), start + at, (start, end))


def _sentences(text: str) -> Iterator[tuple[tuple[int, int], str]]:
    """Each sentence's place in `text`, and its words in plain form, with code and quotations blanked."""
    if len(text) <= 2 * _READ_AT_EACH_END:
        parts = {0: text}
    else:
        parts = {0: text[:_READ_AT_EACH_END], len(text) - _READ_AT_EACH_END: text[-_READ_AT_EACH_END:]}
    for offset, part in parts.items():
        plain = re.sub(_QUOTED, lambda quoted: "_" * len(quoted[0]), part.translate(_plain()), flags=re.M)
        for sentence in re.finditer(_SENTENCE, plain, re.M):
            yield (offset + sentence.start(), offset + sentence.end()), sentence[0]


@cache
def _plain() -> dict[int, str]:
    """One character for one, so that a place in the plain form is the same place in the message."""
    written = string.ascii_uppercase + "’‘´“”「」，；：！？（）—–\u00a0\r"
    plain = string.ascii_lowercase + '\'\'\'"""",;:!?()--  '
    return str.maketrans(dict(zip(written, plain, strict=True)) | TO_SIMPLIFIED)


class _Grammar:
    def __init__(self, language: Language) -> None:
        self.question = _compile(language.question)
        self._clause = _compile(rf"(?:^|{language.clause_break})[\W\d]*")
        self._lead_in = _compile(rf"(?:{language.lead_in})\W*")
        self._rules = [
            (
                phrases,
                _compile("|".join(phrases.commands.values()) or "(?!)"),
                _compile(f"(?<![a-z])(?:{'|'.join(phrases.anywhere.values())})"),
            )
            for phrases in language.phrases
        ]

    def find(self, sentence: str) -> Iterator[tuple[Cue, int, int]]:
        openings = self._openings(sentence)
        for phrases, command, anywhere in self._rules:
            commands = filter(None, (command.match(sentence, at) for at in openings))
            if found := next(commands, None) or anywhere.search(sentence):
                yield phrases.cue, phrases.strength, found.start()

    def _openings(self, sentence: str) -> list[int]:
        """Where a command could begin: at each clause, and after each word of its lead-in."""
        openings: set[int] = set()
        for clause in self._clause.finditer(sentence):
            at = clause.end()
            while at not in openings:
                openings.add(at)
                if lead_in := self._lead_in.match(sentence, at):
                    at = lead_in.end()
        return sorted(openings)


_grammar = cache(_Grammar)


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace("'", "'?").replace(" ", r"\s++"))
