"""What calls, and machines that wait for sync, cost a server and the database."""

import asyncio
import random
import re
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from statistics import median

import psutil
from msgspec import Struct
from msgspec.structs import replace

from rethread.api.sync import messages
from tests.postgres import Postgres

from ...speed.http_load import Served, User
from ..calls import CALLS
from .filling import LAST_THREAD
from .hosts import Connection

AFTER_A_WRITE = "search_history, just after a write"

_ROUNDS_TO_WARM_UP = 10


class Contender(Struct):
    server: Served
    user: User
    database: str = ""  # its name in PostgreSQL


class Cost(Struct):
    median: float  # these are milliseconds
    server: float
    database: float


def database_processes(postgres: Postgres, name: str) -> list[psutil.Process]:
    found = []
    for (pid,) in postgres.run(f"SELECT pid FROM pg_stat_activity WHERE datname = '{name}'"):
        with suppress(psutil.NoSuchProcess):
            found.append(psutil.Process(pid))
    return found


def cpu_seconds(processes: Sequence[psutil.Process]) -> dict[int, float]:
    seconds = {}
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            seconds[process.pid] = sum(process.cpu_times()[:2])
    return seconds


def spent(before: dict[int, float], after: dict[int, float]) -> float:
    return sum(seconds - before.get(pid, 0) for pid, seconds in after.items())


async def call_costs(postgres: Postgres, contenders: Sequence[Contender], rounds: int) -> dict[str, list[Cost]]:
    """One client asks each in turn, in an order that keeps changing, so that all meet the same noise."""
    costs, chance = {}, random.Random(0)

    def processor_seconds(one: Contender) -> list[dict[int, float]]:
        return [cpu_seconds([one.server.process]), cpu_seconds(database_processes(postgres, one.database))]

    async def ask_in_turn(name: str, rounds: int) -> list[list[float]]:
        times: list[list[float]] = [[] for _ in contenders]
        for _ in range(rounds):
            for number in chance.sample(range(len(contenders)), len(contenders)):
                times[number].append(await _timed(connections[number], contenders[number].user, name))
        return times

    with ExitStack() as stack:
        connections = [stack.enter_context(closing(Connection(one.server.port))) for one in contenders]
        for name in (*CALLS, AFTER_A_WRITE):
            await ask_in_turn(name, _ROUNDS_TO_WARM_UP)
            before = list(map(processor_seconds, contenders))
            times = await ask_in_turn(name, rounds)
            costs[name] = [
                Cost(median(taken), *(1000 * seconds / rounds for seconds in map(spent, start, processor_seconds(one))))
                for one, start, taken in zip(contenders, before, times, strict=True)
            ]
    return costs


async def _timed(connection: Connection, user: User, name: str) -> float:
    if name == AFTER_A_WRITE:
        await _timed(connection, user, "append_history")
    arguments = CALLS[tool := name.partition(",")[0]](user)
    started = time.perf_counter()
    answer = await connection.call(user.token, tool, **arguments)
    assert answer.is_ok and not re.search("No match|not indexed", answer.text), answer
    return 1000 * (time.perf_counter() - started)


async def waiting_costs(
    postgres: Postgres, url: str, server: Served, tokens: dict[str, str]
) -> tuple[float, float, float]:
    """A machine of each owner syncs with nothing to send, and then waits. Meanwhile one of them gets news.

    Returns the server's and the database's milliseconds for each second of one machine, and the seconds to that news.
    """
    [(head,)] = postgres.run("SELECT max(id) FROM changes", url)
    postgres.run(f"""INSERT INTO sync_links SELECT DISTINCT owner, 1, '{{"sent": {head}}}' FROM threads""", url)
    name = url.rpartition("/")[2]

    async def machine(token: str) -> tuple[bool, float]:
        asked = messages.Request(link=1, received=str(head))
        with closing(Connection(server.port)) as connection:
            for path in ("/sync", "/sync/wait"):
                status, body = await connection.post(token, path, messages.encode(asked))
                assert status == 200, body
                reply = messages.decode(body, messages.Reply)
                assert not reply.is_lost
                asked = replace(asked, team_place=reply.team.place) if reply.team else asked
            return reply.has_more, time.monotonic()

    server_before, database_before = server.cpu_seconds(), cpu_seconds(database_processes(postgres, name))
    machines = asyncio.gather(*map(machine, tokens.values()))
    await asyncio.sleep(messages.LONGEST_WAIT_SECONDS * 0.8)
    with closing(Connection(server.port)) as connection:
        await _timed(connection, User(next(iter(tokens.values())), LAST_THREAD), "append_history")
    written_at = time.monotonic()
    (has_news, woken_at), *others = await machines
    assert has_news, "The machine was not told of its news."
    assert not (told := sum(has_news for has_news, _ in others)), f"{told} machines were told of news that they lack."
    database = spent(database_before, cpu_seconds(database_processes(postgres, name)))
    each = 1000 / len(tokens) / messages.LONGEST_WAIT_SECONDS
    return (server.cpu_seconds() - server_before) * each, database * each, woken_at - written_at
