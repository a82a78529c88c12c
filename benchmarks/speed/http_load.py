"""50 HTTP clients at once, against `rethread serve --http` and a bare `mcp` server with one no-op tool.

python -m benchmarks.speed.http_load [--seconds N]

Both servers are started here, on loopback, with their default settings. The timed clients write HTTP by hand, since
the SDK's own client costs more than a server does and would be all that was measured.
"""

import argparse
import asyncio
import itertools
import json
import random
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import httpx2
import psutil
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from msgspec import Struct

from rethread.storage.store import open_store

BARE_SERVER = """
import sys
from mcp.server import MCPServer
server = MCPServer("bare", log_level="WARNING")
@server.tool(structured_output=False)
async def no_op() -> str:
    return "ok"
server.run("streamable-http", port=int(sys.argv[-1]))
"""
CLIENTS = 50
OWNERS = 10
MESSAGES = 200
ROUNDS = 3
REVISION = "2026-07-28"
WORDS = [f"{start}{end}" for start in ("par", "lex", "tok", "ind", "buf") for end in ("ser", "ing", "ens", "ex", "fer")]


class User(Struct):
    token: str
    thread: str
    item: int = 0


class Served(Struct):
    port: int
    process: psutil.Process

    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])


class Tally(Struct):
    calls: int = 0
    errors: int = 0
    seconds: float = 0
    cpu_seconds: float = 0


Arguments = Callable[[User], dict[str, Any]]

READS: dict[str, Arguments] = {
    "read_note": lambda user: {"path": "checkpoint.md", "thread": user.thread},
    "read_history": lambda user: {"id": user.item, "thread": user.thread},
    "search_history": lambda user: {"query": "parser buffer", "thread": user.thread},
    "thread_hint": lambda user: {"thread": user.thread},
}


@asynccontextmanager
async def serving(arguments: list[str], home: Path, database_url: str = "", port: int = 0) -> AsyncIterator[Served]:
    with socket.create_server(("127.0.0.1", port)) as probe:
        port = probe.getsockname()[1]
    environment = {"HOME": str(home), "USERPROFILE": str(home), "RETHREAD_HOME": str(home / "store")}
    environment["RETHREAD_DATABASE_URL"] = database_url
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, *arguments, str(port)], env=environment, **quiet) as process:
        try:
            while not any(one.status == "LISTEN" for one in psutil.Process(process.pid).net_connections()):
                assert process.poll() is None, "the server did not start"
                await asyncio.sleep(0.1)
            yield Served(port, psutil.Process(process.pid))
        finally:
            process.terminate()


