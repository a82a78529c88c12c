"""The next release, played by this code with one more migration, beside a host that still runs today's."""

import asyncio
import json
import sys
from asyncio.subprocess import PIPE

import pytest

from rethread.storage.errors import RethreadError
from rethread.storage.store import open_store
from tests.storage.search.searching import History

NEXT_RELEASE = '''
import asyncio, json, sys
from pathlib import Path
from rethread.storage.database.migrations import MIGRATIONS

MIGRATIONS.append("""
    -- Stars; and who gave them.
    ALTER TABLE threads ADD COLUMN stars INTEGER NOT NULL DEFAULT 5000000000;
    UPDATE threads SET stars = stars + 1;
    CREATE TABLE stars (id INTEGER PRIMARY KEY AUTOINCREMENT, thread_id INTEGER NOT NULL, text TEXT NOT NULL);
    CREATE INDEX stars_by_thread ON stars (thread_id);
    INSERT INTO stars (thread_id, text) SELECT id, 'old; ' || owner FROM threads ORDER BY id;
    DROP INDEX threads_by_remote;
    DROP TRIGGER thread_opened;
    CREATE TRIGGER thread_opened AFTER INSERT ON threads BEGIN
        INSERT INTO changes (owner, thread_id, kind) VALUES (new.owner, new.id, 'thread');
        INSERT INTO stars (thread_id, text) VALUES (new.id, 'new');
    END;
""" + sys.argv[3])

from rethread.storage.store import open_store

async def main():
    print("starting", flush=True)
    async with open_store(Path(sys.argv[1]), sys.argv[2]) as store:
        async with store.transaction():
            await store.threads.ensure("carol", "main", mode="fed", client="", project="")
        sql = "SELECT stars, text FROM threads JOIN stars ON thread_id = threads.id ORDER BY stars.id"
        print(json.dumps(await store.database.rows(sql)))

asyncio.run(main())
'''
NEW = [5_000_000_000, "new"]


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def url(request):
    if request.config.getoption("postgres"):
        pytest.skip("it chooses its own databases")
    return request.getfixturevalue("postgres").empty_database() if request.param == "PostgreSQL" else ""


async def next_release(folder, url, more_sql=""):
    command = [sys.executable, "-c", NEXT_RELEASE, folder, url, more_sql]
    host = await asyncio.create_subprocess_exec(*command, stdout=PIPE, stderr=PIPE)
    assert await host.stdout.readline() == b"starting\n"
    return host


async def stars_seen_by(host):
    output, errors = await host.communicate()
    assert host.returncode == 0, errors.decode()
    return json.loads(output)


async def test_two_hosts_that_start_at_once_migrate_once_and_keep_the_write_under_way(request, tmp_path, url):
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
    async with open_store(tmp_path, url) as today:
        await History(today).add("heron", owner="ada")
        async with (bob := today.of_owner("bob")).transaction(), asyncio.timeout(50):
            await History(bob).add("egret", owner="bob")
            hosts = await asyncio.gather(next_release(tmp_path, url), next_release(tmp_path, url))
            while url and request.getfixturevalue("postgres").run(waiting) != [(2,)]:
                await asyncio.sleep(0.02)
        for host in hosts:
            assert await stars_seen_by(host) == [[5_000_000_001, "old; ada"], [5_000_000_001, "old; bob"], NEW]
        with pytest.raises(RethreadError, match="changed its format"):
            await History(today).add("too late", owner="ada")


async def test_a_new_store_gets_the_migration_too(tmp_path, url):
    assert await stars_seen_by(await next_release(tmp_path, url)) == [NEW]


async def test_a_migration_that_fails_changes_nothing(tmp_path, url):
    async with open_store(tmp_path, url) as today:
        host = await next_release(tmp_path, url, "DELETE FROM no_such_table;")
        assert b"no_such_table" in (await host.communicate())[1]
        assert await History(today).add("heron", owner="ada") == [1]
    assert await stars_seen_by(await next_release(tmp_path, url)) == [[5_000_000_001, "old; ada"], NEW]
