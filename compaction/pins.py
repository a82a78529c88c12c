"""User messages that look like a reversal or a standing instruction. They are quoted, never acted on."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from ..storage.records import Cue, Item
from .cues import GAP
from .gist import gist_of
from .ledger import Ledger
from .text import ELLIPSIS, inert
from .words import held, stems

PINNED = Cue.REVERSAL | Cue.STANDING_INSTRUCTION

_CHARACTERS_COMPARED = 2000


class Pin(Struct, frozen=True):
    item: Item
    excerpt: str
    core: str  # the part of the excerpt that holds the cue

    @property
    def is_clear(self) -> bool:
        return bool(self.item.cues & Cue.CLEAR)

    @property
    def is_reversal(self) -> bool:
        return bool(self.item.cues & Cue.REVERSAL)


def stretches(excerpt: str) -> list[str]:
    """The verbatim parts of an excerpt, as they stand in the message once that is made inert."""
    return inert(excerpt).strip(ELLIPSIS).split(GAP)


def pins_among(newest_first: Iterable[Item], ledger: Ledger) -> list[Pin]:
    """Those that the ledger has not dealt with: the clear ones, then the doubtful ones, each newest first."""
    pins: dict[int | str, Pin] = {}
    for item in newest_first:
        gist = gist_of(item)
        pin = Pin(item, gist.excerpt, gist.core)
        if item.id not in ledger.cited:
            # "Scrap that" means something new each time; a repeated instruction does not.
            pins.setdefault(item.id if pin.is_clear and pin.is_reversal else pin.excerpt, pin)
    return sorted(pins.values(), key=lambda pin: not pin.is_clear)


def likely_reversed(reversal: Pin, requests: Sequence[Item]) -> list[Item]:
    """Among the requests before a reversal, newest first: those that it names best, else the last one.

    A doubtful reversal is mostly chatter, so it counts only against a request that it plainly names.
    """
    words = stems(reversal.excerpt if reversal.is_clear else reversal.core)
    named = [held(request.head(_CHARACTERS_COMPARED), words) for request in requests]
    # A word that few requests share says more about which one is meant.
    rarity = {stem: 1 / sum(stem in own for own in named) for stem in set().union(*named)}
    scores = [sum(rarity[stem] for stem in sorted(own)) for own in named]
    best = max(scores, default=0)
    chosen = [request for request, score in zip(requests, scores, strict=True) if score == best > 0][:2]
    if not reversal.is_clear:
        return chosen if best >= max(2, len(words) / 3) else []
    # One shared word can be chance, and "scrap that" points at what came just before.
    return chosen if best > 1 else [*chosen, *requests[:1]]
