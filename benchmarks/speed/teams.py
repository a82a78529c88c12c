"""Searching a project that 20 members share, against the same threads as one owner's. Between searches, one writes.

python -m benchmarks.speed.teams [--threads N] [--postgres]
"""

import argparse
import asyncio
import random
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from rethread.api.calls.request import Request
from rethread.api.service import Service, open_service
from rethread.api.teams.sharing import Wish, add_member, grant
from rethread.api.tools.running import run_tool
from rethread.storage.records import NewItem

MEMBERS = [f"member{number}" for number in range(20)]
ALONE = "alone"
PROJECT = "example.com/acme/shop"
MESSAGES = 100  # in a thread
SEARCHES = 60
WORDS = [f"{a}{b}{c}" for a in "bcdfgklmnprstv" for b in ("ar", "el", "in", "om", "us") for c in "bdgkmnpst"]


def words(chance: random.Random, count: int) -> str:
    return " ".join(chance.choices(WORDS, [1 / rank for rank in range(1, len(WORDS) + 1)], k=count))


async def add(service: Service, owner: str, name: str, texts: list[str]) -> None:
    store = service.store.of_owner(owner)
    items = [NewItem("assistant" if place % 2 else "user", "message", text) for place, text in enumerate(texts)]
    async with store.transaction():
        thread = await store.threads.ensure(owner, name, mode="fed", client="", project=PROJECT)
        await store.ingest.append(thread, store.packer.prepare(items))


async def main(folder: Path, url: str, threads: int) -> None:
    chance = random.Random(0)
    async with open_service(folder, database_url=url) as service:
        for member in MEMBERS:
            for number in range(threads):
                texts = [words(chance, 40) for _ in range(MESSAGES)]
                for owner in (member, ALONE):
                    await add(service, owner, f"{member}-{number}", texts)
            await add_member(service, "acme", member)
            await grant(service, member, Wish("share", "acme", PROJECT))
        await service.index.update()
        print(f"{len(MEMBERS) * threads * MESSAGES:,} messages. Medians of {SEARCHES} searches, in ms.\n")
        print("| Writes between | One's own | Shared | One's own, CPU | Shared, CPU |\n|---|---|---|---|---|")
        for writes in (False, True):
            times: dict[str, list[tuple[float, float]]] = {ALONE: [], MEMBERS[0]: []}
            for _ in range(SEARCHES):
                asked = {"query": " ".join(chance.sample(WORDS, 3)), "scope": "project", "thread": "member0-0"}
                for reader, writer in ((ALONE, ALONE), (MEMBERS[0], author := chance.choice(MEMBERS[1:]))):
                    if writes:
                        await add(service, writer, f"{author}-0", [words(chance, 40)])
                    wall, cpu = time.perf_counter(), time.process_time()
                    reply = await run_tool(service, Request(owner=reader, remote=True), "search_history", asked)
                    times[reader].append((time.perf_counter() - wall, time.process_time() - cpu))
                    assert ("shared by" in reply) == (reader != ALONE), reply
            cells = [1000 * median(one[clock] for one in taken) for clock in (0, 1) for taken in times.values()]
            print(f"| {'yes' if writes else 'no'} | {' | '.join(f'{cell:.1f}' for cell in cells)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--threads", type=int, default=25, help="of each member")
    parser.add_argument("--postgres", action="store_true", help="after `source .ci/postgres`")
    options, url = parser.parse_args(), ""
    with ExitStack() as stack:
        if options.postgres:
            from tests.postgres import running_postgres

            url = stack.enter_context(running_postgres()).new_store()
        asyncio.run(main(Path(stack.enter_context(tempfile.TemporaryDirectory())), url, options.threads))
