"""Time each command against `python -c pass`.

    python -m benchmarks.speed.commands [--python PYTHON]

An editable install slows `python -c pass` itself, which flatters the ratios. For the figures that users get,
give `--python` an environment that has Rethread installed from a wheel.
"""

import argparse
import asyncio
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

from rethread.api.calls.access import Access
from rethread.api.calls.opening import open_call
from rethread.api.service import open_service
from rethread.api.tools.write_note import write_note
from rethread.storage.records import Compaction, Event, NewItem, Usage

ROUNDS = 11
WORDS = [f"{first}{second}" for first in ("cart", "till", "shard", "queue", "index") for second in range(2000)]
# Each thread's items, the items in one window, and whether its client reports token totals.
THREADS = {"small": (200, 100, True), "large": (100_000, 400, True), "unbroken": (100_000, 100_000, False)}
COMMANDS = {
    "--help": 8,
    "threads": None,
    "search cart7 shard12": 30,
    "search --exact ard123": 30,
    "show 50000 --around 2": None,
    "show large": None,
    "hint large": None,
    "notes": None,
    "notes read plan.md": None,
    "notes history plan.md": None,
}


def events(count: int, window: int, reports: bool) -> list[Event]:
    chance, found = random.Random(count + window), []
    for number in range(count):
        if number and not number % window:
            found += [Compaction()]
        role, kind = (("user", "message"), ("assistant", "message"), *[("tool", "result")] * 6)[number % 8]
        found += [NewItem(role, kind, " ".join(chance.choices(WORDS, k=chance.randint(5, 120))))]
        if reports and role == "assistant":
            found += [Usage(10_000 + 400 * (number % window), 200_000)]
    return found


async def fill(folder: Path) -> None:
    async with open_service(folder) as service:
        for name, shape in THREADS.items():
            call = await open_call(Access(service), name)
            async with call.writing() as thread:
                await service.store.ingest.append(thread, service.store.packer.prepare(events(*shape)))
            for version in range(5):
                await write_note(call, "plan.md", "\n".join(WORDS[version : version + 50]))
        await service.index.update()


def medians(timers: dict[str, Callable[[], float]]) -> dict[str, float]:
    """In turns, so that a busy moment slows all alike. The first round only warms caches."""
    rounds = [{name: timer() for name, timer in timers.items()} for _ in range(ROUNDS + 1)][1:]
    return {name: statistics.median(times[name] for times in rounds) for name in timers}


def time_commands(python: str, environment: dict[str, str]) -> None:
    def run(*arguments: str) -> float:
        start = time.perf_counter()
        subprocess.run([python, *arguments], env=environment, capture_output=True, check=True)
        return 1000 * (time.perf_counter() - start)

    timers = {command: partial(run, "-m", "rethread.cli", *command.split()) for command in COMMANDS}
    times = medians({"pass": partial(run, "-c", "pass"), **timers})
    print(f"Median of {ROUNDS} runs, in a store of {sum(shape[0] for shape in THREADS.values()):,} items.\n")
    print("| Command | ms | Times `python -c pass` | Target |\n|---|---:|---:|---:|")
    print(f"| `python -c pass` | {times['pass']:.0f} | 1.0 | |")
    for command, target in COMMANDS.items():
        print(
            f"| `rethread {command}` | {times[command]:.0f} | {times[command] / times['pass']:.1f} | {target or ''} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--python", type=os.path.abspath, default=sys.executable)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        asyncio.run(fill(Path(scratch, "store")))
        environment = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        environment |= {"HOME": scratch, "USERPROFILE": scratch, "RETHREAD_HOME": str(Path(scratch, "store"))}
        time_commands(options.python, environment)


if __name__ == "__main__":
    main()
