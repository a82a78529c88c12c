"""Processor time of a thread's ledger as it grows. Half of the decisions add a goal, and half cancel one."""

import asyncio
import random
import string
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rethread.api.window.ledgers import Ledgers
from rethread.storage.records import LOCAL_OWNER, Decision, Span

from ..replay import scratch_service

_LINES = 300


async def measure(size: int) -> list[str]:
    chance, cells = random.Random(size), []
    words = ["".join(chance.choices(string.ascii_lowercase, k=7)) for _ in range(2000)]
    names = [" ".join(chance.sample(words, 3)) for _ in range(size // 2)]
    lines = [" ".join([*chance.sample(words, 20), chance.choice(names)]) for _ in range(_LINES)]

    @contextmanager
    def timed() -> Iterator[None]:
        start = time.process_time()
        yield
        cells.append(f"{1000 * (time.process_time() - start):.2f} ms")

    async with scratch_service() as service:
        store, ledgers = service.store, Ledgers()
        async with store.transaction():
            thread = await store.threads.ensure(LOCAL_OWNER, "ledger", mode="fed", client="", project="")
            for name in names:
                await store.decisions.add(Decision(0, thread.id, "add_goal", name))
                await store.decisions.add(Decision(0, thread.id, "cancel_goal", name))
        with timed():
            await ledgers.of(store, [Span(thread)])
        with timed():
            await ledgers.of(store, [Span(thread)])
        await store.decisions.add(Decision(0, thread.id, "add_goal", "one more"))
        with timed():
            ledger = await ledgers.of(store, [Span(thread)])
        with timed():
            assert all(map(ledger.called_off_in, lines))
    return cells


async def main() -> None:
    print(f"| Decisions | First call | Nothing changed | One more | Marking {_LINES} lines |\n|---|---|---|---|---|")
    for size in (1000, 10_000):
        print(f"| {size:,} | {' | '.join(await measure(size))} |")


if __name__ == "__main__":
    asyncio.run(main())
