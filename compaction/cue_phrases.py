"""The form in which a language's ways to reverse a request or lay down a rule are written.

Patterns see one sentence at a time, in lower case and in simplified characters. An apostrophe in a
pattern is optional, and a space stands for any run of spaces.
"""

from msgspec import Struct

from ..storage.records import Cue

POSSIBLE = 1
CLEAR = 2


class Phrases(Struct, frozen=True):
    """Patterns for one cue at one strength, each under the name of its kind."""

    cue: Cue
    strength: int
    # These count only where a clause opens: "never push" is an order, "it never returns" is not.
    commands: dict[str, str] = {}
    anywhere: dict[str, str] = {}
    # Two signs that say little alone, and count when one sentence has both.
    pairs: dict[str, tuple[str, str]] = {}


class Language(Struct, frozen=True, eq=False):
    letter: str
    clause_break: str
    lead_in: str  # a word that may stand before a command
    question: str  # a sentence that asks for an answer, not for an action
    phrases: tuple[Phrases, ...]
