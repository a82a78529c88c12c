"""Three servers behind nginx on one large PostgreSQL store. It exits with 1 if a target is missed.

source .ci/postgres; source .ci/proxy; python -m benchmarks.postgres.cluster [--owners N] [--items N]

The full size takes about 15 minutes on two cores, and 10 GB of disk. To see it fail, let PostgreSQL acknowledge what
it has not written: --settings "-c synchronous_commit=off -c wal_writer_delay=10s"
"""

import argparse
import asyncio
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from statistics import median

from rethread.api.data.forgetting import forget
from rethread.api.data.targets import Target
from rethread.api.service import open_service
from rethread.storage.database import DATABASE_FILE
from rethread.storage.search.parts import MOST_OPEN
from rethread.storage.store import open_store
from tests.postgres import Postgres, running_postgres

from ...speed.http_load import Served, User
from .costs import AFTER_A_WRITE, Contender, call_costs, waiting_costs
from .faults import CLIENTS, audit, run_load
from .filling import LARGE_OWNER, LAST_THREAD, NEEDLE, Layout, differences_from_written, repeated, write
from .hosts import Connection, host

_SECONDS_TO_SERVE = 60
_MOST_TIMES_SQLITE = 2
_MOST_TIMES_ALONE = 1.15  # which allows for noise
_MOST_GROWTH = 1.25  # from half of the owners to all


