"""A database that restarts, drops connections or stands behind a pooler."""

import asyncio
import os
import traceback
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from urllib.parse import quote

import pytest

from rethread.storage.database.postgres import WRITERS
from rethread.storage.errors import BusyError, RethreadError
from rethread.storage.store import open_store
from tests.agents import rethread
from tests.hosting import hosted, web
from tests.postgres import PASSWORD, running_postgres
from tests.storage.search.searching import History

from .test_hosts import add, uncommitted, write_everything


async def count_items(store):
    return await store.database.value("SELECT count(*) FROM items")


@asynccontextmanager
async def cutting_a_commit(postgres, url, *, delivers, then=lambda: None):
    """A URL by which the first COMMIT gets no answer."""
    cuts = [True]

    async def relay(source, sink, client):
        with suppress(ConnectionError):
            while data := await source.read(2**16):
                if b"COMMIT\0" in data and sink is not client and cuts and cuts.pop():
                    sink.write(data * delivers)
                    await asyncio.sleep(0)
                    client.close()
                    then()
                    break
                sink.write(data)
        sink.close()

    async def serve(from_client, client):
        from_server, server = await asyncio.open_unix_connection(postgres.folder / ".s.PGSQL.5432")
        tasks.create_task(relay(from_client, server, client))
        tasks.create_task(relay(from_server, client, client))

    async with (
        asyncio.TaskGroup() as tasks,
        await asyncio.start_unix_server(serve, postgres.folder / ".s.PGSQL.7432") as listener,
    ):
        yield url.replace(":5432/", ":7432/"), listener
    assert not cuts


async def test_a_commit_whose_answer_was_lost_is_acknowledged_once(postgres, url, store):
    async with cutting_a_commit(postgres, url, delivers=True) as (cut, _), open_store(store.folder, cut) as through:
        assert await add(through, "ada", "once") == [1]
    assert await count_items(store) == 1


async def test_a_commit_that_never_arrived_can_be_tried_again(postgres, url, store):
    async with cutting_a_commit(postgres, url, delivers=False) as (cut, _), open_store(store.folder, cut) as through:
        with pytest.raises(BusyError, match=r"Nothing was saved\. Try again"):
            await add(through, "ada", "once")
        assert await count_items(store) == 0
        await add(through, "ada", "once")
    assert await count_items(store) == 1


async def test_a_commit_that_cannot_be_asked_about_is_not_called_lost(postgres, url, store, monkeypatch):
    monkeypatch.setattr("rethread.storage.database.postgres.sessions._SECONDS_TO_ASK_AFTER_A_COMMIT", 0.2)
    async with (
        cutting_a_commit(postgres, url, delivers=True, then=lambda: listener.close()) as (cut, listener),
        open_store(store.folder, cut) as through,
    ):
        with pytest.raises(RethreadError, match="may or may not be saved") as raised:
            await add(through, "ada", "once")
    assert not isinstance(raised.value, BusyError)


async def test_a_write_that_loses_its_connection_saves_nothing_even_if_it_goes_on(postgres, url, store):
    with pytest.raises(BusyError, match="Nothing was saved"):
        async with store.transaction():
            await add(store, "ada", "before")
            postgres.run("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE state ~ 'in transaction'")
            for _ in range(2):
                with pytest.raises(BusyError):
                    await add(store, "ada", "after")
    assert await count_items(store) == 0


async def test_a_crash_under_load_loses_and_doubles_nothing(postgres, store):
    acknowledged, refusals, is_down = [], [], asyncio.Event()

    async def write(owner):
        for number in range(25):
            if number == 20:  # so that the writers cannot finish before the crash
                await is_down.wait()
            while True:
                try:
                    acknowledged.extend(await add(store, owner, f"{owner} {number}"))
                    break
                except BusyError as error:
                    refusals.append(str(error))
                    await asyncio.sleep(0.02)

    writing = asyncio.gather(*map(write, "abcd"))
    while len(acknowledged) < 20:
        await asyncio.sleep(0.001)
    await asyncio.to_thread(postgres.stop)
    is_down.set()
    async with asyncio.timeout(60):
        while not refusals:
            await asyncio.sleep(0.01)
    await asyncio.to_thread(postgres.start)
    await writing
    assert await store.database.rows("SELECT id FROM items ORDER BY id") == [(one,) for one in sorted(acknowledged)]
    assert len(acknowledged) == 100
    assert not any(PASSWORD in refusal for refusal in refusals)
    assert len(await History(store).ids("a", owner="a", exact=True, limit=50)) == 25


