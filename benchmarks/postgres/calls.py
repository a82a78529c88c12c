"""The time of each call over HTTP on SQLite and on PostgreSQL, and how often it goes to PostgreSQL and back.

source .ci/postgres; python -m benchmarks.postgres.calls [--rounds N]

One client asks two servers in turn, so that both meet the same noise. Both databases flush each commit to the disk.
"""

import argparse
import asyncio
import random
import re
import tempfile
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median
from unittest.mock import patch

from rethread.api.calls.request import Request
from rethread.api.service import open_service
from rethread.api.tools.running import run_tool
from rethread.storage.database.postgres.sessions import Session
from rethread.storage.store import open_store
from tests.postgres import running_postgres

from ..speed.http_load import READS, WORDS, Arguments, User, request, serving, work

CALLS: dict[str, Arguments] = {
    **READS,
    "list_history": lambda user: {"thread": user.thread},
    "context_status": lambda user: {"thread": user.thread},
    "write_note": lambda user: {"path": "other.md", "text": "The parser is done.", "thread": user.thread},
    "append_history": lambda user: {
        "messages": [
            {"role": role, "content": " ".join(random.choices(WORDS, k=40))} for role in ("user", "assistant")
        ],
        "thread": user.thread,
    },
}


async def timed(connection: tuple[asyncio.StreamReader, asyncio.StreamWriter], sent: bytes) -> float:
    (reader, writer), started = connection, time.perf_counter()
    writer.write(sent)
    head = await reader.readuntil(b"\r\n\r\n")
    body = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
    assert b'"isError":false' in body, body
    return 1000 * (time.perf_counter() - started)


async def round_trips(folder: Path, url: str, user: User) -> dict[str, int]:
    """With the one that checks the token."""
    counts, asker = {}, Request(owner="ada", remote=True, may_have_team=False)
    async with open_service(folder, database_url=url) as service:
        for tool, arguments in CALLS.items():
            await run_tool(service, asker, tool, arguments(user))
            with patch.object(Session, "cursor", autospec=True, side_effect=Session.cursor) as cursor:
                await run_tool(service, asker, tool, arguments(user))
            counts[tool] = cursor.call_count + 1
    return counts


async def main(rounds: int, scratch: Path, url: str) -> None:
    servers, times = {}, defaultdict(list)
    async with AsyncExitStack() as stack:
        for name, its_url in (("SQLite", ""), ("PostgreSQL", url)):
            async with open_store(scratch / name / "store", its_url) as store:
                user = User((await store.tokens.create("ada", ""))[1], "thread")
            command = ["-m", "rethread.cli", "serve", "--http", "--port"]
            port = (await stack.enter_async_context(serving(command, scratch / name, its_url))).port
            await work(port, user, "auto")
            servers[name] = port, user, await asyncio.open_connection("127.0.0.1", port)
            stack.callback(servers[name][2][1].close)
        for tool, arguments in CALLS.items():
            for _ in range(rounds):
                for name, (port, user, connection) in servers.items():
                    times[tool, name].append(await timed(connection, request(port, user, tool, arguments(user))))
    trips = await round_trips(scratch / "counting", url, servers["PostgreSQL"][1])
    print("| Call | SQLite, ms | PostgreSQL, ms | Ratio | Round trips |\n|---|---|---|---|---|")
    for tool in CALLS:
        own, shared = (median(times[tool, name]) for name in servers)
        print(f"| `{tool}` | {own:.1f} | {shared:.1f} | {shared / own:.2f} | {trips[tool]} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=100)
    with tempfile.TemporaryDirectory() as folder, running_postgres(settings="") as postgres:
        asyncio.run(main(parser.parse_args().rounds, Path(folder), postgres.new_store()))
