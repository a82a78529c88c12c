"""Input at and past the stated limits. Run as a module, it tries the named cases under a cap on memory and CPU time.

python -m tests.faults.trials.limits FOLDER past|below CASE...
"""

import asyncio
import json
import random
import sys
import time
from pathlib import Path

from rethread.api.service import open_service
from rethread.api.tools.append_history import MOST_MESSAGES
from rethread.storage.notes import MAX_NOTE_BYTES
from rethread.storage.packing import MAX_ITEM_BYTES
from rethread.storage.search.index import MAX_QUERY_CHARACTERS
from tests.agents import tool_use
from tests.faults.trials.fuzzing import answer

MEMORY_CAP = 1_500_000_000
CPU_SECONDS_CAP = 300
HUGE = 50_000_000


def repeated(unit, size):
    return unit * (size // len(unit.encode()))


def shuffled(words, size):
    return "".join(random.Random(0).choices(words, k=size // min(map(len, words))))[:size]


def said(text, role="user"):
    return "append_history", {"messages": [{"role": role, "content": text}]}


def called(arguments):
    block = {"type": "tool_use", "id": "c", "name": "run", "input": arguments}
    return "append_history", {"messages": [{"role": "assistant", "content": [block]}]}


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


# Each case's call, and what its refusal must say.
PAST = {
    "note": lambda: ("write_note", {"path": "a", "text": repeated("token ", HUGE)}, "1,000,000"),
    "note, by its bytes": lambda: ("write_note", {"path": "a", "text": "é" * MAX_NOTE_BYTES}, "1,000,000"),
    "note path": lambda: ("write_note", {"path": repeated("a/", HUGE) + "a", "text": ""}, "200 bytes"),
    "thread name": lambda: ("thread_hint", {"continue_from": repeated("a", HUGE)}, "200 bytes"),
    "checkpoint": lambda: ("compact", {"note": repeated("a", HUGE)}, "1,000,000"),
    "summary": lambda: ("compact", {"summary": repeated("a", HUGE)}, "1,000,000"),
    "item": lambda: (*said(repeated("scrap that ", HUGE)), "32,000,000"),
    "item, by its bytes": lambda: (*said(repeated("不要了，", HUGE)), "32,000,000"),
    "call arguments": lambda: (*called({"content": repeated("pwd=a1 ", HUGE)}), "32,000,000"),
    "messages": lambda: ("append_history", {"messages": said("a")[1]["messages"] * (MOST_MESSAGES + 1)}, "100,000"),
    "query": lambda: ("search_history", {"query": repeated("a ", HUGE)}, "2,000"),
    "cursor": lambda: ("search_history", {"query": "a", "cursor": repeated("a", HUGE)}, "cursor"),
    "date": lambda: ("search_history", {"query": "a", "since": repeated("1 ", HUGE)}, "since"),
    "decision": lambda: ("record_decision", {"kind": "add_goal", "target": repeated("a ", HUGE)}, "120"),
    "nested arguments": lambda: (*called({"a": nested(100_000)}), "Nothing was saved"),
    "nested content": lambda: (*said([{"type": "tool_result", "content": nested(100_000)}]), "Nothing was saved"),
    "nested JSON text": lambda: ("append_history", {"messages": "[" * 100_000}, "messages"),
    "integer in arguments": lambda: (*called({"a": 10**100_000}), "Nothing was saved"),
    "integer as an id": lambda: ("read_history", {"id": "9" * 100_000}, "`id`"),
}

_TRIGGERS = [
    word + sign for word in ("token", "cookie", "password", "secret", "key", "auth") for sign in (" ", "=", ": ")
]

_WORDS = [f"w{number}x " for number in range(999)]

# Each case's limit, and its call at a given size.
BELOW = {
    "note of one word": (MAX_NOTE_BYTES, lambda size: ("write_note", {"path": "a", "text": "a" * size})),
    "note of blank lines": (MAX_NOTE_BYTES, lambda size: ("write_note", {"path": "a", "text": "\n" * size})),
    "output of `token `": (MAX_ITEM_BYTES, lambda size: said(repeated("token ", size), "tool")),
    "output of `cookie=`": (MAX_ITEM_BYTES, lambda size: said(repeated("cookie=", size), "tool")),
    "output of shuffled triggers": (MAX_ITEM_BYTES, lambda size: said(shuffled(_TRIGGERS, size), "tool")),
    "request of one word": (MAX_ITEM_BYTES, lambda size: said("a" * size)),
    "request of spaces": (MAX_ITEM_BYTES, lambda size: said(" " * size)),
    "request of reversals": (MAX_ITEM_BYTES, lambda size: said(repeated("no, don't, scrap that. ", size))),
    "shell command": (
        MAX_ITEM_BYTES - 100,
        lambda size: (
            "append_history",
            {"messages": tool_use("c", "Bash", {"command": repeated("cat a/b.py; ", size)}, "")},
        ),
    ),
    "messages": (MOST_MESSAGES, lambda size: ("append_history", {"messages": said("a")[1]["messages"] * size})),
    "query": (
        MAX_QUERY_CHARACTERS,
        lambda size: ("search_history", {"query": shuffled(_WORDS, size)}),
    ),
}


async def timed(folder, tool, arguments):
    """The reply, the CPU seconds of the call and of a hint after it, and the event loop's longest stall."""
    stall = 0

    async def watch():
        nonlocal stall
        while True:
            before = time.thread_time()
            await asyncio.sleep(0.01)
            stall = max(stall, time.thread_time() - before)

    async with open_service(folder) as service:
        await answer(service, "write_note", thread="t", path="first", text=shuffled(_WORDS, 50_000))
        watcher, started = asyncio.create_task(watch()), time.process_time()
        await asyncio.sleep(0)
        reply = await answer(service, tool, thread="t", **arguments)
        await answer(service, "thread_hint", thread="t")
        seconds = time.process_time() - started
        await asyncio.sleep(0.02)
        watcher.cancel()
    return reply, seconds, stall


async def try_case(folder, side, name):
    if side == "past":
        tool, arguments, limit = PAST[name]()
        reply, seconds, _ = await timed(folder, tool, arguments)
        assert reply.startswith("Error:") and limit in reply and len(reply) < 600, (name, reply[:700])
        return [seconds]
    limit, call = BELOW[name]
    quarter, whole = [await timed(folder / str(size), *call(size)) for size in (limit // 4, limit)]
    assert not whole[0].startswith("Error:"), whole[0]
    return [quarter[1], whole[1], whole[2]]


def cap_resources():
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS_CAP, CPU_SECONDS_CAP))


def main(folder, side, *names):
    cap_resources()
    for number, name in enumerate(names):
        print(json.dumps([name, *asyncio.run(try_case(Path(folder, str(number)), side, name))]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
