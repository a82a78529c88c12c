"""Moving a store in and out, and the commands that look after it."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from rethread.api.admin.grants import Consent, exchange_code, sign_in
from rethread.api.service import open_service
from rethread.storage.store import open_store
from tests.agents import rethread
from tests.postgres import PASSWORD
from tests.storage.search.searching import History

OLD_STORE = Path(__file__).parents[1] / "format_1" / "store.sqlite"


def everything_in(file):
    with closing(sqlite3.connect(file)) as database:
        schema = sorted(database.execute("SELECT type, name, sql FROM sqlite_master"), key=repr)
        tables = [name for kind, name, _ in schema if kind == "table"]
        rows = {name: sorted(database.execute(f"SELECT * FROM {name}"), key=repr) for name in tables}
    return schema, rows | {"sqlite_sequence": [row for row in rows["sqlite_sequence"] if row[1]]}


@pytest.fixture
async def secret(home):
    """Of a token, in an SQLite store that has been through a release, a forgetting and a sign-in."""
    (home / "store").mkdir()
    shutil.copy(OLD_STORE, home / "store" / "rethread.db")
    async with open_service() as service:
        await History(service.store).add("a heron\0 stands", "\1" * 200, name="birds")
        _, secret = await service.store.tokens.create("ada", "laptop")
        consent = Consent("client", "", "resource", "", "http://localhost/", True, "challenge")
        await exchange_code(service, await sign_in(service, secret, consent))
        await service.store.ingest.reserve_ids(5000)
    return secret


@pytest.fixture
def shared(postgres, url):
    return {**os.environ, "RETHREAD_DATABASE_URL": postgres.empty_database()}


@pytest.fixture
async def store(shared, tmp_path):
    async with open_store(tmp_path / "another host", shared["RETHREAD_DATABASE_URL"]) as store:
        yield store


async def test_a_store_that_is_moved_in_and_out_is_the_same_row_for_row(home, tmp_path, secret, shared):
    assert "forget` no longer reaches it" in rethread("database", "move-in", env=shared).stdout
    assert "exists" in rethread("database", "move-out", env=shared, check=False).stderr
    rethread("database", "move-out", env={**shared, "RETHREAD_HOME": str(tmp_path / "back")})
    assert everything_in(tmp_path / "back" / "rethread.db") == everything_in(home / "store" / "rethread.db")
    async with open_store(tmp_path / "back") as store:
        assert await History(store).add("next") == [5001]


async def test_a_moved_store_keeps_its_tokens_and_ids_and_is_not_moved_over(secret, shared, store):
    rethread("database", "move-in", env=shared)
    history = History(store)
    assert (await store.tokens.live(secret)).owner == "ada"
    assert await history.snippets("heron") == ["a heron\0 stands"]
    assert await history.add("next") == [5001]
    assert "already holds" in rethread("database", "move-in", env=shared, check=False).stderr
    assert await history.ids("next", exact=True) == [5001]


async def test_a_backup_is_an_sqlite_store_without_tokens(tmp_path, secret, shared):
    rethread("database", "move-in", env=shared)
    (tmp_path / "restored").mkdir()
    rethread("export", tmp_path / "restored" / "rethread.db", env=shared)
    async with open_store(tmp_path / "restored") as store:
        assert await History(store).snippets("heron") == ["a heron\0 stands"]
        assert (await store.tokens.all(), await store.grants.connected()) == ([], [])


def test_the_doctor_names_the_database_and_a_store_left_behind_but_no_password(secret, shared):
    report = rethread("doctor", env=shared, check=False).stdout
    assert "The PostgreSQL database test_" in report
    assert "rethread.db is a separate store" in report
    assert PASSWORD not in report


def test_the_doctor_makes_no_second_store(home, shared):
    assert "answered a call" in rethread("doctor", env=shared).stdout
    assert not (home / "store" / "rethread.db").exists()


async def test_the_demo_leaves_the_shared_store_alone(shared, store):
    rethread("demo", env=shared)
    assert await store.threads.all() == []


def test_moving_needs_a_url_and_a_store(shared):
    assert "Set RETHREAD_DATABASE_URL" in rethread("database", "move-in", check=False).stderr
    nowhere = {**shared, "RETHREAD_HOME": shared["RETHREAD_HOME"] + "-empty"}
    assert "There is no store" in rethread("database", "move-in", env=nowhere, check=False).stderr
