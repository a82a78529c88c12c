"""What search and the ledger know of English."""

from collections.abc import Callable, Iterable
from functools import cache

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but by can could
    d did do does doing during each for from had has have having he her here hers him his how i if in into is
    it its just ll m many me might much my no nor not of on once only or other our ours own re s same she
    should so some such t than that the their theirs them then there these they this those through to too us
    ve very was we were what when where which while who whom why will with would you your yours""".split()  # noqa: SIM905
)

_IRREGULAR = """begin began begun, break broke broken, bring brought, build built, buy bought, catch caught,
    child children, choose chose chosen, come came, draw drew drawn, drive drove driven, eat ate eaten,
    fall fell fallen, feel felt, find found, fly flew flown, forget forgot forgotten, get got gotten,
    give gave given, go went gone, grow grew grown, hear heard, hide hid hidden, hold held, keep kept,
    know knew known, lose lost, make made, mean meant, meet met, pay paid, run ran, say said, see saw seen,
    sell sold, send sent, speak spoke spoken, spend spent, take took taken, teach taught, tell told,
    think thought, throw threw thrown, win won, write wrote written"""
_FAMILIES = {word: family.split() for family in _IRREGULAR.split(",") for word in family.split()}
_ENDINGS = """s es e ed ing ings ly er ers ion ions ation ations ment ments ness al ance ence ive ful able ity
    ize ized ic ate ated ates ating""".split()  # noqa: SIM905


@cache
def _stemmer() -> Callable[[str], list[str]]:
    from tantivy import Filter, TextAnalyzerBuilder, Tokenizer  # most hooks stem nothing

    return TextAnalyzerBuilder(Tokenizer.whitespace()).filter(Filter.stemmer("english")).build().analyze


def stemmed(words: Iterable[str]) -> list[str]:
    """The stem of each word of a folded text."""
    return _stemmer()(" ".join(words))


def inflections(word: str) -> set[str]:
    """Spellings with the same stem, many of them no real word. The index itself is unstemmed."""
    if not (word.isascii() and word.isalpha() and len(word) > 1):
        return {word}
    family = _FAMILIES.get(word) or _FAMILIES.get(stemmed([word])[0]) or [word]
    [stem] = stemmed(family[:1])
    guesses = [stem, *(stem + ending for ending in _ENDINGS)]
    guesses += (stem + ending for ending in ("ely", "ement", f"{stem[-1]}ed", f"{stem[-1]}ing"))
    if stem.endswith("i"):
        guesses += f"{stem[:-1]}y", f"{stem[:-1]}ying"
    return {word, *family, *(guess for guess, found in zip(guesses, stemmed(guesses), strict=True) if found == stem)}
