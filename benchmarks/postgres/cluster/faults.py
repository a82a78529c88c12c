"""Clients that write and read through nginx while a server is killed and the database crashes."""

import asyncio
import random
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import AsyncExitStack, closing
from itertools import count
from pathlib import Path
from typing import Literal

from msgspec import Struct

from tests.postgres import Postgres

from .filling import LAST_THREAD, Layout
from .hosts import CUT_OFF, Answer, Connection, host, nginx_before

CLIENTS = 12

_SECONDS_AFTER_AN_ERROR = 0.1
_SECONDS_AWAY = 2
_NEW_ITEMS = """SELECT convert_from(body, 'UTF8'), items.id, threads.owner, (
        SELECT count(*) FROM changes WHERE thread_id = threads.id AND changes.owner = threads.owner
        AND kind = 'items' AND items.id BETWEEN first_id AND last_id
    ) FROM items JOIN threads ON threads.id = thread_id WHERE items.id > {}"""


class Write(Struct):
    owner: str
    outcome: Literal["acknowledged", "refused", "unknown"]
    item_id: int = 0


class Load:
    def __init__(self, layout: Layout, tokens: dict[str, str], seconds_of_patience: float = 60) -> None:
        self.writes: dict[str, Write] = {}  # by their text
        self.faults = Counter[str]()
        self.answers = Counter[str]()
        self.longest_silence = 0.0
        self.is_over = False
        self._layout = layout
        self._tokens = tokens
        self._seconds_of_patience = seconds_of_patience
        self._answered_at = time.monotonic()

    async def client(self, number: int, port: int) -> None:
        """Every second one gives its batches a key, and sends each until it is acknowledged."""
        chance = random.Random(number)
        with closing(Connection(port)) as connection:
            for turn in count():
                if self.is_over:
                    return
                own, other = chance.sample(range(self._layout.owners), 2)
                owner, text = self._layout.name(own), f"client{number}turn{turn}end"
                write = self.writes[text] = await self._write(connection, owner, text, has_key=number % 2 == 0)
                if write.outcome == "acknowledged":
                    await self._check(connection, write, text, self._layout.name(other), searches=turn % 5 == 0)

    async def _write(self, connection: Connection, owner: str, text: str, *, has_key: bool) -> Write:
        batch = {"messages": [{"role": "user", "content": text}], "thread": LAST_THREAD}
        if has_key:
            answer = await self._persist(connection, owner, "append_history", **batch, key=text)
        else:
            answer = await self._call(connection, owner, "append_history", **batch)
        if answer.is_ok:
            return Write(owner, "acknowledged", answer.item_ids[0])
        return Write(owner, "refused" if _says_try_again(answer) else "unknown")

    async def _check(self, connection: Connection, write: Write, text: str, stranger: str, *, searches: bool) -> None:
        """nginx gives each of these to the next server."""
        read = await self._persist(connection, write.owner, "read_history", id=write.item_id, thread=LAST_THREAD)
        self.faults["not seen by the next call"] += text not in read.text
        read = await self._persist(connection, stranger, "read_history", id=write.item_id, thread=LAST_THREAD)
        self.faults["seen by another owner"] += text in read.text
        if searches:
            found = await self._persist(connection, write.owner, "search_history", query=text, thread=LAST_THREAD)
            is_silent = write.item_id not in found.item_ids and "not indexed yet" not in found.text
            self.faults["missed by a search that did not say so"] += is_silent

    async def _persist(self, connection: Connection, owner: str, tool: str, **arguments: object) -> Answer:
        deadline = time.monotonic() + self._seconds_of_patience
        while _is_outage(answer := await self._call(connection, owner, tool, **arguments)):
            assert time.monotonic() < deadline, f"The servers did not recover: {answer}"
        return answer

    async def _call(self, connection: Connection, owner: str, tool: str, **arguments: object) -> Answer:
        answer, now = await connection.call(self._tokens[owner], tool, **arguments), time.monotonic()
        if _is_outage(answer):
            self.answers["told to try again" if _says_try_again(answer) else "cut off"] += 1
            await asyncio.sleep(_SECONDS_AFTER_AN_ERROR)
        else:
            self.answers["answered"] += 1
            self.longest_silence, self._answered_at = max(self.longest_silence, now - self._answered_at), now
            self.faults["unclear errors"] += answer.status != 200 or (not answer.is_ok and tool != "read_history")
        return answer


def _says_try_again(answer: Answer) -> bool:
    return answer.status == 503 or "Nothing was saved. Try again" in answer.text


def _is_outage(answer: Answer) -> bool:
    return _says_try_again(answer) or answer.status in (CUT_OFF, 502)


async def run_load(
    postgres: Postgres, url: str, layout: Layout, tokens: dict[str, str], homes: Sequence[Path], seconds: float
) -> Load:
    async with AsyncExitStack() as stack:
        servers = [await stack.enter_async_context(host(home, url)) for home in homes]
        port = await stack.enter_async_context(nginx_before([server.port for server in servers], homes[0]))
        load = Load(layout, tokens)
        async with asyncio.TaskGroup() as clients:
            for number in range(CLIENTS):
                clients.create_task(load.client(number, port))
            await asyncio.sleep(seconds / 4)
            servers[0].process.kill()
            await asyncio.sleep(seconds / 8)
            await stack.enter_async_context(host(homes[0], url, servers[0].port))
            await asyncio.sleep(seconds / 4)
            await asyncio.to_thread(postgres.stop)
            await asyncio.sleep(min(_SECONDS_AWAY, seconds / 8))
            await asyncio.to_thread(postgres.start)
            await asyncio.sleep(seconds / 4)
            load.is_over = True
    return load


def audit(postgres: Postgres, url: str, writes: dict[str, Write], newest_before: int) -> Counter[str]:
    """What the database's own rows say of the writes."""
    faults, stored = Counter[str](), defaultdict(list)
    for text, item_id, owner, entries in postgres.run(_NEW_ITEMS.format(newest_before), url):
        stored[text].append(item_id)
        faults["stored for another owner"] += owner != writes[text].owner
        faults["not in the log exactly once"] += entries != 1
    for text, write in writes.items():
        faults["acknowledged and lost"] += write.outcome == "acknowledged" and write.item_id not in stored[text]
        faults["refused and stored"] += write.outcome == "refused" and bool(stored[text])
        faults["doubled"] += len(stored[text]) > 1
    return faults
