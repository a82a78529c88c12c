import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.agents import connect, hit_ids

PAGE = 4096
CALLS = [
    ("thread_hint", {}),
    ("read_note", {"path": "plan.md"}),
    ("read_history", {"id": 1, "to_id": 60}),
    ("list_history", {"window": 1}),
    ("search_history", {"query": "zeppelin"}),
    ("search_history", {"query": "ppelin 4", "exact": True}),
    ("context_status", {}),
    ("write_note", {"path": "plan.md", "text": "more", "append": True}),
    ("append_history", {"messages": [{"role": "user", "content": "more"}]}),
    ("compact", {"strategy": "summary"}),
]


async def fill(agent):
    chance = random.Random(0)
    await agent.say(*(f"zeppelin {n} {chance.randbytes(20 + n % 3 * 900).hex()}" for n in range(60)))
    await agent.write_note(path="plan.md", text="first the schema " * 20)
    await agent.search_history(query="zeppelin")


@pytest.fixture
async def database(home):
    async with connect(thread="t") as agent:
        await fill(agent)
    return home / "store" / "rethread.db"


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


async def assert_refused_and_untouched(*files):
    before = [file.read_bytes() for file in files]
    async with connect(thread="t") as agent:
        for tool, arguments in CALLS:
            assert "damaged and was left as it is" in await agent.refused(tool, **arguments)
    assert [file.read_bytes() for file in files] == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: overwrite(path, 0, b"no database this"),
        lambda path: overwrite(path, 0, bytes(PAGE)),
        lambda path: overwrite(path, 44, b"\xff" * 4),
        lambda path: overwrite(path, 100, b"\xff" * 200),
        lambda path: overwrite(path, path.read_bytes().index(b"CREATE TABLE notes") + 7, b"\xfe"),
        lambda path: cut(path, 10 * PAGE),
        lambda path: cut(path, 10),
        lambda path: cut(path, 0),
    ],
    ids=["header", "first page", "format number", "schema", "schema's text", "cut short", "ten bytes left", "empty"],
)
async def test_a_database_that_cannot_be_opened_is_refused_and_never_written(database, damage):
    damage(database)
    await assert_refused_and_untouched(database)


async def test_the_log_beside_an_emptied_database_is_kept(home):
    async with connect(thread="t", folder=home / "live") as agent:
        await fill(agent)
        shutil.copytree(home / "live", home / "store", ignore=shutil.ignore_patterns("index*", "*-shm"))
    cut(home / "store" / "rethread.db", 0)
    await assert_refused_and_untouched(home / "store" / "rethread.db", home / "store" / "rethread.db-wal")


@pytest.mark.parametrize("kind", ["zeros", "noise"])
async def test_a_damaged_middle_page_gives_an_answer_or_a_clear_error_and_stays_as_it_is(database, home, kind):
    pages, chance, refusals = database.stat().st_size // PAGE, random.Random(1), 0
    for page in range(1 + (kind == "noise"), pages, 8):
        folder = shutil.copytree(database.parent, home / f"page {page}")
        damage = bytes(PAGE) if kind == "zeros" else chance.randbytes(PAGE)
        overwrite(folder / database.name, page * PAGE, damage)
        async with connect(thread="t", folder=folder) as agent:
            errors = [reply for tool, given in CALLS if (reply := await agent.call(tool, **given)).startswith("Error")]
        assert all("damaged" in error for error in errors), (page, errors)
        assert (folder / database.name).read_bytes()[page * PAGE :][:PAGE] == damage
        refusals += len(errors)
    assert refusals


@pytest.mark.parametrize("offset", [1, 5, 400], ids=["magic number", "stated size", "middle"])
@pytest.mark.parametrize("indexed", [True, False])
async def test_a_damaged_text_says_so_and_costs_no_other(database, offset, indexed):
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        body = bytearray(connection.execute("SELECT body FROM items WHERE id = 59").fetchone()[0])
        body[offset] ^= 0xFF
        connection.execute("UPDATE items SET body = ? WHERE id = 59", (bytes(body),))
    if not indexed:
        shutil.rmtree(database.parent / "index")
    async with connect(thread="t") as agent:
        assert "this text is damaged" in await agent.read_history(id=59)
        assert hit_ids(await agent.search_history(query="zeppelin 58"))
        assert hit_ids(await agent.search_history(query="zeppelin 59 ", exact=True)) == [60]
        for tool, arguments in CALLS:
            await getattr(agent, tool)(**arguments)


async def test_garbled_text_in_a_row_is_called_damage_and_not_quoted(database):
    overwrite(database, database.read_bytes().index(b"zeppelin 3 "), b"\xff")
    async with connect(thread="t") as agent:
        refusal = await agent.refused("read_history", id=4)
    assert "damaged" in refusal and "eppelin" not in refusal


@pytest.mark.parametrize(
    "damage",
    [lambda path: path.unlink(), lambda path: cut(path, 30)],
    ids=["deleted", "cut short"],
)
async def test_whichever_index_file_is_damaged_the_next_search_is_right(database, home, damage):
    for file in [path for path in (database.parent / "index").rglob("*") if path.is_file()]:
        folder = shutil.copytree(database.parent, home / f"without {file.name}")
        damage(folder / file.relative_to(database.parent))
        async with connect(thread="t", folder=folder) as agent:
            [new] = await agent.say("zeppelin 41 again")
            assert sorted(hit_ids(await agent.search_history(query="zeppelin 41 ", exact=True))) == [42, new], file.name
