"""Sync, through a real `rethread serve --http` on loopback.

    python -m benchmarks.speed.sync TRANSCRIPTS [--size-mb 1000] [--kills 200] [--only first|latency|faults|signals]

TRANSCRIPTS is a folder of real Claude Code transcripts, which are grown to the size.
"""

import argparse
import asyncio
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil

from benchmarks.corpus import grow
from benchmarks.faults import row, table
from rethread.api.sync.membership import Membership, save_membership
from tests.agents import connect, rethread
from tests.api.sync.trial import Trial
from tests.hosting import hosted
from tests.launcher import COMMAND, start
from tests.transcripts import ClaudeSession

ROUNDS = 20
KILLS_A_SEED = 50
# A server indexes between calls, so some of that is left when a sync to it ends. A machine should have none left.
INDEXING = """
import asyncio
from rethread.api.service import open_service

async def main():
    async with open_service() as service:
        await service.index.update()

asyncio.run(main())
"""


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


def measured(
    server: Server, home: Path, *arguments: str, kill_after: float = float("inf"), program: list[str] = COMMAND
) -> list[float]:
    """Seconds, processor seconds here and on the server, peak megabytes of each, and requests."""
    before, requests, began = sum(server.process.cpu_times()[:2]), server.requests, time.monotonic()
    used, peaks = sum(os.times()[2:4]), [0, 0]
    with psutil.Popen([*program, *arguments], env=environment(home, server.token), stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            if time.monotonic() - began > kill_after:
                run.kill()
            with suppress(psutil.Error):
                peaks = [
                    max(peak, one.memory_info().rss) for peak, one in zip(peaks, (run, server.process), strict=True)
                ]
            time.sleep(0.02)
    seconds, on_server = time.monotonic() - began, sum(server.process.cpu_times()[:2]) - before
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
    desk, python = scratch / "desk", [sys.executable, "-c"]
    grow(options.transcripts, desk, options.size_mb * 10**6)
    table(f"{options.size_mb:,} MB", "s", "CPU s", "Server's CPU s", "Peak MB", "Server's peak MB", "Requests")
    with serving(scratch / "server") as server:
        row("Import", *measured(server, desk, "import"))
        row("First sync, to the server", *measured(server, desk, "sync", server.url, "--yes"))
        row("and the rest of its index", *measured(server, scratch / "server", INDEXING, program=python))
        row(
            "First sync, from the server", *(whole := measured(server, scratch / "laptop", "sync", server.url, "--yes"))
        )
        row("and the rest of its index", *measured(server, scratch / "laptop", INDEXING, program=python))
        half = whole[0] / 2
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
                    text, began = f"{kind} number {number}.", time.monotonic()
                    if kind == "A note":
                        await here.write_note(path="plan.md", text=text)
                    else:
                        session.user(text)
                    tool, arguments = ("read_note", {"path": "plan.md"}) if kind == "A note" else ("read_history", {})
                    while text not in await there.call(tool, **arguments):
                        await asyncio.sleep(0.05)
                    times += [time.monotonic() - began] * (number > 0)  # the first includes the start-up
        return waits

    with serving(scratch / "server") as server:
        for name in ("desk", "laptop"):
            measured(server, scratch / name, "sync", server.url, "--yes")
        table("Reaches another machine's running server", "Median, s", f"Slowest of {ROUNDS}, s")
        for kind, times in asyncio.run(rounds(scratch / "desk", scratch / "laptop")).items():
            row(kind, statistics.median(times), max(times))


class SignalTrial(Trial):
    """Each sync is a real `rethread sync`, and it or the real server gets SIGKILL at a random moment."""

    async def run(self, root: Path, **limits: int) -> dict[str, object]:
        self.env = {**os.environ, "RETHREAD_HOME": str(root / "server")}
        self.token = rethread("token", "create", "--owner", "ada", env=self.env).stdout.split()[0]
        self.seconds = 1.0  # within which a kill falls. It follows how long a sync takes
        with ExitStack() as self.servers:
            self.server = self.servers.enter_context(hosted(env=self.env))
            return await super().run(root, **limits)

    async def sync_badly(self) -> None:
        assert self.machine
        url, folder = self.server.url, self.machine.folder
        save_membership(folder, Membership(url=url, token=self.token, owner="ada", is_joining=False))
        with start("sync", env={**os.environ, "RETHREAD_HOME": str(folder)}) as run:
            try:
                assert run.wait(self.random.uniform(0, self.seconds)) == 0, run.stderr.read()
                self.faults["syncs that finished first"] += 1
                self.seconds *= 0.8
                return
            except subprocess.TimeoutExpired:
                self.seconds *= 1.1
            self.faults["kills"] += 1
            if self.random.random() < 0.7:
                run.kill()
                return
            self.faults["of the kills at the server"] += 1
            self.server.process.kill()
            run.wait(60)
        self.servers.close()
        self.server = self.servers.enter_context(hosted(env=self.env))


def faults(options: argparse.Namespace, scratch: Path, kind: type[Trial] = Trial) -> None:
    """In a plain trial, a kill is an exception at a random SQL statement."""
    table("Seed", "Writes", "Forgotten", "Faults", "Diverged, lost, doubled or revived")
    for seed in range(-(-options.kills // KILLS_A_SEED)):
        trial = kind(seed)
        problems = asyncio.run(trial.run(scratch / str(seed), kills=min(KILLS_A_SEED, options.kills)))
        met = ", ".join(f"{count} {fault}" for fault, count in sorted(trial.faults.items()))
        row(seed, len(trial.words), len(trial.forgotten | trial.at_risk), met, problems or "none")


def main() -> None:
    parts = {"first": first_sync, "latency": latency, "faults": faults, "signals": partial(faults, kind=SignalTrial)}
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
