"""Importing and searching, beside magpie-search and ripgrep on the same files."""

import asyncio
import base64
import json
import os
import random
import shutil
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean, median, quantiles

from msgspec import Struct

from rethread.api.service import open_service
from rethread.api.settings import Settings
from rethread.storage.records import LOCAL_OWNER, NewItem

from ..corpus import cut_up, grow
from .needles import stored_items
from .programs import Program, magpie, rethread, size_of

_LITERALS = 100
_LONG_LINE_BYTES = 20_000_000
_THREAD_ITEMS = 1_000
_SESSION_BYTES = 400_000
_IMPORT_ROUNDS = 5
# Rare, but made of what is everywhere.
_AWKWARD_LITERALS = ("on\\{", "=>{", "@@@", "  ;", "→→", "THe", "zq", "a=b", "x.z", "se_s", "1 2 1", "e e e", "in  in")


class Times(Struct):
    """In milliseconds."""

    median: float
    p95: float

    def __str__(self) -> str:
        return f"{self.median:,.1f} / {self.p95:,.1f}"


class Figures(Struct):
    import_seconds: float
    store_bytes: int
    ranked: Times
    found: float


class Comparison(Struct):
    size: int
    ours: Figures
    peer: Figures
    exact: Times
    ripgrep: Times
    slowest_exact: float


def compare(source: Path, home: Path, size: int, peer_venv: Path, needles: list[dict[str, str]]) -> Comparison:
    grow(source, home, size)
    ours, peer = rethread(home), magpie(home, peer_venv)
    seconds = [ours.import_all(), peer.import_all()]
    with ours.serving() as our_server, peer.serving() as peer_server:
        # In turns, so that both meet the same load; the first round warms both up.
        rounds = [
            (
                our_server.timed("search_history", query=needle["query"], scope="all"),
                peer_server.timed("search", query=needle["query"]),
            )
            for needle in [{"query": "warm up"}, *needles]
        ][1:]
        literals = [
            (our_server.timed("search_history", query=text, exact=True, scope="all")[0], _ripgrep(text, home))
            for text in _literals(ours)
        ]
        awkward = [
            our_server.timed("search_history", query=text, exact=True, scope="all")[0] for text in _AWKWARD_LITERALS
        ]
    figures = [
        Figures(
            took,
            size_of(program.store),
            _times([milliseconds for milliseconds, _ in calls]),
            mean(_shows(reply, needle["expect"]) for needle, (_, reply) in zip(needles, calls, strict=True)),
        )
        for program, took, calls in zip((ours, peer), seconds, zip(*rounds, strict=True), strict=True)
    ]
    exact, ripgrep = zip(*literals, strict=True)
    slowest = max(*exact, *awkward)
    return Comparison(size_of(home / ".claude"), figures[0], figures[1], _times(exact), _times(ripgrep), slowest)


def many_files(source: Path, home: Path, size: int, earlier_venv: Path | None) -> Iterator[tuple[str, str]]:
    """Importing sessions of a usual size, in turns with an earlier release."""
    grow(source, home, size)
    cut_up(home, _SESSION_BYTES)
    pythons = {"This version": sys.executable}
    if earlier_venv:
        pythons["The earlier release"] = str(earlier_venv / "bin" / "python")
    rounds = [[_fresh_import(rethread(home, python=one)) for one in pythons.values()] for _ in range(_IMPORT_ROUNDS)]
    for name, runs in zip(pythons, zip(*rounds, strict=True), strict=True):
        seconds, processor_seconds = map(median, zip(*runs, strict=True))
        yield name, f"{seconds:.2f} s, on {processor_seconds / seconds:.2f} cores"


def _fresh_import(program: Program) -> tuple[float, float]:
    """Its seconds by the clock, and of processor time."""
    shutil.rmtree(program.store, ignore_errors=True)
    before, seconds, after = os.times(), program.import_all(), os.times()
    return seconds, after.children_user + after.children_system - before.children_user - before.children_system


