"""What a ranked query looks for: its words, each with the spellings that count as that word."""

import math
import re
import string
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice, pairwise

from msgspec import Struct
from tantivy import Query

from .english import STOP_WORDS, inflections
from .schema import phrase, term
from .scope import Scope
from .words import fold, is_unspaced, split_humps, symbol_names

_MOST_TERMS = 32
_MOST_GUESSES = 3
_MOST_MISSING = 4
_OTHER_FORM = 0.8
_GUESS = 0.5
_CAMEL_CASE = re.compile(r"\b[A-Za-z][a-z0-9]*+(?:[A-Z]++[a-z0-9]*+)++")


class Term(Struct, frozen=True):
    typed: str
    forms: list[str]  # as in folded text: a word, or several in a row
    weight: float  # the rarer, the greater
    query: Query


def terms_of(scope: Scope) -> list[Term]:
    text, searcher = scope.search.text, scope.searcher
    words = fold(text).split()
    forms: dict[str, set[str]] = {}
    for unspaced, run in groupby(words, is_unspaced):
        if unspaced:  # with no telling where words end, pairs of characters stand in for them
            characters = list(run)
            forms |= {pair: {pair} for pair in [*map("  ".join, pairwise(characters))] or characters}
        else:
            forms |= {word: inflections(word) for word in run if word not in STOP_WORDS}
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
    terms = [_term(typed, spellings, scope) for typed, spellings in forms.items()]
    if len(terms) > _MOST_TERMS:
        terms = sorted(terms, key=lambda one: (bool(one.forms), one.weight))[-_MOST_TERMS:]
    return terms


def guessed(missing: Sequence[Term], scope: Scope, *, desperate: bool) -> list[Term]:
    """What words that match nothing may have meant. `desperate` is for when no other word matches either."""
    terms = []
    for word in sorted((one.typed for one in missing), key=len, reverse=True)[:_MOST_MISSING]:
        for guesses in _guesses(word, scope, desperate):
            # Only words that this search may see, for the reply names them.
            if found := list(islice((guess for guess in guesses if scope.has(term(guess))), _MOST_GUESSES)):
                terms.append(_term(word, found, scope, _GUESS))
                break
    return terms


def _guesses(word: str, scope: Scope, desperate: bool) -> Iterator[Iterable[str]]:
    """Words that start with it, then those a slip of the finger away, then those that hold it."""
    searcher = scope.searcher
    if " " in word:
        yield word.split() if desperate else ()
        return
    if len(word) >= (2 if desperate else 4):
        yield [found for found, _ in searcher.terms_with_prefix("words", word, limit=200)]
    if word.isalpha() and (4 if desperate else 6) <= len(word) <= 30:
        counts = {typo: searcher.doc_freq("words", typo) for typo in _one_slip_away(word)}
        yield sorted((typo for typo in counts if counts[typo]), key=lambda typo: (-counts[typo], typo))
    if len(word) >= 3 and desperate:
        yield sorted(scope.words_containing(word) or (), key=lambda found: (len(found), found))


def _one_slip_away(word: str) -> set[str]:
    letters = {*string.ascii_lowercase, *word}
    splits = [(word[:cut], word[cut:]) for cut in range(len(word) + 1)]
    return {
        *(head + tail[1:] for head, tail in splits),
        *(head + tail[1::-1] + tail[2:] for head, tail in splits),
        *(head + letter + rest for head, tail in splits for rest in (tail, tail[1:]) for letter in letters),
    }


def _term(typed: str, spellings: Iterable[str], scope: Scope, trust: float = 1) -> Term:
    searcher = scope.searcher
    counts = {form: [searcher.doc_freq("words", word) for word in form.split()] for form in sorted(spellings)}
    counts = {form: found for form, found in counts.items() if all(found)}
    # tantivy weighs each form by its own rarity, which would score the oddest spelling highest.
    scaled = []
    for form, found in counts.items():
        own_weight = sum(_rarity(count, searcher.num_docs) for count in found)
        scaled.append(Query.boost_query(phrase(form.split()), (1 if form == typed else _OTHER_FORM) / own_weight))
    query = scaled[0] if len(scaled) == 1 else Query.disjunction_max_query(scaled)
    if scope.search.thread_ids is None:
        weight = trust * _rarity(sum(map(min, counts.values())), searcher.num_docs)
    else:  # a word that is rare in the store may be everywhere in this thread
        weight = trust * _rarity(scope.count(query), scope.size)
    return Term(typed, list(counts), weight, Query.boost_query(query, weight))


def _rarity(count: int, total: int) -> float:
    """BM25's inverse document frequency, as tantivy computes it."""
    return math.log(1 + (max(total - count, 0) + 0.5) / (count + 0.5))
