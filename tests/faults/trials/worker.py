"""A process that writes to the store in RETHREAD_HOME, and prints each step once it is acknowledged.

python -m tests.faults.trials.worker WORK THREAD FIRST STOP
"""

import asyncio
import sys
import time

from rethread.api import Rethread


def mark(kind, thread, number):
    return f"<{kind} {thread} {number}>"


async def use(thread, tool, **arguments):
    reply = await thread.call_tool(tool, arguments)
    assert not reply.startswith("Error:"), reply


async def feed(thread, number):
    messages = [{"role": role, "content": mark(role, thread.name, number)} for role in ("user", "assistant")]
    await thread.append(messages, key=str(number))


async def writes(rethread, thread, number):
    await use(thread, "write_note", path=f"{number}.md", text=mark("note", thread.name, number))
    yield "note"
    await use(
        rethread.thread("shared"), "write_note", path="log.md", text=mark("line", thread.name, number), append=True
    )
    yield "line"
    await feed(thread, number)
    yield "user"


async def compactions(rethread, thread, number):
    await feed(thread, number)
    yield "user"
    checkpoint = mark("checkpoint", thread.name, number)
    await thread.compact("summary" if number % 2 else "reset", note=checkpoint)
    yield "checkpoint"


async def index_commits(rethread, thread, number):
    await feed(thread, number)
    yield "user"
    await use(thread, "search_history", query="assistant")


WORK = {work.__name__: work for work in (writes, compactions, index_commits)}


async def main(work, name, first, stop):
    async with Rethread.open() as rethread:
        for number in range(int(first), int(stop)):
            started = time.monotonic()
            async for kind in WORK[work](rethread, rethread.thread(name), number):
                print(mark(kind, name, number), time.monotonic() - started, flush=True)
                started = time.monotonic()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
