"""What search knows of languages other than English: how to tell each one, and which words are forms of one word."""

import re
from collections.abc import Callable
from functools import cache

from msgspec import Struct
from tantivy import Filter, Query, TextAnalyzerBuilder, Tokenizer

from ..joined import JoinedSearcher
from ..schema import DIALOGUE, all_of, any_of, labelled, term
from .english import STOP_WORDS
from .words import fold

_SHORTEST_STEM = 3
_MOST_CANDIDATES = 500
_HINTS_THAT_TELL = 3
_GERMAN_PARTICLES = "ab|an|auf|aus|durch|ein|fest|frei|her|hinzu|hoch|mit|nach|um|vor|weg|zuruck|zu"
_COMMON_IN_ENGLISH = "the and of to is it i you for if from this that with not"


class Language(Struct, frozen=True, eq=False):
    """Its words are given as in folded text."""

    name: str
    signs: str  # function words that English and code lack
    hints: str  # function words that they have too
    # Each pattern that matches gives one more spelling to stem. They put back the accents that the stemmer needs, and
    # turn the forms that it misses into ones that it knows.
    respellings: dict[str, str]
    letters: str = "[a-z]+"
    particles: tuple[str, ...] = ()  # what can come before the `ge` of a participle

    def stop_words_in(self, query: str) -> set[str]:
        """None unless the query is in this language: `Lake Como` is not."""
        words = set(fold(query).split())
        signs, hints = words.intersection(self.signs.split()), words.intersection(self.hints.split())
        if not signs and len(hints) < _HINTS_THAT_TELL:
            return set()
        found = signs | hints | words.difference(fold(" ".join(_without_stop_words(self.name)(query))).split())
        return found if len(found) > max(len(words & (STOP_WORDS - found)), 1 if query.isascii() else 0) else set()

    def forms(self, word: str, searcher: JoinedSearcher) -> set[str]:
        """The other words of the index that share a stem with this one."""
        stems = self._stems(word)
        starts = {stem[: max(len(stem) - 1, _SHORTEST_STEM)] for stem in stems}  # an ending can change the last letter
        starts |= {
            f"{particle}ge{start.removeprefix(particle)}"
            for start in starts
            for particle in filter(start.startswith, self.particles)
        }
        found = (searcher.terms_with_prefix("words", start, limit=_MOST_CANDIDATES) for start in starts)
        return {other for counts in found for other, _ in counts if other != word and stems & self._stems(other)}

    def _stems(self, word: str) -> set[str]:
        if not re.fullmatch(self.letters, word):
            return set()
        spellings = {word, *(re.sub(old, new, word) for old, new in self.respellings.items())}
        stems = fold(" ".join(_stemmer(self.name)(" ".join(spellings)))).split()
        return {stem for stem in stems if len(stem) >= _SHORTEST_STEM}


LANGUAGES = (
    Language(
        "french",
        signs="""les une dans que qui sur avec nous vous sont ont ete cette mais ils je avons avez etait pourquoi quand
            quel quelle quels quelles combien quoi chaque""",
        hints="le la un de des du et en au aux ce ces il ne se est pas par pour qu l comment",
        respellings={
            "ee(s?)$": r"ée\1",
            "ite(s?)$": r"ité\1",
            "ere(s?|nt)$": r"ère\1",
            "(?<=..)e?ons$": "ez",
            "if(s?)$": "ive",
            "eau(x?)$": "elle",
            "(?<=[dpt])(?:re|ue?s?)$": "er",
            "(?<=[eo]u)x$": "",
        },
    ),
    Language(
        "german",
        signs="""und nicht eine einen einem einer wir ich sie auf zum zur wird wurde wurden werden sind haben habe
            hatte auch noch nach beim dass sich oder kein keine warum wann wie welche welcher welches wieso""",
        hints="der die das den dem des ein ist im zu mit von fur uber aus bei es wo wer",
        respellings={
            r"^(?:ge)?(.{3,}?)(?:e?t|e?te[nmrs]?|e?test|st)$": r"\1en",
            r"^(?:ge)?(.{2,}[^aeiou]e[lr])(?:t|te[nmrs]?|st)$": r"\1n",
            rf"^({_GERMAN_PARTICLES})(?:ge|zu)(...+?)(?:e?t|e?te[nmrs]?|en)$": r"\1\2en",
        },
        particles=("", *_GERMAN_PARTICLES.split("|")),
    ),
    Language(
        "portuguese",
        signs="""que nao uma foi foram esta estao pelo pela mais isso voce tambem aos seu sua temos quando onde qual
            quais porque depois por como muito""",
        hints="o os de da das dos em na nas ao com para se e eu tem sao",
        respellings={
            "c(?:ao|oes)$": "ção",
            "(?:ao|oes|aes)$": "ão",
            "ns$": "m",
            "(?<=[aeo])is$": "l",
            "ave(?:l|is)$": "ável",
            "ive(?:l|is)$": "ível",
            "encia(s?)$": r"ência\1",
            "(?:av|i)amos$": "ar",
        },
    ),
    Language(
        "spanish",
        signs="""que una fue fueron esta estan estos estas pero hemos muy tambien cuando donde cual cuales porque
            despues por como desde""",
        hints="el la los las un de del en al y se es lo con para han hay su sus",
        respellings={
            "ion$": "ión",
            "io$": "ió",
            "ia(s?|n|mos)$": r"ía\1",
            "r([ae])([sn]?)$": "r",
            "abamos$": "ar",
            "ces$": "z",
            "que(s?|n|mos)$": "car",
        },
    ),
    Language(
        "russian",
        signs="""и в на с по к не что как мы для это из почему зачем какои какая какое какие сколько""",
        hints="",
        respellings={"(?<=[аеиоуыя])и": "й", "(?<=[аеиоуыя])и$": "й", "(?<=..)[ое]([кц])$": r"\1а"},
        letters="[а-я]+",
    ),
)


def in_english(query: Query) -> Query:
    return all_of(query, _with_any(_COMMON_IN_ENGLISH))


@cache
def written_in(language: Language) -> Query:
    """The passages that seem to be. It adds nothing to a score."""
    hinted = all_of(labelled(DIALOGUE), _with_any(language.hints)).and_must_not_match(_with_any(_COMMON_IN_ENGLISH))
    return Query.const_score_query(any_of(_with_any(language.signs), hinted), 0)


def _with_any(words: str) -> Query:
    return any_of(*map(term, words.split()))


@cache
def _stemmer(name: str) -> Callable[[str], list[str]]:
    return TextAnalyzerBuilder(Tokenizer.whitespace()).filter(Filter.stemmer(name)).build().analyze


@cache
def _without_stop_words(name: str) -> Callable[[str], list[str]]:
    lower_case = TextAnalyzerBuilder(Tokenizer.simple()).filter(Filter.lowercase())
    return lower_case.filter(Filter.stopword(name)).build().analyze