def peak_memory(source: Path, home: Path) -> str:
    """A gigabyte, a fifth of it in lines of 20 MB: images and tool output in turn."""
    grow(source, home, 10**9 - 10 * _LONG_LINE_BYTES)
    files = sorted((home / ".claude").rglob("*.jsonl"))
    chance = random.Random(0)
    for number, path in enumerate(files[:: len(files) // 10][:10]):
        if number % 2:
            data = base64.b64encode(chance.randbytes(_LONG_LINE_BYTES * 3 // 4)).decode()
            content = [{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}]
        else:
            lines = (
                f"step {n} → {chance.randbytes(8).hex()} took {n % 997} ms\n" for n in range(_LONG_LINE_BYTES // 44)
            )
            content = "".join(lines)
        block = {"type": "tool_result", "tool_use_id": f"toolu_long{number}", "content": content}
        record = {"type": "user", "uuid": str(uuid.UUID(int=number)), "message": {"role": "user", "content": [block]}}
        with path.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps(record, ensure_ascii=False) + "\n")
    return f"{rethread(home).peak_import_bytes() / 1e6:,.0f} MB"


def one_thread_of_many(source: Path, scratch: Path) -> str:
    """The same thread and the same queries, alone in a store and among a million items."""
    grow(source, scratch / "lines", 0)
    rethread(scratch / "lines").import_all()
    items = stored_items(rethread(scratch / "lines").store)
    lines = sorted({line for item in items for line in item.text.splitlines() if 30 < len(line.strip()) < 200})
    chance = random.Random(0)
    own = chance.sample(lines, _THREAD_ITEMS)
    alone, crowded = rethread(scratch / "alone"), rethread(scratch / "crowded")
    asyncio.run(_fill(alone.store, own, lines, 1))
    asyncio.run(_fill(crowded.store, own, lines, 10**6 // _THREAD_ITEMS))
    queries = [" ".join(line.split()[:4]) for line in own[:200]]
    with alone.serving() as first, crowded.serving() as second:
        times = [
            [server.timed("search_history", query=query, thread="own")[0] for server in (first, second)]
            for query in queries
        ]
    few, many = map(_times, zip(*times[1:], strict=True))
    return f"{many} ms; {few} ms in a store of its own"


async def _fill(folder: Path, own: list[str], lines: list[str], threads: int) -> None:
    chance = random.Random(1)
    async with open_service(folder, Settings()) as service, service.index.feeding() as index_more:
        store = service.store
        for number in range(threads):
            name, texts = ("own", own) if number == threads // 2 else (str(number), chance.sample(lines, len(own)))
            events = store.packer.prepare(NewItem("assistant", "message", f"{text} {name}") for text in texts)
            async with store.transaction():
                thread = await store.threads.ensure(LOCAL_OWNER, name, mode="fed", client="", project="")
                await store.ingest.append(thread, events)
            await index_more()


def _literals(program: Program) -> list[str]:
    """Random stretches of stored lines, which mostly begin and end within a word."""
    chance, literals = random.Random(0), []
    texts = [item.text for item in stored_items(program.store, sample=5 * _LITERALS) if item.size > 40]
    while len(literals) < _LITERALS:
        text = chance.choice(texts)
        start = chance.randrange(len(text))
        literal = text[start : start + chance.randint(4, 30)].partition("\n")[0]
        if any(map(str.isalnum, literal)) and "\0" not in literal:
            literals.append(literal)
    return literals


def _ripgrep(literal: str, home: Path) -> float:
    command = ["rg", "--no-config", "--no-ignore", "--count", "--fixed-strings", "--", literal, home / ".claude"]
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode > 1:
        raise RuntimeError(done.stderr)
    return (time.perf_counter() - started) * 1000


def _shows(reply: str, expected: str) -> bool:
    """The peer replies in JSON, and marks the words that matched."""
    spellings = (expected, json.dumps(expected)[1:-1], json.dumps(expected, ensure_ascii=False)[1:-1])
    return any(
        spelling in text for spelling in spellings for text in (reply, reply.replace("<<", "").replace(">>", ""))
    )


def _times(milliseconds: Sequence[float]) -> Times:
    return Times(median(milliseconds), quantiles(milliseconds, n=20)[-1])
