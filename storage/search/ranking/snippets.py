"""The stretch of a text that best matches a query, and the snippet that shows it."""

from collections.abc import Sequence

from msgspec import Struct

from ..text.english import STOP_WORDS
from ..text.words import fold, passage_end, unfolded_offsets
from .terms import Term

WIDE = 200  # characters in a snippet
_NEAR = 120  # and at most between the first and the last word of a stretch
_MOST_OCCURRENCES = 20
_STOP_WORD_WEIGHT = 1.5
_LONGEST_KEYWORD_QUERY = 6  # in a longer one, stop words are only grammar
# How far each of these falls short of the query as typed.
_OTHER_PUNCTUATION = 0.9
_OTHER_ORDER = 0.7
_OTHER_FORM = 0.6
_OTHER_LINE = 0.6


class Stretch(Struct, frozen=True):
    start: int
    end: int
    fit: float  # 1 for the query as typed; less for fewer of its words, or words further apart


class Matcher:
    def __init__(self, query: str, terms: Sequence[Term]) -> None:
        self._literal = query.strip()
        self._phrase = fold(query).strip()
        self._weight = sum(term.weight for term in terms if term.forms)
        self._forms = [
            (f" {form.rstrip('+#')} ", term.typed, term.weight * (1 if form == term.typed else _OTHER_FORM))
            for term in terms
            for form in term.forms
        ]
        if len(words := self._phrase.split()) <= _LONGEST_KEYWORD_QUERY:
            minor = STOP_WORDS.intersection(words).difference(term.typed for term in terms)
            self._forms += [(f" {word} ", word, _STOP_WORD_WEIGHT) for word in minor]
            self._weight += _STOP_WORD_WEIGHT * len(minor)

    def best_stretch(self, text: str, offset: int) -> Stretch:
        """Within the passage at that offset."""
        passage = text[offset : passage_end(text, offset)]
        folded = fold(passage)
        padded = f" {folded} "
        if (start := padded.find(f" {self._phrase} ")) >= 0:
            fit, end = _OTHER_PUNCTUATION, start + len(self._phrase)
        else:
            fit, start, end = self._densest(padded, passage if len(passage) == len(folded) else "")
        start, end = unfolded_offsets(passage, folded, start, end)
        if fit == _OTHER_PUNCTUATION:
            # It is sought near the whole words first, for it may also be part of a longer word.
            literal = passage.find(self._literal, max(start - len(self._literal), 0))
            if literal >= 0:
                fit, start, end = 1, literal, literal + len(self._literal)
        return Stretch(offset + start, offset + end, fit)

    def _densest(self, padded: str, lines: str) -> tuple[float, int, int]:
        found = []
        for form, word, weight in self._forms:
            at = -1
            for _ in range(_MOST_OCCURRENCES):
                if (at := padded.find(form, at + 1)) < 0:
                    break
                found.append((at, at + len(form) - 2, word, weight / self._weight))
        found.sort()
        best = (0.0, 0, 0)
        for first, (start, _, _, _) in enumerate(found):
            seen, covered = set(), 0.0
            for at, end, word, share in found[first:]:
                if at - start > _NEAR:
                    break
                if word not in seen:
                    seen.add(word)
                    covered += share
                    fit = _OTHER_ORDER * covered**2 / (1 + (end - start) / WIDE)
                    if fit > best[0] and lines.find("\n", start, end) >= 0:
                        fit *= _OTHER_LINE
                    if fit > best[0]:
                        best = fit, start, end
        return best


def around(text: str, start: int, end: int, width: int = WIDE) -> tuple[int, str]:
    """The offset and text of a snippet that shows a stretch, cut between lines or words where it can be."""
    end = min(end, start + width)
    spare = width - (end - start)
    rest_of_line = len(text[end : end + spare].partition("\n")[0])
    earliest = max(start - max(spare // 3, spare - rest_of_line), 0)
    first = text.rfind("\n", max(earliest - 1, 0), start) + 1
    if earliest and not first:
        first = text.find(" ", earliest, start) + 1 or earliest
    last = first + width
    if last < len(text):
        line_end = text.rfind("\n", max(end, first + width // 2), last + 1)
        word_end = text.rfind(" ", max(end, last - width // 8), last + 1)
        last = next((cut for cut in (line_end, word_end) if cut >= 0), last)
    before, after = text[first:start].lstrip(), text[end:last].rstrip()
    return start - len(before), before + text[start:end] + after
