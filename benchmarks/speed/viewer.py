"""Time opening and scrolling a short thread and long ones in the viewer, and how soon a new item shows.

python -m benchmarks.speed.viewer [--items N] [--rounds N] [--chromium PROGRAM]
"""

import argparse
import asyncio
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from mcp import Client, StdioServerParameters
from playwright.async_api import Page, async_playwright

from rethread.api.calls.access import Access
from rethread.api.calls.opening import open_call
from rethread.api.service import open_service
from rethread.storage.records import Compaction, Event, NewItem, Usage

WORDS = [f"{first}{second}" for first in ("cart", "till", "shard", "queue", "index") for second in range(2000)]
COMMAND = [sys.executable, "-m", "rethread.cli"]
PAGES = {
    "Open the last window": "timeline?",
    "Open the first window": "timeline?window=1&",
    "Open at the end": "timeline?follow=true&",
    "Open the hint": "hint?",
    "Open the failures": "failures?",
    "Search": "search?q=cart7&",
}
# The milliseconds until the page has drawn all that it asked for.
OPEN = """async (address) => {
    const frame = () => new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
    const start = performance.now();
    location.hash = address;
    await new Promise((changed) => addEventListener("hashchange", changed, { once: true }));
    do await frame(); while (document.querySelector("main[aria-busy]"));
    return performance.now() - start;
}"""
# The milliseconds between frames, scrolling up at 100 pixels a frame until the window's start or for 120 frames.
SCROLL = """async () => {
    const frames = [];
    let last = await new Promise(requestAnimationFrame);
    while (frames.length < 120 && scrollY > 0) {
        scrollBy(0, -100);
        const now = await new Promise(requestAnimationFrame);
        frames.push(now - last);
        last = now;
    }
    return frames;
}"""


def events(count: int, window: int) -> list[Event]:
    """Turns of ten items: a request, four calls with their results, and an answer."""
    chance, found = random.Random(0), []

    def words(most: int) -> str:
        return " ".join(chance.choices(WORDS, k=chance.randint(5, most)))

    for number in range(0, count, 10):
        found += [Compaction()] * bool(number and not number % window)
        found += [NewItem("user", "message", words(40))]
        for call_id in map(str, range(number, number + 4)):
            found += [NewItem("assistant", "call", "", {"command": f"grep {words(6)}"}, "shell", call_id)]
            found += [NewItem("tool", "result", words(120), None, "shell", call_id)]
        found += [NewItem("assistant", "message", words(80)), Usage(10_000 + 400 * (number % window))]
    return found


async def fill(folder: Path, threads: dict[str, tuple[int, int]]) -> None:
    async with open_service(folder) as service:
        for name, shape in threads.items():
            async with (await open_call(Access(service), name)).writing() as thread:
                await service.store.ingest.append(thread, service.store.packer.prepare(events(*shape)))
        await service.index.update()


async def open_page(page: Page, address: str) -> float:
    await page.evaluate(OPEN, "#/?limit=1")
    milliseconds = await page.evaluate(OPEN, f"#/{address}")
    if not await page.locator(".items, .hint, .hit, .remark:has-text('failed call')").count():
        raise SystemExit(f"{address} did not open: {await page.inner_text('main')}")
    return milliseconds


async def time_thread(page: Page, server: Client, name: str) -> dict[str, float]:
    times = {label: await open_page(page, f"{address}thread={name}") for label, address in PAGES.items()}
    await open_page(page, f"timeline?follow=true&thread={name}")
    await asyncio.sleep(random.random() / 2)  # so that it comes at any point between two of the page's looks
    text, start = f"new {random.random()}", time.perf_counter()
    await server.call_tool("append_history", {"thread": name, "messages": [{"role": "user", "content": text}]})
    await page.wait_for_function("(text) => document.querySelector('.items').textContent.includes(text)", arg=text)
    times["From a server's write to the page"] = 1000 * (time.perf_counter() - start)
    frames = await page.evaluate(SCROLL)
    times["A frame while scrolling, mean"], times["The slowest frame"] = statistics.mean(frames), max(frames)
    return times


async def measure(folder: Path, threads: dict[str, tuple[int, int]], rounds: int, chromium: str) -> None:
    await fill(folder / "store", threads)
    environment = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    environment |= {"HOME": str(folder), "USERPROFILE": str(folder), "RETHREAD_HOME": str(folder / "store")}
    serving = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "serve"], env=environment)
    viewer = await asyncio.create_subprocess_exec(
        *COMMAND, "ui", "--no-open", env=environment, stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.DEVNULL
    )
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    try:
        async with async_playwright() as playwright, Client(serving) as server:
            page = await (await playwright.chromium.launch(executable_path=chromium, env=environment)).new_page()
            await page.goto((await viewer.stdout.readline()).decode().strip())
            await page.wait_for_selector(".thread")
            for name in [*threads] * (rounds + 1):  # in turns, so that a busy moment slows all alike
                for label, milliseconds in (await time_thread(page, server, name)).items():
                    times[label][name].append(milliseconds)
    finally:
        viewer.terminate()
        await viewer.wait()
    print(f"Milliseconds in Chromium: the median of {rounds} rounds, and in brackets a round before them.\n")
    shapes = [f"{count:,} items, {window:,} a window" for count, window in threads.values()]
    print(f"| | {' | '.join(shapes)} |\n|---|{'---:|' * len(shapes)}")
    for label, by_thread in times.items():
        print(
            f"| {label} |", *(f"{statistics.median(rest):.0f} ({first:.0f}) |" for first, *rest in by_thread.values())
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--chromium", default=shutil.which("chromium"), required=not shutil.which("chromium"))
    options = parser.parse_args()
    threads = {
        "short": (100, 100),
        "compacted": (800, 400),
        "long": (options.items, 400),
        "unbroken": (options.items, options.items),
    }
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(measure(Path(scratch), threads, options.rounds, options.chromium))


if __name__ == "__main__":
    main()
