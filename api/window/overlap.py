"""How much of a history that a program keeps for itself is already in its thread.

Such a history has its secrets, may lack reasoning and calls, and after a failed run ends before the thread does.
"""

from collections.abc import Sequence

from ...clients.messages.reading import Message, read_messages
from ...storage.items import Selection
from ...storage.records import Item, NewItem
from ..calls.call import Call

_ITEMS_COMPARED = 2000

Said = tuple[str, str]  # "call" and its id, or a role and its words


async def count_stored(call: Call, history: Sequence[Message]) -> int:
    """Its messages up to the last reply that the thread has, and those after it that the thread has there too."""

    def said_in(items: Sequence[Item | NewItem]) -> list[Said]:
        return [
            ("call", item.call_id) if item.call_id else (item.role, "".join(clean(item.text)[0].split()))
            for item in items
            if item.call_id or (item.kind == "message" and item.role in ("user", "assistant"))
            if item.kind != "result"
        ]

    clean, read = call.store.packer.clean, read_messages(history)
    if not any(item.role == "assistant" for items in read for item in items):
        return 0
    selection = Selection(kinds=("message", "call"), rewound=False)
    stored = said_in(await call.store.items.select(call.lineage, selection, limit=_ITEMS_COMPARED, newest_first=True))
    stored.reverse()
    said = list(map(said_in, read))
    if (reply := _last_reply(said, set(stored))) is None:
        return 0
    later = iter(stored[len(stored) - stored[::-1].index(said[reply][-1]) :])
    for place in range(reply + 1, len(history)):
        is_result = any(item.kind == "result" for item in read[place])
        # The last request is new even if it repeats one, since the thread has gone on from that.
        if not is_result and (place == len(history) - 1 or not all(one in later for one in said[place])):
            return place
    return len(history)


def _last_reply(history: list[list[Said]], stored: set[Said]) -> int | None:
    """Short answers recur, so the thread must have what came just before it too."""
    for place in reversed(range(len(history))):
        reply, before = history[place][-1:], history[place - 1][-1:] if place else []
        if reply and reply[0][0] != "user" and stored.issuperset(reply if reply[0][0] == "call" else reply + before):
            return place
    return None
