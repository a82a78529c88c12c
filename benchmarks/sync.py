"""Sync, through a real `rethread serve --http` on loopback.

    python -m benchmarks.sync TRANSCRIPTS [--size-mb 1000] [--kills 200] [--only first|latency|faults]

TRANSCRIPTS is a folder of real Claude Code transcripts, which are grown to the size.
"""

import argparse
import asyncio
import os
import random
import re
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.corpus import grow
from benchmarks.faults import row, table
from tests.agents import connect
from tests.api.sync.trial import Trial
from tests.launcher import COMMAND
from tests.transcripts import ClaudeSession

ROUNDS = 20
KILLS_A_SEED = 50


def environment(home: Path, token: str = "") -> dict[str, str]:
    home.mkdir(exist_ok=True)
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "RETHREAD_HOME": str(home / "store"),
        "RETHREAD_TOKEN": token,
    }


class Server:
    def __init__(self, process: subprocess.Popen[str], token: str) -> None:
        assert process.stderr
        self.process, self.token, self.requests = psutil.Process(process.pid), token, 0
        self.url = next(found[1] for line in process.stderr if (found := re.search(r"Serving (\S+)", line)))
        threading.Thread(target=self._count, args=(process.stderr,), daemon=True).start()

    def _count(self, log: Iterator[str]) -> None:
        with suppress(ValueError):  # it was closed
            for line in log:
                self.requests += "POST" in line


@contextmanager
def serving(home: Path) -> Iterator[Server]:
    env = environment(home)
    token = subprocess.check_output([*COMMAND, "token", "create"], env=env, text=True).split()[0]
    command = [*COMMAND, "serve", "--http", "--port", "0"]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process, token)
        finally:
            process.terminate()


def measured(server: Server, home: Path, *arguments: str, kill_after: float = float("inf")) -> list[object]:
    """Seconds, processor seconds here and on the server, peak megabytes of each, and requests."""
    before, requests, start = sum(server.process.cpu_times()[:2]), server.requests, time.monotonic()
    used, peaks = sum(os.times()[2:4]), [0, 0]
    with psutil.Popen([*COMMAND, *arguments], env=environment(home, server.token), stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            if time.monotonic() - start > kill_after:
                run.kill()
            with suppress(psutil.Error):
                peaks = [
                    max(peak, one.memory_info().rss) for peak, one in zip(peaks, (run, server.process), strict=True)
                ]
            time.sleep(0.02)
    seconds, on_server = time.monotonic() - start, sum(server.process.cpu_times()[:2]) - before
    assert run.returncode == 0 or seconds > kill_after
    time.sleep(0.1)  # for the server's log
    return [
        seconds,
        sum(os.times()[2:4]) - used,
        on_server,
        *(peak // 10**6 for peak in peaks),
        server.requests - requests,
    ]


def first_sync(options: argparse.Namespace, scratch: Path) -> None:
    desk = scratch / "desk"
    grow(options.transcripts, desk, options.size_mb * 10**6)
    table(f"{options.size_mb:,} MB", "s", "CPU s", "Server's CPU s", "Peak MB", "Server's peak MB", "Requests")
    with serving(scratch / "server") as server:
        row("Import", *measured(server, desk, "import"))
        row("First sync, to the server", *measured(server, desk, "sync", server.url, "--yes"))
        row(
            "First sync, from the server", *(whole := measured(server, scratch / "laptop", "sync", server.url, "--yes"))
        )
        half = float(str(whole[0])) / 2
        row("The same, killed halfway", *measured(server, scratch / "third", "sync", server.url, "-y", kill_after=half))
        row("and resumed", *measured(server, scratch / "third", "sync"))
        row("With nothing new", *measured(server, desk, "sync"))


def latency(_options: argparse.Namespace, scratch: Path) -> None:
    async def rounds(desk: Path, laptop: Path) -> dict[str, list[float]]:
        waits: dict[str, list[float]] = {"A note": [], "A turn, from its transcript": []}
        (session := ClaudeSession(desk)).user("Hello")
        async with AsyncExitStack() as stack:
            os.environ.update(environment(desk))
            here = (await stack.enter_async_context(connect("claude-code", stdio=True))).given(session.calling())
            os.environ.update(environment(laptop))  # whose HOME has no transcript
            there = await stack.enter_async_context(connect(stdio=True, thread=session.name))
            for number in range(ROUNDS + 1):
                for kind, times in waits.items():
                    await asyncio.sleep(random.random())
                    text, start = f"{kind} number {number}.", time.monotonic()
                    if kind == "A note":
                        await here.write_note(path="plan.md", text=text)
                    else:
                        session.user(text)
                    tool, arguments = ("read_note", {"path": "plan.md"}) if kind == "A note" else ("read_history", {})
                    while text not in await there.call(tool, **arguments):
                        await asyncio.sleep(0.05)
                    times += [time.monotonic() - start] * (number > 0)  # the first includes the start-up
        return waits

    with serving(scratch / "server") as server:
        for name in ("desk", "laptop"):
            measured(server, scratch / name, "sync", server.url, "--yes")
        table("Reaches another machine's running server", "Median, s", f"Slowest of {ROUNDS}, s")
        for kind, times in asyncio.run(rounds(scratch / "desk", scratch / "laptop")).items():
            row(kind, statistics.median(times), max(times))


def faults(options: argparse.Namespace, scratch: Path) -> None:
    table("Seed", "Writes", "Forgotten", "Faults", "Diverged, lost, doubled or revived")
    for seed in range(-(-options.kills // KILLS_A_SEED)):
        trial = Trial(seed)
        problems = asyncio.run(trial.run(scratch / str(seed), kills=min(KILLS_A_SEED, options.kills)))
        met = ", ".join(f"{count} {fault}" for fault, count in sorted(trial.faults.items()))
        row(seed, len(trial.words), len(trial.forgotten | trial.at_risk), met, problems or "none")


def main() -> None:
    parts = {"first": first_sync, "latency": latency, "faults": faults}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("transcripts", type=Path)
    parser.add_argument("--size-mb", type=int, default=1000)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        with tempfile.TemporaryDirectory() as scratch:
            path = os.environ["PATH"]
            os.environ.clear()
            os.environ.update(PATH=path, HOME=scratch)
            parts[name](options, Path(scratch))


if __name__ == "__main__":
    main()
