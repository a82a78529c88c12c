"""How likely a sentence is to take something back, or to lay down a rule.

A small linear model of its words decides. `benchmarks/rulings` trains it, in English and Chinese.
A ruling alone changes no state. It keeps the user's words in the recap for longer, and spares them a question when an
agent records a project's rule.
"""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

import msgspec
from msgspec import Struct

from ...storage.search.text.words import fold, is_unspaced

WEIGHTS_FILE = Path(__file__).with_name("rulings.json")
PRIOR = ""  # the entry that holds the odds before any word is read
SURE = 0.8
SURE_STRENGTH = 8

Weights = Mapping[str, Sequence[float]]  # what each feature says for a reversal, and for a rule

_USUAL_FEATURES = 30
_LEAST = 0.02
_QUOTED = re.compile(r"`[^`\n]+`|\"[^\"\n]{1,200}\"|\S+[/_]\S+")
_SIGNS = str.maketrans(
    {"'": "", "’": "", **dict.fromkeys(",;:，；：—", " xcomma "), **dict.fromkeys("?？", " xquestion ")}
)


class Ruling(Struct, frozen=True):
    chance: float
    is_reversal: bool

    @property
    def strength(self) -> int:
        """The chance as a small number, to store with a message: 1 is one in twenty, and 8 is four in five."""
        return max(round(6 + 1.7 * math.log(self.chance / max(1 - self.chance, 1e-6))), 0)


def ruling_in(sentence: str) -> Ruling | None:
    reversal, rule = chances(features(sentence), _weights())
    return Ruling(reversal + rule, reversal > rule) if reversal + rule >= _LEAST else None


def features(sentence: str) -> set[str]:
    """Its words, and its runs of two and three. A name or a quotation counts as one word, whichever it is."""
    words = ["^", *fold(_QUOTED.sub(" xname ", sentence).translate(_SIGNS)).split(), "$"]
    pairs, triples = pairwise(words), zip(words, words[1:], words[2:], strict=False)
    starts = (word[:4] + "-" for word in words if len(word) > 4 and not is_unspaced(word))
    return {*words, *starts, *map(" ".join, pairs), *map(" ".join, triples)}


def chances(found: Collection[str], weights: Weights) -> tuple[float, float]:
    """Of a reversal, and of a rule."""
    sums = map(sum, zip((0, 0), *filter(None, map(weights.get, found)), strict=True))
    odds = (math.exp(min(prior + own * scale(found), 30)) for prior, own in zip(weights[PRIOR], sums, strict=True))
    reversal, rule = odds
    return reversal / (1 + reversal + rule), rule / (1 + reversal + rule)


def scale(found: Collection[str]) -> float:
    """A word counts for more in a short sentence."""
    return math.sqrt(_USUAL_FEATURES / len(found))


@cache
def _weights() -> Weights:
    return msgspec.json.decode(WEIGHTS_FILE.read_bytes())
