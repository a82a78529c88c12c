"""The time of a hint and of a recap over stdio as a thread grows, beside a bare `mcp` server's no-op call.

    python -m benchmarks.speed.recaps TRANSCRIPTS

The thread is real Claude Code conversations, one after another and over again. A turn is added before each timed call.
The first call is timed apart, since it reads the latest items and later calls remember them.
"""

import asyncio
import statistics
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import click

from rethread.clients import client_named
from rethread.storage.records import NewItem

from ..corpus import transcripts
from .calls import BARE, RETHREAD, Row, call, connected, milliseconds, print_table

SIZES = (1000, 10_000, 100_000)

_CALLS = 60
_BATCH = 1000
_TURN = 4  # items


def messages_in(folder: Path) -> Iterator[dict[str, Any]]:
    batches = (batch for path in transcripts(folder) for batch in client_named("claude-code").reader.read(path, None))
    for item in (event for batch in batches for event in batch.events if isinstance(event, NewItem)):
        if item.kind == "call":
            function = {"name": item.tool, "arguments": item.arguments}
            yield {"role": "assistant", "tool_calls": [{"id": item.call_id, "function": function}]}
        elif item.kind == "result":
            yield {"role": "tool", "tool_call_id": item.call_id, "content": item.text}
        elif item.kind == "message" and item.text:
            yield {"role": item.role, "content": item.text}


async def measure(home: Path, folder: Path) -> list[Row]:
    rows, messages, stored = [], cycle(messages_in(folder)), 0
    async with connected(BARE, home) as bare, connected(RETHREAD, home) as client:
        for size in SIZES:
            for _ in range(stored, stored := size, _BATCH):
                await call(client, "append_history", messages=list(islice(messages, _BATCH)), thread="t")
            while "not indexed yet" in await call(client, "search_history", query="wait for the index", thread="t"):
                await asyncio.sleep(1)
            times: dict[str, list[float]] = {"thread_hint": [], "read_history": [], "no_op": []}
            for _ in range(_CALLS):
                for tool in ("thread_hint", "read_history"):
                    await call(client, "append_history", messages=list(islice(messages, _TURN)), thread="t")
                    times[tool].append(await milliseconds(call(client, tool, thread="t")))
                times["no_op"] += [await milliseconds(call(bare, "no_op")) for _ in range(5)]
            hint, recap, floor = map(statistics.median, times.values())
            rows.append((f"hint, {size:,} items, ms", "10", hint, floor))
            rows.append((f"recap, {size:,} items, ms", "10", recap, floor))
            rows.append((f"the first hint, {size:,} items, ms", "", times["thread_hint"][0], floor))
    return rows


@click.command(help=__doc__)
@click.argument("folder", metavar="TRANSCRIPTS", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as home:
        print_table("A growing thread", asyncio.run(measure(Path(home), folder)))


if __name__ == "__main__":
    main()
