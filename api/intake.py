"""What is noted about every item on its way into the store, whichever way it comes."""

import time
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ..compaction.cues import strongest_cues
from ..compaction.gist import write_gist
from ..compaction.hint import HINT_MARK
from ..compaction.working_state import is_to_do_call
from ..storage.packing import Packer, Prepared
from ..storage.records import Cue, Event, NewItem, record_key
from .own_text import SUMMARY_MARK, is_own_call, is_own_reply, kind_if_relayed, own_passages

_OLD_SECONDS = 7 * 86400


def take_in(packer: Packer, events: Sequence[Event], *, cut_oversized: bool = False) -> list[Prepared]:
    """The events, marked and ready to be stored."""
    return packer.prepare(list(marked(events)), cut_oversized=cut_oversized, gist_of=_gist_unless_old)


def marked(events: Sequence[Event]) -> Iterator[Event]:
    copies = set(_kept_originals(events))
    for place, event in enumerate(events):
        if not isinstance(event, NewItem):
            yield event
        elif place in copies:
            yield replace(event, role="system", kind="context", echo=True)
        elif (event.role, event.kind) in (("user", "message"), ("system", "task")):
            yield from _split_message(event)
        else:
            (_mark_call if event.kind == "call" else _mark_text)(event)
            yield event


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


def _gist_unless_old(item: NewItem) -> str | None:
    """Few of the old threads in an import are ever resumed, so theirs wait until a hint asks."""
    is_old = item.at is not None and item.at < time.time() - _OLD_SECONDS
    return None if is_old and not item.cues else write_gist(item)


def _mark_call(call: NewItem) -> None:
    call.echo = is_own_call(call)
    if is_to_do_call(call.tool, call.arguments):
        call.cues = Cue.TO_DO_LIST


def _mark_text(item: NewItem) -> None:
    if is_own_reply(item):
        item.echo = True
    elif item.role != "assistant" and item.kind != "result" and (kind := kind_if_relayed(item)):
        item.role, item.kind, item.echo = "system", kind, True


def _split_message(message: NewItem) -> list[NewItem]:
    """Our texts in a message, each as an item of its own, and then what its author wrote around them."""
    text, items, around, position = message.text, [], [], 0
    for start, end, kind in own_passages(text):
        items.append(NewItem("system", kind, text[start:end], at=message.at, echo=True))
        around.append(text[position:start].strip())
        position = end
    words = "\n\n".join(filter(None, [*around, text[position:].strip()])) if items else text
    if words or not items:
        items.append(replace(message, text=words, cues=strongest_cues(words) if message.role == "user" else 0))
    for number, item in enumerate(items[:-1]):
        item.key = message.key and record_key(message.key, number)
    items[-1].key, items[-1].replaces = message.key, message.replaces
    return items