async def work(port: int, user: User, mode: str) -> Tally:
    """A real client's writes and reads, each checked."""
    tally, choose = Tally(), random.Random(user.thread).choices
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {user.token}"}, timeout=120, trust_env=False) as http,
        Client(streamable_http_client(f"http://127.0.0.1:{port}/mcp", http_client=http), mode=mode) as client,
    ):

        async def call(tool: str, expected: str, **arguments: Any) -> str:
            result = await client.call_tool(tool, {**arguments, "thread": user.thread})
            tally.calls += 1
            tally.errors += bool(result.is_error) or expected not in result.content[0].text
            return result.content[0].text

        for turn in range(5):
            mark = f"{user.thread}turn{turn}"
            texts = [mark, *(" ".join(choose(WORDS, k=40)) for _ in range(MESSAGES // 5 - 1))]
            messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]
            user.item = int(re.findall(r"#(\d+)", await call("append_history", "Stored", messages=messages))[-1])
            await call("write_note", "Saved", path="checkpoint.md", text=f"{mark}\n{texts[1]}")
            await call("read_note", mark, path="checkpoint.md")
            await call("read_history", texts[-1], id=user.item)
            await call("search_history", " user, ", query=mark)
            await call("thread_hint", mark)
    return tally


def request(port: int, user: User, tool: str, arguments: dict[str, Any]) -> bytes:
    meta = {"io.modelcontextprotocol/protocolVersion": REVISION, "io.modelcontextprotocol/clientCapabilities": {}}
    params = {"name": tool, "arguments": arguments, "_meta": meta}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    return (
        f"POST /mcp HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAuthorization: Bearer {user.token}\r\n"
        "Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\n"
        f"MCP-Protocol-Version: {REVISION}\r\nMcp-Method: tools/call\r\nMcp-Name: {tool}\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}"
    ).encode()


def between_writes(port: int, user: User, tool: str) -> list[bytes]:
    """Every fifth call is a write, and no two queries in a round are the same."""
    chance, requests = random.Random(user.thread), []
    for _ in range(10):
        message = {"role": "user", "content": " ".join(chance.choices(WORDS, k=40))}
        requests.append(request(port, user, "append_history", {"messages": [message], "thread": user.thread}))
        for _ in range(4):
            query = {"query": " ".join(chance.sample(WORDS, 3))} if tool == "search_history" else {}
            requests.append(request(port, user, tool, READS[tool](user) | query))
    return requests


async def load(server: Served, requests: Sequence[bytes | list[bytes]], seconds: float, tally: Tally) -> None:
    """One connection for each request or round of them, which it repeats as fast as it is answered."""

    async def repeat(sent: bytes | list[bytes]) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        in_turn = itertools.cycle([sent] if isinstance(sent, bytes) else sent)
        while time.monotonic() < started + seconds:
            writer.write(next(in_turn))
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
            tally.calls += 1
            tally.errors += not head.startswith(b"HTTP/1.1 200") or b'"isError":false' not in body
        writer.close()

    started, cpu_seconds = time.monotonic(), server.cpu_seconds()
    await asyncio.wait_for(asyncio.gather(*map(repeat, requests)), seconds + 60)
    tally.seconds += time.monotonic() - started
    tally.cpu_seconds += server.cpu_seconds() - cpu_seconds


async def main(seconds: float, home: Path) -> int:
    async with open_store(home / "store") as store:
        users = [User((await store.tokens.create(f"owner{n % OWNERS}", ""))[1], f"thread{n}x") for n in range(CLIENTS)]
    async with (
        serving(["-m", "rethread.cli", "serve", "--http", "--port"], home) as ours,
        serving(["-c", BARE_SERVER], home) as bare,
    ):
        modes = itertools.cycle(("auto", "legacy"))
        mixed = await asyncio.gather(*(work(ours.port, user, next(modes)) for user in users))
        loads: dict[str, tuple[Served, Sequence[bytes | list[bytes]]]] = {}
        loads["bare server, no-op"] = bare, [request(bare.port, user, "no_op", {}) for user in users]
        for tool, arguments in READS.items():
            loads[f"`{tool}`"] = ours, [request(ours.port, user, tool, arguments(user)) for user in users]
        for tool in ("search_history", "thread_hint"):
            loads[f"`{tool}`, varied, between writes"] = ours, [between_writes(ours.port, user, tool) for user in users]
        tallies = {name: Tally() for name in loads}
        for _ in range(ROUNDS):  # in turns, so that all meet the same noise
            for name, (server, requests) in loads.items():
                await load(server, requests, seconds, tallies[name])
    errors = sum(tally.errors for tally in mixed)
    print(f"{CLIENTS} SDK clients of {OWNERS} owners, writing and reading at once on both protocol eras: ", end="")
    print(f"{sum(tally.calls for tally in mixed):,} calls, {errors} errors.\n")
    print(f"| {CLIENTS} clients | Calls a second | Share of bare | Server CPU a call, ms | Errors |")
    print("|---|---|---|---|---|")
    rates = [tally.calls / tally.seconds for tally in tallies.values()]
    for (name, tally), rate in zip(tallies.items(), rates, strict=True):
        cpu = 1000 * tally.cpu_seconds / tally.calls
        print(f"| {name} | {rate:,.0f} | {rate / rates[0]:.2f} | {cpu:.2f} | {tally.errors} |")
    return errors + sum(tally.errors for tally in tallies.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=3, help="of each round of each load")
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(bool(asyncio.run(main(parser.parse_args().seconds, Path(scratch)))))
