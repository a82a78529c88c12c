import asyncio
import json
import os
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest
from filelock import FileLock

from rethread.api.folders import data_folder
from rethread.storage.errors import RethreadError
from rethread.storage.search.folder import Marker
from rethread.storage.search.writer import Writer
from rethread.storage.store import open_store
from tests.agents import connect, hit_ids
from tests.storage.search.searching import History


@pytest.fixture
def history(store):
    return History(store)


def index_files(store, pattern="*"):
    return sorted((store.folder / "index").glob(f"*/{pattern}"))


def flip_a_byte(path):
    with path.open("r+b") as file:
        first = file.read(1)
        file.seek(0)
        file.write(bytes([first[0] ^ 0x10]))


def miscount(path):
    path.write_text(path.read_text(encoding="utf-8").replace('"max_doc": 3', '"max_doc": 2'), encoding="utf-8")


def cut_short(path, size):
    """Not in place: one of tantivy's own threads may still be reading the mapped file, and would die of SIGBUS."""
    start = path.read_bytes()[:size]
    path.unlink()
    path.write_bytes(start)


async def wait_until(condition):
    async with asyncio.timeout(60):
        while not await condition():
            await asyncio.sleep(0.01)


@pytest.mark.parametrize("running", [True, False])
@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("meta.json", lambda path: shutil.rmtree(path.parents[1])),
        ("meta.json", os.remove),
        ("meta.json", flip_a_byte),
        ("meta.json", miscount),
        ("*.term", os.remove),
        ("*.idx", lambda path: cut_short(path, 0)),
        ("*.pos", lambda path: cut_short(path, 20)),
        ("*.idx", flip_a_byte),
        ("*.fast", flip_a_byte),
    ],
)
async def test_a_damaged_index_is_rebuilt(history, store, pattern, damage, running):
    if running and sys.platform == "win32":
        pytest.skip("Windows does not let a mapped file change")
    ids = await history.add("red fox", "red hen")
    assert await history.ids("red") == ids
    history = history if running else History(store)
    for path in index_files(store, pattern):
        damage(path)
    assert await history.ids("red") == ids
    ids += await history.add("red ant")
    assert await history.ids("red", exact=True) == ids


async def test_an_index_that_is_level_is_left_alone(history, store):
    await history.add("one")
    await history.index.update()
    before = [(path, path.stat().st_mtime_ns) for path in index_files(store, "[!.]*")]
    assert await History(store).ids("one") == [1]
    assert [(path, path.stat().st_mtime_ns) for path in index_files(store, "[!.]*")] == before


async def test_a_new_generation_discards_the_old_index_in_every_process(history, store):
    other = History(store)
    kept, _ = await history.add("public word", "private word")
    assert len(await history.ids("word")) == len(await other.ids("word")) == 2
    [old] = (store.folder / "index").iterdir()
    await store.database.write("DELETE FROM items WHERE id != ?", kept)
    await store.database.write("INSERT INTO owners VALUES ('local', 0, 'next')")
    assert await history.index.update() == 0
    assert not old.exists()
    assert await other.ids("word") == [kept]
    assert (await other.search("privat")).loosened is None


async def test_no_merge_is_left_running_after_a_commit(history, store, tmp_path):
    (path := tmp_path / "index").mkdir()
    with store.changes.reading() as changes, closing(Writer(path, changes, Marker())) as writer:
        for number in range(20):
            await history.add(f"apple {number}")
            writer.add_batch()
            writer.commit()
            segments = json.loads((path / "meta.json").read_bytes())["segments"]
            assert len(segments) < 8  # which is how many start a merge


async def test_a_database_restored_from_a_backup_is_noticed(home):
    folder, backup = home / "store", home / "backup.db"
    async with open_store(folder) as store:
        await History(store).add("before the backup")
        with closing(sqlite3.connect(store.database.path)) as source, closing(sqlite3.connect(backup)) as target:
            source.backup(target)
        await History(store).add("lost words")
        await History(store).index.update()
    shutil.copy(backup, folder / "rethread.db")
    async with open_store(folder) as store:
        history = History(store)
        ids = await history.add("written after the restore")
        assert await history.ids("restore") == ids
        assert await history.ids("lost") == []


async def test_while_another_holds_the_lock_a_search_says_what_it_could_not_cover(history, store):
    [indexed] = await history.add("apple")
    await history.index.update()
    await history.add("apple pie", "apple tart")
    with FileLock(store.folder / "index.lock"):
        assert await history.index.update(0.05) == 2
        results = await history.search("apple")
    assert ([hit.found.id for hit in results.hits], results.unindexed) == ([indexed], 2)
    assert await history.index.update() == 0


async def test_an_index_that_cannot_be_written_is_an_error_and_not_an_empty_result(history, store):
    await history.add("apple")
    (store.folder / "index").touch()
    with pytest.raises(RethreadError, match="Cannot write the search index"):
        await history.search("apple")


@pytest.mark.skipif(sys.platform == "win32", reason="no file modes")
@pytest.mark.sqlite
async def test_the_index_is_private(history, store):
    await history.add("word")
    await history.index.update()
    folders = [store.folder / "index", *(store.folder / "index").iterdir()]
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in folders] == [0o700, 0o700]


async def test_searchers_that_share_a_store_each_see_every_item_once(store):
    async def work(name):
        history = History(store)
        for number in range(8):
            ids = await history.add(f"{name}{number} shared", name=name)
            assert await history.index.update() == 0
            assert await history.ids(f"{name}{number}") == ids

    await asyncio.gather(*map(work, "abcd"))
    assert len(await History(store).ids("shared", exact=True, limit=100)) == 32


@pytest.mark.sqlite
async def test_an_import_is_indexed_as_it_goes_and_whole_at_its_end(history, store):
    onlooker = History(store)
    async with history.index.feeding() as step:
        await history.add(*(f"line {n}" for n in range(600)))
        await step()

        async def is_indexed():
            return await onlooker.index.update(0) == 0

        await wait_until(is_indexed)
        meanwhile = await onlooker.add("said meanwhile", name="live")
        await wait_until(is_indexed)
        assert await onlooker.ids("meanwhile") == meanwhile
        await history.add("the last line")
    assert await onlooker.index.update(0) == 0


async def test_killing_the_indexer_loses_and_doubles_nothing(history, store):
    ids = []
    command = [sys.executable, "-m", "rethread.storage.search", str(store.database.path)]
    for new_files in (1, 4, 7, 10):
        ids += await history.add(*(f"entry {len(ids) + n} " * 20 for n in range(300)))
        before = set(index_files(store))

        async def has_written(before=before, new_files=new_files):
            return len(set(index_files(store)) - before) >= new_files or await history.index.update(0) == 0

        with subprocess.Popen(command, stdin=subprocess.PIPE) as indexer:
            await wait_until(has_written)
            indexer.kill()
    assert await history.index.update() == 0
    assert [hit.found.id for hit in await history.pages("entry", exact=True, limit=500)] == ids
    assert history.index._parts.of("local").upkeep._snapshot.searcher.doc_freq("words", "entry") == len(ids)


async def test_the_files_of_a_killed_commit_do_not_block_the_next():
    async with connect(thread="t") as agent, open_store(data_folder()) as store:
        await agent.say("first walrus")
        await agent.search_history(query="walrus")
        for segment in index_files(store, "*.idx"):
            for opstamp in range(50):
                segment.with_suffix(f".{opstamp}.del").touch()
        await agent.say("second walrus")
        assert sorted(hit_ids(await agent.search_history(query="walrus"))) == [1, 2]
