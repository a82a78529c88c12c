"""Start-up, memory and the time of each tool over stdio, beside a bare `mcp` server with one no-op tool.

python -m benchmarks.speed.calls TRANSCRIPTS
"""

import argparse
import asyncio
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import psutil
from mcp import Client, StdioServerParameters

from ..corpus import grow, transcripts

BARE_SERVER = """
from mcp.server import MCPServer
server = MCPServer("bare")
@server.tool(structured_output=False)
async def no_op() -> str:
    return "ok"
server.run()
"""
BARE = ["-c", BARE_SERVER]
RETHREAD = ["-m", "rethread.cli", "serve"]
CALLS = 200
RUN = 25
SPAWNS = 9

Row = tuple[str, str, float, float]  # what, target, ours, the bare server's


@asynccontextmanager
async def connected(arguments: list[str], home: Path) -> AsyncIterator[Client]:
    environment = {"HOME": str(home), "USERPROFILE": str(home), "RETHREAD_HOME": str(home / "store")}
    server = StdioServerParameters(command=sys.executable, args=arguments, env=environment, cwd=home)
    async with Client(server) as client:
        await client.list_tools()
        yield client


async def call(client: Client, tool: str, meta: dict[str, Any] | None = None, **arguments: Any) -> str:
    result = await client.call_tool(tool, arguments, meta=meta)
    assert not result.is_error, result.content[0].text
    return result.content[0].text


async def milliseconds(action: Awaitable[object]) -> float:
    started = time.perf_counter()
    await action
    return (time.perf_counter() - started) * 1000


async def beside(bare: Client, action: Callable[[int], Awaitable[object]], times: int = CALLS) -> tuple[float, float]:
    """Medians of the action and of the no-op call, in alternating runs: both meet the same load, and run warm."""
    ours, theirs = [], []
    for start in range(0, times, RUN):
        ours += [await milliseconds(action(number)) for number in range(start, min(times, start + RUN))]
        theirs += [await milliseconds(call(bare, "no_op")) for _ in range(RUN)]
    return statistics.median(ours), statistics.median(theirs)


async def start_up(home: Path) -> list[Row]:
    times: dict[str, list[float]] = {"bare": [], "ours": []}
    for _ in range(SPAWNS):
        for name, arguments in (("bare", BARE), ("ours", RETHREAD)):
            started = time.perf_counter()
            async with connected(arguments, home):
                times[name].append((time.perf_counter() - started) * 1000)
    return [("spawn to `tools/list`, ms", "1.25", statistics.median(times["ours"]), statistics.median(times["bare"]))]


def resident_megabytes(marker: str) -> float:
    [server] = [child for child in psutil.Process().children() if marker in child.cmdline()]
    return server.memory_info().rss / 1e6


def fsync_milliseconds(folder: Path) -> float:
    times = []
    with (folder / "fsync").open("wb", buffering=0) as file:
        for _ in range(CALLS):
            started = time.perf_counter()
            file.write(b"x" * 4096)
            os.fsync(file.fileno())
            times.append((time.perf_counter() - started) * 1000)
    return statistics.median(times)


async def tools(home: Path, chance: random.Random) -> list[Row]:
    paths = sorted((home / ".claude").rglob("*.jsonl"))
    names = [path.stem for path in chance.sample(paths, 12)]
    async with connected(BARE, home) as bare, connected(RETHREAD, home) as client:
        await call(client, "write_note", path="checkpoint.md", text="Started.", thread=names[0])
        await asyncio.sleep(2)
        rows = [("idle memory with the store open, MB", "1.4", resident_megabytes("serve"), resident_megabytes("-c"))]
        targets: list[tuple[str, int, str]] = []  # a thread, one of its items, and a few words of that item
        for name in names:
            for line in (await call(client, "list_history", role="assistant", limit=80, thread=name)).splitlines():
                if (found := re.match(r"#(\d+) .*window \d+: (.*)", line)) and (
                    words := re.findall(r"\w{3,}", found[2])
                ):
                    targets.append((name, int(found[1]), " ".join(chance.sample(words, min(3, len(words))))))
        targets = chance.sample(targets, CALLS)
        note = "Progress so far, and the next step.\n" * 30
        actions: dict[tuple[str, str], Callable[[str, int, str], Awaitable[str]]] = {
            ("`write_note`, less one fsync", "3"): lambda t, i, q: call(
                client, "write_note", path="n", text=note, thread=t
            ),
            ("`read_note`", "3"): lambda t, i, q: call(client, "read_note", path="n", thread=t),
            ("`read_history`", "3"): lambda t, i, q: call(client, "read_history", id=i, thread=t),
            ("`search_history`, one thread", "8"): lambda t, i, q: call(client, "search_history", query=q, thread=t),
            ("`search_history`, all", "8"): lambda t, i, q: call(
                client, "search_history", query=q, scope="all", thread=t
            ),
            ("`thread_hint`", "8"): lambda t, i, q: call(client, "thread_hint", thread=t),
            ("`list_history`", ""): lambda t, i, q: call(client, "list_history", thread=t),
            ("`context_status`", ""): lambda t, i, q: call(client, "context_status", thread=t),
        }
        for (label, target), action in actions.items():
            ours, theirs = await beside(bare, lambda n, action=action: action(*targets[n]))
            rows.append((f"{label}, ms", target, ours - ("fsync" in label) * fsync_milliseconds(home), theirs))
        return rows


