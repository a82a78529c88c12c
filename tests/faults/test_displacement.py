"""The store's files are moved, deleted or overwritten while it is open."""

import os
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from rethread.api import Rethread
from rethread.storage.database.files import LOG_BYTES
from rethread.storage.errors import RethreadError
from tests.agents import connect, rethread

BULK = random.Random(0).randbytes(450_000).hex()


def copy_over(source, target):
    """In another process, since closing a file drops this one's locks on it."""
    subprocess.run([sys.executable, "-c", "import shutil, sys; shutil.copy(*sys.argv[1:])", source, target], check=True)


def restore_folder(folder, backup):
    folder.rename(folder.with_name("aside"))
    folder.mkdir()
    backup.rename(folder / "rethread.db")


CHANGES = {
    "folder moved": lambda folder, _: folder.rename(folder.with_name("aside")),
    "folder deleted": lambda folder, _: shutil.rmtree(folder),
    "folder restored": restore_folder,
    "database deleted": lambda folder, _: (folder / "rethread.db").unlink(),
    "database emptied": lambda folder, _: os.truncate(folder / "rethread.db", 0),
    "log deleted": lambda folder, _: (folder / "rethread.db-wal").unlink(),
    "backup moved in": lambda folder, backup: backup.replace(folder / "rethread.db"),
    "backup copied in": lambda folder, backup: copy_over(backup, folder / "rethread.db"),
}

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows lets nobody move an open file")


async def test_two_servers_lose_no_write_once_the_logs_index_is_deleted(home):
    async with connect(thread="t", stdio=True) as first, connect(thread="t", stdio=True) as second:
        await first.write_note(path="a", text="doors")
        (home / "store" / "rethread.db-shm").unlink()
        for agent, path in zip((first, second, first), "bcd", strict=True):
            await agent.write_note(path=path, text="doors")
    assert sorted(line[0] for line in rethread("notes", "-t", "t").stdout.splitlines()) == list("abcd")


@pytest.mark.parametrize("bulky_notes", [0, 12])
@pytest.mark.parametrize("later", ["", "c"], ids=["the first exits", "the first writes on"])
async def test_a_write_made_after_the_logs_index_was_deleted_outlives_the_first_server(home, later, bulky_notes):
    async with connect(thread="t", stdio=True) as first:
        await first.write_note(path="a", text="doors")
        (home / "store" / "rethread.db-shm").unlink()
        async with connect(thread="t") as second:
            for _ in range(bulky_notes):
                await second.write_note(path="b", text=BULK)
            await second.write_note(path="b", text="hangar")
        if later:
            await first.write_note(path=later, text="doors")
    with closing(sqlite3.connect(home / "store" / "rethread.db")) as after:
        assert after.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        notes = after.execute("SELECT path, body FROM notes WHERE replaced_at IS NULL").fetchall()
    assert dict(notes) == {"a": "doors", "b": "hangar", **dict.fromkeys(later, "doors")}


async def test_a_log_that_is_deleted_under_another_process_is_reported_as_damage(home):
    async with connect(thread="t", stdio=True) as agent:
        await agent.write_note(path="plan.md", text="first the schema")
        (home / "store" / "rethread.db-wal").unlink()
        assert "It is damaged" in rethread("notes", "-t", "t", check=False).stderr
    assert "first the schema" in rethread("notes", "read", "plan.md", "-t", "t").stdout


@pytest.mark.parametrize("bulky_notes", [0, 12], ids=["all in the log", "past a checkpoint"])
@pytest.mark.parametrize("change", CHANGES)
async def test_a_write_is_refused_or_is_found_by_the_next_process(home, change, bulky_notes):
    async with connect(thread="t") as agent:
        await agent.write_note(path="plan.md", text="first the schema")
        rethread("export", home / "backup.db")
        for number in range(bulky_notes):
            await agent.write_note(path=f"{number}.md", text=BULK)
        CHANGES[change](home / "store", home / "backup.db")
        reply = await agent.call("write_note", path="later.md", text="hangar doors")
        if reply.startswith("Error"):
            assert "damaged" in reply and not change.startswith("folder")
            return
        assert "hangar doors" in rethread("notes", "read", "later.md", "-t", "t").stdout
    with closing(sqlite3.connect(home / "store" / "rethread.db")) as after:
        assert after.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert after.execute("SELECT count(*) FROM notes WHERE path = 'later.md'").fetchone() == (1,)


async def test_the_server_turns_to_a_restored_store_and_the_one_moved_aside_stays_whole(home):
    async with connect(thread="t") as agent:
        await agent.write_note(path="plan.md", text="first the schema")
        rethread("export", home / "backup.db")
        await agent.write_note(path="plan.md", text="then the rest")
        restore_folder(home / "store", home / "backup.db")
        assert "first the schema" in await agent.read_note(path="plan.md")
    async with connect(thread="t", folder=home / "aside") as agent:
        assert "then the rest" in await agent.read_note(path="plan.md")


async def test_a_write_under_way_when_the_folder_goes_is_not_acknowledged(store):
    with pytest.raises(RethreadError, match="moved, deleted or replaced"):
        async with store.transaction():
            await store.tokens.create("ada", "laptop")
            shutil.rmtree(store.folder)


async def test_the_library_refuses_until_the_folder_is_back(home):
    message = {"role": "user", "content": "Paint the hangar."}
    async with Rethread.open() as library:
        thread = library.thread("t")
        (home / "store").rename(home / "aside")
        with pytest.raises(RethreadError, match="moved, deleted or replaced"):
            await thread.append([message])
        (home / "aside").rename(home / "store")
        assert (await thread.append([message])).first_id == 1


async def test_another_programs_checkpoint_stops_no_write(home):
    async with connect(thread="t") as agent:
        await agent.write_note(path="plan.md", text="first the schema")
        with closing(sqlite3.connect(home / "store" / "rethread.db")) as other:
            other.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        assert "version 2" in await agent.write_note(path="plan.md", text="then the rest")


async def test_the_log_stays_short_and_is_never_checkpointed_beside_a_writer(store):
    database = store.database
    async with database.transaction():
        assert await database.value("PRAGMA wal_autocheckpoint") == 0
        await database.write("CREATE TABLE filler (bytes)")
    for _ in range(20):
        await database.write("INSERT INTO filler VALUES (randomblob(900000))")
        assert database.files.log_size < LOG_BYTES + 1_000_000
    await database.write("INSERT INTO filler VALUES (randomblob(900000))")
    before = database.path.stat().st_size
    with closing(sqlite3.connect(database.path)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        database.files.checkpoint()
        assert database.path.stat().st_size == before
    database.files.checkpoint()
    assert database.path.stat().st_size > before
