"""User messages that look like a reversal or a standing instruction. They are quoted, never acted on."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from ..storage.records import Cue, Decision, Item
from .cues import GAP, rules_in
from .gist import gist_of
from .ledger import CONSTRAINT_KINDS, Entry, Ledger
from .text import ELLIPSIS, inert
from .words import held, holds, stems

PINNED = Cue.REVERSAL | Cue.STANDING_INSTRUCTION

_CHARACTERS_COMPARED = 1000


class Pin(Struct, frozen=True):
    item: Item
    excerpt: str
    core: str  # the part of the excerpt that holds the cue
    is_clear: bool
    is_reversal: bool


def stretches(excerpt: str) -> list[str]:
    """The verbatim parts of an excerpt, as they stand in the message once that is made inert."""
    return inert(excerpt).strip(ELLIPSIS).split(GAP)


def pin_of(message: Item) -> Pin:
    gist, cues = gist_of(message), Cue(message.cues)
    return Pin(message, gist.excerpt, gist.core, Cue.CLEAR in cues, Cue.REVERSAL in cues)


def still_pinned(newest_first: Iterable[Pin], ledger: Ledger) -> list[Pin]:
    """Those that the ledger has not dealt with: the clear ones, then the doubtful ones, each newest first."""
    restorations = [event for entry in ledger.entries() if (event := entry.last("restore_goal"))]
    pins: dict[int | str, Pin] = {}
    for pin in newest_first:
        later = (event for event in restorations if pin.is_reversal and pin.item.id <= event.after_item)
        if not _is_dealt_with(pin, ledger) and not any(holds(pin.core, stems(event.target)) for event in later):
            # "Scrap that" means something new each time; a repeated instruction does not.
            pins.setdefault(pin.item.id if pin.is_clear and pin.is_reversal else pin.excerpt, pin)
    return sorted(pins.values(), key=lambda pin: not pin.is_clear)


def _is_dealt_with(pin: Pin, ledger: Ledger) -> bool:
    """An event about a goal leaves a plain rule beside it pinned, and one about a rule a plain reversal."""
    events = ledger.cited.get(pin.item.id, [])
    if not events or not pin.is_clear:
        return bool(events)
    if pin.is_reversal and all(event.kind == "update_constraint" for event in events):
        return not pin.item.cues & Cue.STANDING_INSTRUCTION
    if not pin.item.cues & Cue.STANDING_INSTRUCTION or any(event.kind in CONSTRAINT_KINDS for event in events):
        return True
    # "Don't do the export" reads as a rule, but only calls off the goal that it names.
    return all(any(held(rule, stems(event.target)) for event in events) for rule in rules_in(pin.excerpt))


def worth_tracing(newest_first: Sequence[Pin], ledger: Ledger) -> list[Pin]:
    """The reversals for which the ledger does not say what request they take back, clear ones first."""
    sources = {event.source_item for entry in ledger.entries() if (event := _untraced(entry))}
    pins = [*(pin for pin in newest_first if pin.item.id in sources), *still_pinned(newest_first, ledger)]
    return sorted((pin for pin in pins if pin.is_reversal), key=lambda pin: (not pin.is_clear, -pin.item.id))


def _untraced(entry: Entry) -> Decision | None:
    if entry.status not in ("cancelled", "deferred"):
        return entry.last("replace_solution")  # a goal's name seldom names the approach that went
    added = entry.last("add_goal")
    return None if added and added.source_item else entry.latest


def likely_reversed(reversal: Pin, requests: Sequence[Item]) -> list[Item]:
    """Among the requests before a reversal, newest first: those that it names best, else the last one.

    A doubtful reversal is mostly chatter, so it counts only against a request that it plainly names.
    """
    words = stems(reversal.excerpt if reversal.is_clear else reversal.core)
    named = [held(request.head(_CHARACTERS_COMPARED), words) for request in requests]
    # A word that few requests share says more about which one is meant.
    rarity = {stem: _weight(stem) / sum(stem in own for own in named) for stem in set().union(*named)}
    scores = [sum(rarity[stem] for stem in sorted(own)) for own in named]
    best = max(scores, default=0)
    chosen = [request for request, score in zip(requests, scores, strict=True) if score == best > 0][:2]
    if not reversal.is_clear:
        return chosen if best >= max(2, sum(map(_weight, words)) / 3) else []
    # One shared word can be chance, and "scrap that" points at what came just before.
    return chosen if best > 1 else [*chosen, *requests[:1]]


def _weight(stem: str) -> float:
    """A Chinese character is about half a word."""
    return 1 if len(stem) > 1 or stem.isascii() else 0.5