async def test_after_a_fail_over_the_promoted_replica_takes_the_writes(url, tmp_path):
    with running_postgres() as primary, running_postgres(replica_of=primary) as replica:
        hosts = ",".join(quote(str(server.folder), safe="") for server in (replica, primary))
        async with open_store(tmp_path / "failing over", f"postgresql://test:{PASSWORD}@{hosts}/postgres") as store:
            ids = await add(store, "ada", "a heron")
            assert await History(store).ids("heron", owner="ada") == ids
            primary.stop("fast")
            with pytest.raises(BusyError, match="Try again"):
                await add(store, "ada", "nobody takes this heron")
            replica.promote()
            ids += await add(store, "ada", "another heron")
            assert sorted(await History(store).ids("heron", owner="ada")) == ids
        primary.start()


async def test_a_server_says_that_the_database_is_away_and_recovers_by_itself(postgres, url, store):
    _, secret = await store.tokens.create("ada", "")
    with hosted(env={**os.environ, "RETHREAD_DATABASE_URL": url}) as server:
        async with web(secret) as http:
            postgres.stop("fast")
            try:
                refused = await http.post(server.url)
            finally:
                postgres.start()
            assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
            assert "Try again" in refused.text
            assert (await http.get(server.url.replace("/mcp", "/health"))).status_code == 200
    assert PASSWORD not in "".join(server.log)


async def test_a_full_pool_refuses_a_write_for_now_and_still_reads(impatient):
    async with AsyncExitStack() as stack:
        for number in range(WRITERS):
            await stack.enter_async_context(uncommitted(impatient, f"owner {number}"))
        with pytest.raises(BusyError, match="connections are busy"):
            await add(impatient, "ada", "no room")
        assert await count_items(impatient) == 0
    await add(impatient, "ada", "room")


async def test_a_cancelled_write_leaves_no_lock_and_no_row(store, other):
    async with uncommitted(other, "ada"):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(add(store, "ada", "waits for the lock"), 0.05)
        await add(store, "bob", "meanwhile")
    await add(store, "ada", "afterwards")
    assert await count_items(store) == 4


async def test_it_works_behind_a_pooler_that_passes_connections_around(postgres, url, tmp_path):
    with postgres.bouncer(postgres.empty_database()) as pooled:
        async with open_store(tmp_path / "pooled", pooled) as store:

            async def work(owner):
                history = History(store)
                ids = [(await write_everything(store, owner))[0] for _ in range(7)]  # more than makes a prepared one
                assert sorted(await history.ids("first", owner=owner, exact=True)) == ids

            await asyncio.gather(*map(work, "abcde"))
        environment = {**os.environ, "RETHREAD_DATABASE_URL": pooled}
        rethread("forget", "--owner", "a", "--yes", env=environment)
        assert rethread("export", "-f", "jsonl", env=environment).stdout.count('"type":"item"') == 4 * 14


@pytest.mark.parametrize("fault", ["encoding WIN1252", "create tables", 'table "items"'])
async def test_a_database_that_cannot_become_a_store_is_refused_with_the_reason(postgres, url, tmp_path, fault):
    own = postgres.empty_database()
    name = own.rpartition("/")[2]
    postgres.run("CREATE TABLE items (price integer)", own)
    postgres.run(f"CREATE DATABASE {name}_theirs")
    postgres.run(f"CREATE DATABASE {name}_old OWNER {name} ENCODING 'WIN1252' LOCALE 'C' TEMPLATE template0")
    ending = {"encoding WIN1252": "_old", "create tables": "_theirs"}.get(fault, "")
    with pytest.raises(RethreadError, match=f"{fault}.* Give Rethread one of its own"):
        async with open_store(tmp_path, own + ending):
            pass


async def test_a_database_of_a_newer_format_is_refused(postgres, url, store):
    postgres.run("UPDATE rethread_format SET format = 99", url)
    with pytest.raises(RethreadError, match="changed its format"):
        await add(store, "ada", "late")
    with pytest.raises(RethreadError, match="format 99, from a newer Rethread"):
        async with open_store(store.folder, url):
            pass


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ("postgresql://test:wrong-s3cret@{host}/postgres", "password authentication failed"),
        ("postgresql://test@{host}/postgres?password=s3cret", "password authentication failed"),
        ("postgresql://test:s3cret@{host}:1/postgres", "No such file"),
        ("postgresql://test:a@s3cret@{host}/postgres", "write @ as %40"),
        ("postgresql://test:a/s3cret@{host}/postgres", "write @ as %40"),
        ("postgresql://test:s3cret%zz@{host}/postgres", "write @ as %40"),
        ("postgresql://test:s3cret", "must look like"),
        ("mysql://test:s3cret@{host}/postgres", "must look like"),
    ],
)
async def test_no_error_holds_the_password(postgres, url, tmp_path, given, says):
    with pytest.raises(RethreadError, match=says) as raised:
        async with open_store(tmp_path, given.format(host=quote(str(postgres.folder), safe=""))):
            pass
    assert "s3cret" not in "".join(traceback.format_exception(raised.value))
