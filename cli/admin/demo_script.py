"""The demo: a scripted agent drives the real server through a real MCP client."""

import json
import random
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from mcp import Client, StdioServerParameters, types

from ...api import RethreadError
from ...api.calls.access import Access
from ...api.calls.call import Call
from ...api.history.search import view_search
from ...api.service import open_service
from ...api.settings import Settings
from ...compaction.text import byte_length, show_call

_CONTEXT_WINDOW = 60_000
_QUERY = "snapshot for rollback"
_CHECKPOINT = "All 40 shards are copied and verified. Next: switch reads to the new cluster."


async def play() -> None:
    rollback_id = f"snap-{random.getrandbits(32):08x}"  # new each run, so it can only come from the store
    with tempfile.TemporaryDirectory() as folder:
        server = StdioServerParameters(
            command=sys.executable,
            args=["-m", "rethread.cli", "serve"],
            env={"RETHREAD_HOME": folder, "RETHREAD_THREAD": "demo"},
            cwd=folder,
        )
        async with Client(server) as client:
            recovered = await _work_and_recover(client, Path(folder), rollback_id)
    if rollback_id not in recovered:
        raise RethreadError(f"The demo did not recover {rollback_id}. Please report this.")
    click.secho(f"\nRecovered {rollback_id} word for word. No note held it, and no model ran.", fg="green", bold=True)


async def _work_and_recover(client: Client, folder: Path, rollback_id: str) -> str:
    async def call(tool: str, *, shown: bool = True, **arguments: Any) -> str:
        result = await client.call_tool(tool, arguments)
        text = "".join(block.text for block in result.content if isinstance(block, types.TextContent))
        if shown:
            click.secho(f"   > {show_call(tool, **arguments)}", fg="cyan")
            click.echo(textwrap.indent(text, "     "))
        return text

    _step("1. An agent moves a database. Forty long logs fill its window, and the user drops one task.")
    await call("append_history", shown=False, messages=list(_task(rollback_id)), context_window=_CONTEXT_WINDOW)
    await call("record_decision", kind="cancel_goal", target="billing export", source="forget the billing export")
    await call("context_status")

    _step("2. It saves a checkpoint and resets. This hint is all that its new window holds.")
    hint = await call("compact", note=_CHECKPOINT)
    click.secho(f"     ({byte_length(hint):,} bytes; the limit is 4,000)", dim=True)

    _step("3. Now it needs the rollback snapshot, which one line of one old log named.")
    await call("search_history", query=_QUERY, limit=1)
    async with open_service(folder, Settings(), database_url="") as service:  # a script cannot read that reply
        hits = (await view_search(Call(Access(service)), _QUERY, None, None, limit=1)).hits
    return await call("read_history", id=hits[0].id, offset=hits[0].offset, limit=240) if hits else ""


def _step(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _task(rollback_id: str) -> Iterator[dict[str, Any]]:
    rows = random.Random(0)
    yield {
        "role": "user",
        "content": "Move the orders database to the new cluster, then redo the billing export.",
    }
    yield {"role": "user", "content": "Never drop a table without asking me."}
    for shard in range(1, 41):
        log = [f"shard {shard} batch {batch}: copied {rows.randrange(10**5)} rows, checksum ok" for batch in range(100)]
        if shard == 7:
            log[61] = f"shard 7 lock wait; took snapshot {rollback_id} in case of rollback"
        command = {"name": "shell", "arguments": json.dumps({"command": f"./migrate.sh --shard {shard}"})}
        yield {"role": "assistant", "tool_calls": [{"id": f"call_{shard}", "function": command}]}
        yield {"role": "tool", "tool_call_id": f"call_{shard}", "content": "\n".join(log)}
        if shard == 25:
            yield {"role": "user", "content": "Actually, forget the billing export. Just finish the move."}
