"""The whole sentences of a passage that best answer a question, and how much room each hit gets."""

import re
from collections.abc import Iterator, Sequence

from ..text.words import fold
from .terms import Term

_ROOM = 190  # characters a hit, on average
_LEAST_ROOM = 3_000  # for a page, which with the hits' headings is about 4,000 bytes
_LEAST, _MOST = 100, 1_500
_LONGEST_SENTENCE = 300
_LATE = 0.1  # what a word loses at the very end, since a fact more often follows its subject than leads to it
_AGAIN = 0.1  # what a word adds each further time
_NEAR = 1.0  # being in the part that is nearest in meaning counts like having a common word

_SENTENCE = re.compile(r"\S.*?(?:(?<!^\d)[.!?](?=\s)|[。！？]|$)", re.MULTILINE)


def shared_out(hits: Sequence[tuple[float, int]]) -> list[int]:
    """A width for each score and length. What a short text does not need goes to the others."""
    claims = [max(score, 0.01) ** 2 for score, _ in hits]
    widths, room, claimed = [0] * len(hits), max(_ROOM * len(hits), _LEAST_ROOM), sum(claims)
    for rank in sorted(range(len(hits)), key=lambda rank: hits[rank][1] / claims[rank]):
        share = int(room * claims[rank] / max(claimed, claims[rank]))
        widths[rank] = min(hits[rank][1], max(_LEAST, min(share, _MOST)))
        room, claimed = room - widths[rank], claimed - claims[rank]
    return widths


def best_sentences(passage: str, terms: Sequence[Term], width: int, near: range = range(0)) -> tuple[int, str]:
    """Their offset and text. There is at least one, even if it is wider."""
    spans = list(_sentences(passage))
    if not spans:
        return 0, ""
    forms = [(f" {form} ", term) for term in terms for form in term.forms]
    whole = f" {fold(passage)} "
    forms = [(form, term) for form, term in forms if form in whole]
    found = []
    for start, end in spans if len(passage) > width else ():
        words = f" {fold(passage[start:end])} "
        found.append({term.typed: term.weight for form, term in forms if form in words})
        if start in near:
            found[-1][""] = _NEAR
    best, first, last = -1.0, 0, len(spans) - 1
    for opening in range(len(found)):
        seen, score, closing = set(), 0.0, opening
        for number in range(opening, len(spans)):
            if number > opening and spans[number][1] - spans[opening][0] > width:
                break
            early = 1 - _LATE * (spans[number][0] - spans[opening][0]) / width
            score += sum(weight * (_AGAIN if word in seen else early) for word, weight in found[number].items())
            seen.update(found[number])
            closing = number
        if score > best:
            best, first, last = score, opening, closing
    while first and spans[last][1] - spans[first - 1][0] <= width:
        first -= 1
    return spans[first][0], passage[spans[first][0] : spans[last][1]].rstrip()


def _sentences(passage: str) -> Iterator[tuple[int, int]]:
    """A line of code or output counts as one, and an overlong one as several."""
    for sentence in _SENTENCE.finditer(passage):
        start, end = sentence.span()
        while end - start > _LONGEST_SENTENCE:
            limit = start + _LONGEST_SENTENCE
            cut = passage.rfind(" ", start + _LONGEST_SENTENCE // 2, limit) + 1 or limit
            yield start, cut
            start = cut
        yield start, end
