"""Spot the messages in which a user takes something back or lays down a rule.

A cue changes no state. It only gets the user's words quoted, so a false alarm costs less than a miss.
"""

import re
import string
from collections import deque
from collections.abc import Iterator
from functools import cache, lru_cache, reduce
from operator import or_

from msgspec import Struct

from ..storage.records import Cue
from .cue_phrases import CLEAR, POSSIBLE, Language
from .cues_chinese import CHINESE, TO_SIMPLIFIED
from .cues_english import ENGLISH

# People type before or after what they paste, so only this many characters are read at each end.
_READ_AT_EACH_END = 3000
# With more lines than this a message is mostly a document, in which "never" and "instead" are seldom the
# user's own ruling. Only its first and last words can be clear.
_MOST_TYPED_LINES = 15
_TYPED_AT_EACH_END = 200
GAP = " … "

_FENCE = "```"
_NOT_THE_USERS_WORDS = "|".join(
    {
        "block of code": rf"{_FENCE}(?s:.*?)(?:{_FENCE}|\Z)",
        "inline code": r"`[^`\n]+`",
        "quotation": r'"[^"\n]{1,200}"|^ *+>.*',
        "comment in code": r"(?<!\S)(?://|/\*).*|(?<=[ \t])# .*",
        "line of a diff or table": r"^(?:\+|-(?:\t|  )| *+\|).*",
        "line of a log": r"^[ \t\[]*+(?:(?:error|warn|warning|fatal|hint|info|debug)[:\]]|\d[\d:/-]{7}).*",
    }.values()
)
_SENTENCE = r"\S.*?(?:[.!?](?![!-~])|。|$)"


class _Sentence(Struct, frozen=True):
    start: int
    end: int
    plain: str


class _Spot(Struct, frozen=True):
    cue: Cue
    strength: int
    at: int
    sentence: int


def cues_in(text: str) -> Cue:
    return reduce(or_, (spot.cue for spot in _spots(text, _sentences(text))), Cue(0))


def strongest_cues(text: str) -> Cue:
    """The clear cues, marked as such, if there are any; else the possible ones."""
    spots = list(_spots(text, _sentences(text)))
    clear = [spot.cue | Cue.CLEAR for spot in spots if spot.strength == CLEAR]
    return reduce(or_, clear or (spot.cue for spot in spots), Cue(0))


def cue_strength(text: str) -> int:
    """0 for no cue, 1 for a possible one, 2 for a clear one."""
    return max((spot.strength for spot in _spots(text, _sentences(text))), default=0)


def rules_in(text: str) -> list[str]:
    """The sentences that plainly lay down a rule."""
    sentences = _sentences(text)
    rules = (spot for spot in _spots(text, sentences) if (spot.cue, spot.strength) == (Cue.STANDING_INSTRUCTION, CLEAR))
    return [text[sentences[spot.sentence].start : sentences[spot.sentence].end] for spot in rules]


def cue_excerpt(text: str, limit: int) -> str:
    """Up to `limit` characters, verbatim: the sentences with cues, clearest first, then their neighbours."""
    if len(text) <= limit:
        return text
    limit = max(limit, 0)
    sentences = _sentences(text)
    spots = sorted(_spots(text, sentences), key=lambda spot: -spot.strength)
    if not spots:
        return text[:limit]
    clearest = sentences[spots[0].sentence]
    if len(clearest.plain) > limit:
        start = max(clearest.start, min(spots[0].at - limit // 3, clearest.end - limit))
        start = max(start, text.find(" ", max(start - 1, 0), spots[0].at) + 1)
        return text[start : min(start + limit, clearest.end)]

    kept: set[int] = set()
    room = limit + len(GAP)
    candidates = deque(spot.sentence for spot in spots)
    while candidates:
        number = candidates.popleft()
        if number in kept or not 0 <= number < len(sentences):
            continue
        if (cost := len(sentences[number].plain) + len(GAP)) <= room:
            room -= cost
            kept.add(number)
            candidates += (number - 1, number + 1)
    return _join(text, [sentences[number] for number in sorted(kept)])


def _join(text: str, sentences: list[_Sentence]) -> str:
    runs: list[slice] = []
    for sentence in sentences:
        adjoins = runs and sentence.start - runs[-1].stop <= len(GAP)
        runs.append(slice(runs.pop().start if adjoins else sentence.start, sentence.end))
    return GAP.join(text[run] for run in runs)


def _spots(text: str, sentences: list[_Sentence]) -> Iterator[_Spot]:
    is_document = len(text) > 2 * _READ_AT_EACH_END or text.count("\n") > _MOST_TYPED_LINES
    for number, sentence in enumerate(sentences):
        typed = not is_document or min(sentence.start, len(text) - sentence.end) < _TYPED_AT_EACH_END
        for cue, strength, at in _found_in(sentence.plain):
            yield _Spot(cue, strength if typed else POSSIBLE, sentence.start + at, number)


@lru_cache(maxsize=2048)  # a message is read for its cues, and then again for each of its excerpts
def _found_in(sentence: str) -> list[tuple[Cue, int, int]]:
    grammars = (_grammar(language) for language in (ENGLISH, CHINESE) if re.search(language.letter, sentence))
    return [
        (cue, POSSIBLE if grammar.question.search(sentence) else strength, at)
        for grammar in grammars
        for cue, strength, at in grammar.find(sentence)
    ]


def _sentences(text: str) -> list[_Sentence]:
    return [
        _Sentence(offset + found.start(), offset + found.end(), found[0])
        for offset, part in _ends(text)
        for found in re.finditer(_SENTENCE, _plain(part), re.MULTILINE)
    ]


def _ends(text: str) -> list[tuple[int, str]]:
    """The parts of a message that are read, each with its offset."""
    if len(text) <= 2 * _READ_AT_EACH_END:
        return [(0, text)]
    tail = text[-_READ_AT_EACH_END:]
    if tail.count(_FENCE) % 2:  # it starts inside a block of code
        tail = tail.partition(_FENCE)[2]
    return [(0, text[:_READ_AT_EACH_END]), (len(text) - len(tail), tail)]


def _plain(text: str) -> str:
    """The text as patterns expect it, with what was pasted blanked. Every character keeps its place."""
    folded = text.translate(_foldings())
    return re.sub(_NOT_THE_USERS_WORDS, lambda found: "_" * len(found[0]), folded, flags=re.MULTILINE)


@cache
def _foldings() -> dict[int, str]:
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
                _at_word("|".join(phrases.anywhere.values())),
                [(_at_word(one), _at_word(other)) for one, other in phrases.pairs.values()],
            )
            for phrases in language.phrases
        ]

    def find(self, sentence: str) -> Iterator[tuple[Cue, int, int]]:
        openings = self._openings(sentence)
        reversal = range(0)
        for phrases, command, anywhere, pairs in self._rules:
            commands = filter(None, (command.match(sentence, at) for at in openings))
            paired = (sign for one, other in pairs if (sign := one.search(sentence)) and other.search(sentence))
            found = next(commands, None) or anywhere.search(sentence) or next(paired, None)
            if found and found.start() not in reversal:
                if (phrases.cue, phrases.strength) == (Cue.REVERSAL, CLEAR):
                    reversal = range(*found.span())  # "no, don't" takes something back, and lays down no rule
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


def _at_word(pattern: str) -> re.Pattern[str]:
    return _compile(f"(?<![a-z])(?:{pattern})")


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace("'", "'?").replace(" ", r"\s++"))