async def catching_up(home: Path) -> list[Row]:
    """A call from Claude Code, whose transcript has just grown by that call's record."""
    rows = []
    async with connected(BARE, home) as bare, connected(RETHREAD, home) as client:
        for megabytes in (1, 200):
            path = home / ".claude" / "projects" / "live" / f"{uuid.uuid4()}.jsonl"
            path.parent.mkdir(parents=True, exist_ok=True)
            filler = json.dumps({"type": "progress", "sessionId": path.stem, "data": "x" * 10_000}) + "\n"
            path.write_text(filler * 100 * megabytes, encoding="utf-8")

            def next_call(_: int, path: Path = path) -> Awaitable[str]:
                block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": "read_note", "input": {}}
                record = {
                    "type": "assistant",
                    "uuid": block["id"],
                    "sessionId": path.stem,
                    "message": {"content": [block]},
                }
                with path.open("a", encoding="utf-8") as file:
                    file.write(json.dumps(record) + "\n")
                return call(client, "read_note", {"claudecode/toolUseId": block["id"]})

            rows.append(
                (f"`read_note` with catching up, {megabytes} MB file, ms", "flat", *await beside(bare, next_call))
            )
    return rows


async def compacting(home: Path, source: Path) -> list[Row]:
    """Each timed call closes the first window of a thread of its own, so it finds nothing cached."""
    texts = [line for path in transcripts(source) for line in re.findall(r"(?s).{2000}", path.read_text("utf-8"))]
    rows = []
    async with connected(BARE, home) as bare, connected(RETHREAD, home) as client:
        for tokens, strategy in ((t, s) for t in (100_000, 1_000_000) for s in ("reset", "summary")):
            chance, names = random.Random(tokens), [f"{strategy}-{tokens}-{number}" for number in range(5)]
            for name in names:
                messages = []
                for number, text in enumerate(chance.sample(texts, tokens // 500)):
                    use = {
                        "id": f"c{number}",
                        "function": {"name": "shell", "arguments": {"command": f"cat {number}.go"}},
                    }
                    messages += [{"role": "user", "content": text[:200]}] * (number % 20 == 0)
                    messages += [{"role": "assistant", "tool_calls": [use]}]
                    messages += [{"role": "tool", "tool_call_id": use["id"], "content": text}]
                await call(client, "append_history", messages=messages, thread=name, context_window=tokens)
            await call(client, "search_history", query="wait for the index", thread=names[0])
            await asyncio.sleep(2)

            def compact(number: int, names: list[str] = names, strategy: str = strategy) -> Awaitable[str]:
                return call(client, "compact", strategy=strategy, thread=names[number])

            ours, theirs = await beside(bare, compact, len(names))
            rows.append((f"`compact`, {strategy}, {tokens:,} tokens, ms", "50", ours, theirs))
    return rows


def print_table(title: str, rows: list[Row]) -> None:
    print(f"\n| {title} | Rethread | Bare server | Ratio | Target |\n|---|---:|---:|---:|---:|")
    for label, target, ours, theirs in rows:
        print(f"| {label} | {ours:,.1f} | {theirs:,.1f} | {ours / theirs:.2f} | {target} |", flush=True)


async def main(source: Path, multiples: list[int]) -> None:
    size = sum(path.stat().st_size for path in transcripts(source))
    for multiple in multiples:
        with tempfile.TemporaryDirectory() as folder:
            home = Path(folder)
            grow(source, home, multiple * size)
            environment = {"HOME": folder, "USERPROFILE": folder, "RETHREAD_HOME": str(home / "store")}
            subprocess.run(
                [sys.executable, "-m", "rethread.cli", "import"], env=environment, check=True, capture_output=True
            )
            rows = await start_up(home) + await tools(home, random.Random(multiple))
            print_table(f"{multiple * size / 1e6:,.0f} MB of transcripts", rows)
    with tempfile.TemporaryDirectory() as folder:
        print_table("Growing threads", await catching_up(Path(folder)) + await compacting(Path(folder), source))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transcripts", type=Path, help="a folder of real Claude Code transcripts")
    parser.add_argument("--multiples", type=int, nargs="*", default=[1, 10], help="the sizes to grow them to")
    options = parser.parse_args()
    asyncio.run(main(options.transcripts, options.multiples))
