"""User messages that look like a reversal or a standing instruction. They are quoted, never acted on."""

from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct

from ..storage.bodies import Body, unpack
from ..storage.records import Cue, Item
from .cues import cue_excerpt, cue_strength
from .ledger import Ledger
from .words import holds, stems

PINNED = Cue.REVERSAL | Cue.STANDING_INSTRUCTION

_EXCERPT_LENGTH = 240
_DOUBTFUL_PINS = 3
_WORDS_COMPARED = 4000


class Pin(Struct, frozen=True):
    item: Item
    excerpt: str
    is_clear: bool


def pins_among(messages: Sequence[Item], ledger: Ledger) -> list[Pin]:
    """Those that no event cites: the clear ones newest first, then the latest few doubtful ones."""
    pins: dict[str, Pin] = {}
    for item in messages:
        if item.id not in ledger.cited:
            pin = Pin(item, *_examine(item.body))
            # "Scrap that" means something new each time; a repeated instruction does not.
            pins.setdefault(str(item.id) if item.cues & Cue.REVERSAL else pin.excerpt, pin)
    doubtful = [pin for pin in pins.values() if not pin.is_clear]
    return [pin for pin in pins.values() if pin.is_clear] + doubtful[:_DOUBTFUL_PINS]


@lru_cache(maxsize=512)
def _examine(body: Body) -> tuple[str, bool]:
    text = unpack(body)
    return cue_excerpt(text, _EXCERPT_LENGTH), cue_strength(text) > 1


def likely_reversed(reversal: Item, requests: Sequence[Item]) -> list[Item]:
    """Among the requests before a reversal, newest first: those that it names best, else the last one."""
    words = stems(_examine(reversal.body)[0])
    named = [
        {stem for stem in words if holds(request.head(_WORDS_COMPARED), frozenset([stem]))} for request in requests
    ]
    # A word that few requests share says more about which one is meant.
    scores = [sum(1 / sum(stem in other for other in named) for stem in own) for own in named]
    best = max(scores, default=0)
    chosen = [request for request, score in zip(requests, scores, strict=True) if score == best > 0][:2]
    # One shared word can be chance, and "scrap that" points at what came just before.
    return chosen if best > 1 else [*chosen, *requests[:1]]