class Benchmark:
    def __init__(self, postgres: Postgres, scratch: Path, layout: Layout) -> None:
        self.faults = Counter[str]()
        self._postgres = postgres
        self._scratch = scratch
        self._layout = layout
        self._url = self._alone_url = self._alone_token = ""
        self._tokens: dict[str, str] = {}

    async def run(self, rounds: int, seconds: float) -> None:
        await self._fill()
        started = time.monotonic()
        async with host(self._scratch / "host1", self._url) as server:
            await self._serve_everyone(server, started)
            await self._compare_calls(server, rounds)
            own, database, delay = await waiting_costs(self._postgres, self._url, server, self._tokens)
            print(f"\n{len(self._tokens):,} machines wait for sync. Each second of each costs the server {own:.2f} ms")
            print(f"and the database {database:.2f} ms. News reached its machine in {delay:.2f} s.")
        await self._break_things(seconds)
        async with open_service(self._scratch / "host1" / "store", database_url=self._url) as service:
            started = time.monotonic()
            await forget(service, Target(items=(1,)))
            print(f"\nForgetting one item took {time.monotonic() - started:.1f} s.")

    async def _fill(self) -> None:
        postgres, layout, folder, started = self._postgres, self._layout, self._scratch / "filling", time.monotonic()
        differing = await differences_from_written(postgres, folder)
        assert not differing, f"The repeated rows are not those that Rethread writes, in {differing}."
        self._alone_url = postgres.new_store()
        await write(folder, self._alone_url, ["alone"], layout.items_each)
        self._url = repeated(postgres, self._alone_url, layout)
        async with open_store(folder, self._url) as store:
            for owner in dict.fromkeys(map(layout.name, range(layout.copies))):
                self._tokens[owner] = (await store.tokens.create(owner, ""))[1]
        async with open_store(folder, self._alone_url) as store:
            self._alone_token = (await store.tokens.create("alone", ""))[1]
            (file := self._scratch / "sqlite" / "store" / DATABASE_FILE).parent.mkdir(parents=True)
            file.touch()
            store.database.copy_to(file)
        sql = "SELECT count(*), avg(size), pg_database_size(current_database()) FROM items"
        [(items, size, total)] = postgres.run(sql, self._url)
        assert items == layout.items
        print(f"{len(self._tokens):,} owners, {items:,} items of {size:.0f} bytes on average, {total / 1e9:.2f} GB.")
        print(f"Filled in {time.monotonic() - started:.0f} s.")

    async def _search(self, connection: Connection, copy: int) -> bool:
        """Whether it covered all of that owner's history."""
        layout, owner = self._layout, self._layout.name(copy)
        answer = await connection.call(self._tokens[owner], "search_history", query=NEEDLE, scope="all", limit=200)
        assert answer.is_ok, answer
        is_whole = "not indexed yet" not in answer.text
        is_found = layout.last_item(copy) in answer.item_ids or (owner == LARGE_OWNER and bool(answer.item_ids))
        self.faults["missed by a search that did not say so"] += is_whole and not is_found
        self.faults["seen by another owner"] += any(layout.owner_of(one) != owner for one in answer.item_ids)
        return is_whole

    async def _serve_everyone(self, server: Served, started: float) -> None:
        layout, times, sizes = self._layout, [], []
        with closing(Connection(server.port)) as connection:
            while not await self._search(connection, 0):
                pass
            print(f"\nA new host gave a whole search {(seconds := time.monotonic() - started):.1f} s after its start.")
            self.faults["a new host took over a minute"] += seconds > _SECONDS_TO_SERVE
            started, partial = time.monotonic(), 0
            while not await self._search(connection, layout.copies - 1):
                partial += 1
            print(f"An owner of {layout.large * layout.items_each:,} items waited {time.monotonic() - started:.0f} s.")
            print(f"Meanwhile {partial} replies said what they had not searched.")
            print("\n| Owners served | Memory, MB | Of that its own | Open files | Threads |\n|---|---|---|---|---|")
            started, cpu_seconds = time.monotonic(), server.cpu_seconds()
            for served in range(1, layout.owners + 1):
                while not await self._search(connection, served - 1):
                    pass
                if served % (layout.owners // 4) == 0:
                    process, memory = server.process, server.process.memory_info()
                    sizes.append(size := ((memory.rss - memory.shared) >> 20, process.num_fds(), process.num_threads()))
                    print(f"| {served:,} | {memory.rss >> 20} | {' | '.join(map(str, size))} |")
            if layout.owners // 2 > MOST_OPEN:
                pairs = zip(sizes[1], sizes[3], strict=True)
                self.faults["a host grows with its owners"] += any(end > _MOST_GROWTH * half for half, end in pairs)
            on_disk = sum(file.stat().st_size for file in (self._scratch / "host1").rglob("*"))
            print(f"\nServing all took {time.monotonic() - started:.0f} s, {server.cpu_seconds() - cpu_seconds:.0f} s")
            print(f"of the processor, and {on_disk / 1e9:.2f} GB of disk.")
            cpu_seconds = server.cpu_seconds()
            for copy in range(layout.owners):
                started = time.monotonic()
                await self._search(connection, copy)
                times.append(1000 * (time.monotonic() - started))
            each = 1000 * (server.cpu_seconds() - cpu_seconds) / layout.owners
            print(f"Then a search of each in turn took {median(times):.1f} ms, and {each:.1f} ms of the processor.")
            cpu_seconds = server.cpu_seconds()
            await asyncio.sleep(5)
            print(f"Idle, it uses {(server.cpu_seconds() - cpu_seconds) / 5:.1%} of a core.")

    async def _compare_calls(self, server: Served, rounds: int) -> None:
        layout, alone = self._layout, User(self._alone_token, LAST_THREAD, self._layout.items_each)
        async with host(self._scratch / "sqlite", "") as own, host(self._scratch / "alone", self._alone_url) as small:
            contenders = [
                Contender(own, alone),
                Contender(small, alone, self._alone_url.rpartition("/")[2]),
                Contender(
                    server,
                    User(self._tokens[layout.name(0)], LAST_THREAD, layout.last_item(0)),
                    self._url.rpartition("/")[2],
                ),
            ]
            costs = await call_costs(self._postgres, contenders, rounds)
        print("\n| Median, ms | SQLite, alone | PostgreSQL, alone | Among all | Times SQLite's ", end="")
        print("| Processor: SQLite | Server | Database |\n" + "|---" * 8 + "|")
        for name, (sqlite, small, large) in costs.items():
            ratio = large.median / sqlite.median
            print(f"| {name} | {sqlite.median:.1f} | {small.median:.1f} | {large.median:.1f} | {ratio:.2f} ", end="")
            print(f"| {sqlite.server:.1f} | {large.server:.1f} | {large.database:.1f} |")
            self.faults["calls that take over twice SQLite's time"] += ratio > _MOST_TIMES_SQLITE
            if name in ("search_history", AFTER_A_WRITE):
                self.faults["searches slowed by others' data"] += large.median > _MOST_TIMES_ALONE * small.median

    async def _break_things(self, seconds: float) -> None:
        postgres, homes = self._postgres, [self._scratch / f"host{number}" for number in (1, 2, 3)]
        for home in homes[1:]:  # which spares building the same index three times
            shutil.copytree(homes[0], home)
        [(items, newest)] = postgres.run("SELECT count(*), max(id) FROM items", self._url)
        load = await run_load(postgres, self._url, self._layout, self._tokens, homes, seconds)
        self.faults.update(load.faults)
        self.faults.update(audit(postgres, self._url, load.writes, newest))
        [(left,)] = postgres.run(f"SELECT count(*) FROM items WHERE id <= {newest}", self._url)
        self.faults["acknowledged and lost"] += items - left
        print(f"\n{CLIENTS} clients through nginx, while a server was killed and the database crashed.")
        print(f"Calls: {dict(load.answers)}. Writes: {dict(Counter(one.outcome for one in load.writes.values()))}.")
        print(f"For at most {load.longest_silence:.1f} s, no call was answered.")


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--owners", type=int, default=1000, help="a multiple of 4")
    parser.add_argument("--items", type=int, default=5000, help="of each owner, a multiple of 100")
    parser.add_argument("--large", type=int, default=30, help="how many times as many one more owner has")
    parser.add_argument("--rounds", type=int, default=200, help="of each timed call")
    parser.add_argument("--seconds", type=float, default=40, help="of load")
    parser.add_argument("--settings", default="-c shared_buffers=1GB", help="PostgreSQL's")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, running_postgres(given.settings) as postgres:
        benchmark = Benchmark(postgres, Path(folder), Layout(given.owners, given.items, given.large))
        asyncio.run(benchmark.run(given.rounds, given.seconds))
    print("\n| Fault | Times |\n|---|---|")
    for fault, times in benchmark.faults.items():
        print(f"| {fault} | {times:,} |")
    return benchmark.faults.total() > 0


if __name__ == "__main__":
    sys.exit(main())
