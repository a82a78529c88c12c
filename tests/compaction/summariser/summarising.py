"""Items and a short way to summarise them."""

import re

import msgspec

from rethread.compaction.summariser.summary import summarise
from rethread.compaction.tokens import estimate_tokens
from rethread.storage.bodies import pack
from rethread.storage.records import Item


def item(id, text, role="user", kind="message", **changes):
    body = pack(msgspec.json.encode(text) if kind == "call" else text.encode())
    plain = dict.fromkeys(("tool", "call_id", "tokens", "key")) | {"thread_id": 1, "window": 1, "at": 0}
    flags = {"failed": False, "from_rethread": False, "rewound": False, "ruling_strength": 0}
    return Item(id=id, role=role, kind=kind, size=len(text), body=body, **plain | flags | changes)


def messages(number, words=100):
    return [item(id, f"Step {id}: " + "work " * words) for id in range(1, number + 1)]


def ids_in(*prompts):
    return [int(id) for prompt in prompts for id in re.findall(r'<item id="#(\d+)"', prompt)]


async def summary_of(items, settings, **changes):
    arguments = {"previous": None, "ledger": "", "max_tokens": 1000, "count": estimate_tokens} | changes
    return await summarise(items, settings=settings, **arguments)
