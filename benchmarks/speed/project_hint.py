"""Processor time of a hint as its project gains threads. Each has a goal, and every tenth cancels it."""

import asyncio
import statistics
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from rethread.api.calls.access import Access
from rethread.api.calls.opening import open_call
from rethread.api.calls.request import Request
from rethread.api.projects.notes import write_project_note
from rethread.api.projects.project import Project
from rethread.api.projects.rules import add_rule
from rethread.api.window.hint import current_hint
from rethread.clients import client_named
from rethread.storage.records import LOCAL_OWNER, Decision

from ..replay import scratch_service

_RUNS = 50


async def measure(size: int, folder: str) -> float:
    async with scratch_service() as service:
        store = service.store
        async with store.transaction():
            for number in range(size):
                thread = await store.threads.ensure(LOCAL_OWNER, str(number), mode="fed", client="", project=folder)
                for kind in ("add_goal", "cancel_goal") if number % 10 == 0 else ("add_goal",):
                    await store.decisions.add(Decision(0, thread.id, kind, f"feature {number}", at=time.time()))
        for project in (Project(Access(service), name) for name in (folder, "another")):
            for number in range(10):
                await add_rule(project, f"Always restart service {number} last.")
                await write_project_note(project, f"{number}.md", "Staging is on port 8080.")
        times = []
        for _ in range(_RUNS):
            call = await open_call(Access(service, Request(client=client_named("claude-code"))), str(size - 1))
            start = time.process_time()
            assert "service 9" in await current_hint(call)
            times.append(time.process_time() - start)
    return 1000 * statistics.median(times)


async def main() -> None:
    print("| Threads | Hint |\n|---|---|")
    with tempfile.TemporaryDirectory() as name, chdir(folder := Path(name).resolve()):
        (folder / ".git").mkdir()
        (folder / ".git" / "config").write_text('[remote "origin"]\nurl = git@example.com:shop', encoding="utf-8")
        for size in (50, 5000):
            print(f"| {size:,} | {await measure(size, str(folder)):.2f} ms |")


if __name__ == "__main__":
    asyncio.run(main())
