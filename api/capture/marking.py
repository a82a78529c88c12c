"""What is noted about every item on its way into the store, whichever way it comes."""

from collections.abc import Iterator, Sequence
from itertools import chain

from msgspec.structs import replace

from ...compaction.hint import HINT_MARK
from ...compaction.recap.steps import rulings_typed
from ...storage.packing import Packer, Prepared
from ...storage.records import Event, NewItem, record_key
from .own_text import SUMMARY_MARK, is_own_call, is_own_reply, kind_if_relayed, own_passages


def mark_and_pack(packer: Packer, events: Sequence[Event], *, cut_oversized: bool = False) -> list[Prepared]:
    """The events, marked and ready to be stored."""
    return packer.prepare(list(marked(events)), cut_oversized=cut_oversized)


def marked(events: Sequence[Event]) -> Iterator[Event]:
    return chain.from_iterable(each_marked(events))


def each_marked(events: Sequence[Event]) -> Iterator[Sequence[Event]]:
    """What each event becomes. A message that quotes a text of ours becomes several items."""
    copies = set(_kept_originals(events))
    for place, event in enumerate(events):
        if not isinstance(event, NewItem):
            yield [event]
        elif place in copies:
            yield [replace(event, role="system", kind="context", from_rethread=True)]
        elif (event.role, event.kind) in (("user", "message"), ("system", "task")):
            yield _split_message(event)
        elif event.kind == "call":
            event.from_rethread = is_own_call(event)
            yield [event]
        else:
            _mark_text(event)
            yield [event]


def _kept_originals(events: Sequence[Event]) -> Iterator[int]:
    """Where a window of ours is fed back, the user's old messages between its hint and its summary are no new word."""
    start = None
    for place, event in enumerate(events):
        if not isinstance(event, NewItem) or event.role != "user":
            start = None
        elif event.text.startswith(HINT_MARK):
            start = place + 1
        elif start and event.text.startswith(SUMMARY_MARK):
            yield from range(start, place)


def _mark_text(item: NewItem) -> None:
    if is_own_reply(item):
        item.from_rethread = True
    elif item.role != "assistant" and item.kind != "result" and (kind := kind_if_relayed(item)):
        item.role, item.kind, item.from_rethread = "system", kind, True


def _split_message(message: NewItem) -> list[NewItem]:
    """Our texts in a message, each as an item of its own, and then what its author wrote around them."""
    text, items, around, position = message.text, [], [], 0
    for start, end, kind in own_passages(text):
        items.append(NewItem("system", kind, text[start:end], at=message.at, from_rethread=True))
        around.append(text[position:start].strip())
        position = end
    words = "\n\n".join(filter(None, [*around, text[position:].strip()])) if items else text
    if words or not items:
        rulings = rulings_typed(words) if message.role == "user" else []
        items.append(
            replace(message, text=words, ruling_strength=max((ruling.strength for ruling in rulings), default=0))
        )
    for number, item in enumerate(items[:-1]):
        item.key = message.key and record_key(message.key, number)
    items[-1].key, items[-1].replaces = message.key, message.replaces
    return items
