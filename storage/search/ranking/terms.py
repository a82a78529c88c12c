"""What a ranked query looks for: its words, each with the spellings that count as that word."""

import math
import re
import string
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby, islice, pairwise

from msgspec import Struct
from tantivy import Query, Searcher

from ..schema import all_of, any_of, phrase, term
from ..scope import Scope
from ..text.english import STOP_WORDS, inflections
from ..text.languages import LANGUAGES, Language, in_english, written_in
from ..text.words import fold, is_unspaced, split_humps, symbol_names

_MOST_TERMS = 32
_MOST_GUESSES = 3
_MOST_MISSING = 4
_MOST_CONTAINING = 2_000
_OTHER_FORM = 0.8
_GUESS = 0.5
_UNRECOGNISED = 4  # at most so many passages are in a language, for each one that shows it
_CAMEL_CASE = re.compile(r"\b[A-Za-z][a-z0-9]*+(?:[A-Z]++[a-z0-9]*+)++")


class Term(Struct, frozen=True):
    typed: str
    forms: list[str]  # as in folded text: a word, or several in a row
    weight: float  # the rarer, the greater
    query: Query


def terms_of(scope: Scope) -> list[Term]:
    text, searcher = scope.search.text, scope.searcher
    words = fold(text).split()
    stop_words = STOP_WORDS | max((language.stop_words_in(text) for language in LANGUAGES), key=len)
    forms: dict[str, set[str]] = {}
    for unspaced, run in groupby(words, is_unspaced):
        if unspaced:  # with no telling where words end, pairs of characters stand in for them
            characters = list(run)
            forms |= {pair: {pair} for pair in [*map("  ".join, pairwise(characters))] or characters}
        else:
            forms |= {word: inflections(word) for word in run if word not in stop_words}
    forms = forms or {word: {word} for word in words}
    for name in symbol_names(text):
        forms.pop(name[0], None)
        forms[name] = {name}
    for name in _CAMEL_CASE.findall(text):
        forms.get(name.lower(), set()).add(split_humps(name).lower())
    for run in (*pairwise(words), words, *(fold(chunk).split() for chunk in text.split() if "_" in chunk)):
        if len(run) > 1 and searcher.doc_freq("words", joined := "".join(run)):
            for word in run:
                forms.get(word, set()).add(joined)
    terms = [
        _term(typed, _foreign_forms(typed, scope) | dict.fromkeys(spellings), scope)
        for typed, spellings in forms.items()
    ]
    if len(terms) > _MOST_TERMS:
        terms = sorted(terms, key=lambda one: (bool(one.forms), one.weight))[-_MOST_TERMS:]
    return terms


def _foreign_forms(word: str, scope: Scope) -> dict[str, Query | None]:
    """Each with the passages where it counts, for a French form of `data` is `date`. Another script needs no limit."""
    searcher = scope.searcher
    if not word.isascii():
        return dict.fromkeys(form for language in LANGUAGES for form in language.forms(word, searcher))
    languages: defaultdict[str, list[Language]] = defaultdict(list)
    for language, passages in scope.languages.items():
        if searcher.doc_freq("words", word) <= _UNRECOGNISED * passages:  # a commoner word is of another language
            for form in language.forms(word, searcher):
                languages[form].append(language)
    return {form: any_of(*map(written_in, found)) for form, found in languages.items()}


def guessed(missing: Sequence[Term], scope: Scope, *, desperate: bool) -> list[Term]:
    """What words that match nothing may have meant. `desperate` is for when no other word matches either."""
    terms = []
    for word in sorted((one.typed for one in missing), key=len, reverse=True)[:_MOST_MISSING]:
        for guesses in _guesses(word, scope, desperate):
            # Only words that this search may see, for the reply names them.
            if found := list(islice((guess for guess in guesses if scope.has(term(guess))), _MOST_GUESSES)):
                terms.append(_term(word, dict.fromkeys(found), scope, _GUESS))
                break
    return terms


def _guesses(word: str, scope: Scope, desperate: bool) -> Iterator[Iterable[str]]:
    """Words that start with it, those a slip of the finger away, its forms in any language, and those that hold it."""
    searcher = scope.searcher
    if " " in word:
        yield word.split() if desperate else ()
        return
    if len(word) >= (2 if desperate else 4):
        yield [found for found, _ in searcher.terms_with_prefix("words", word, limit=200)]
    if word.isalpha() and (4 if desperate else 6) <= len(word) <= 30:
        counts = {typo: searcher.doc_freq("words", typo) for typo in _one_slip_away(word)}
        yield sorted((typo for typo in counts if counts[typo]), key=lambda typo: (-counts[typo], typo))
    if desperate:  # a few words, such as a title, may not show their language
        forms = {form for language in LANGUAGES for form in language.forms(word, searcher)}
        yield sorted(form for form in forms if not scope.has(in_english(term(form))))
    if len(word) >= 3 and desperate:
        yield sorted(
            scope.tokens_containing("words", word, _MOST_CONTAINING) or (), key=lambda found: (len(found), found)
        )


def _one_slip_away(word: str) -> set[str]:
    letters = {*string.ascii_lowercase, *word}
    splits = [(word[:cut], word[cut:]) for cut in range(len(word) + 1)]
    return {
        *(head + tail[1:] for head, tail in splits),
        *(head + tail[1::-1] + tail[2:] for head, tail in splits),
        *(head + letter + rest for head, tail in splits for rest in (tail, tail[1:]) for letter in letters),
    }


def _term(typed: str, spellings: Mapping[str, Query | None], scope: Scope, trust: float = 1) -> Term:
    """A spelling that comes with a query counts only in the passages that match it."""
    searcher = scope.searcher
    counts = {form: [searcher.doc_freq("words", word) for word in form.split()] for form in sorted(spellings)}
    queries = {form: phrase(form.split()) for form, found in counts.items() if all(found)}
    queries |= {form: all_of(query, limit) for form, query in queries.items() if (limit := spellings[form])}
    counts = {form: counts[form] for form, query in queries.items() if not spellings[form] or scope.has(query)}
    scaled = [scope.boosted(queries[form], partial(_levelling, form, form == typed)) for form in counts]
    query = scaled[0] if len(scaled) == 1 else Query.disjunction_max_query(scaled)
    if scope.search.thread_ids is None:
        weight = trust * _rarity(sum(map(min, counts.values())), searcher.num_docs)
    else:  # a word that is rare in the store may be everywhere in this thread
        weight = trust * _rarity(scope.count(query), scope.size)
    return Term(typed, list(counts), weight, Query.boost_query(query, weight))


def _levelling(form: str, is_as_typed: bool, part: Searcher) -> float:
    """tantivy weighs a form by its rarity in that part, which would score the oddest spelling highest."""
    own_weight = sum(_rarity(part.doc_freq("words", word), part.num_docs) for word in form.split())
    return (1 if is_as_typed else _OTHER_FORM) / own_weight


def _rarity(count: int, total: int) -> float:
    """BM25's inverse document frequency, as tantivy computes it."""
    return math.log(1 + (max(total - count, 0) + 0.5) / (count + 0.5))
