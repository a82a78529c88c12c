"""The same SQL and values give the same results in both databases."""

from contextlib import closing

from hypothesis import given, settings
from hypothesis import strategies as st

from rethread.storage.database import IN_LIST, as_json, literal
from rethread.storage.database.postgres.address import Address
from rethread.storage.database.postgres.sessions import Session
from rethread.storage.database.postgres.translation import translate
from rethread.storage.records import NewItem
from tests.storage.search.searching import History

AWKWARD = st.lists(st.sampled_from([*"\0\1\2'?%$\\\"{},aZé ", "('", "')", "' || char(0) || '", "NULL"])).map("".join)


def test_any_text_comes_back_whole_and_in_the_order_of_its_bytes(url):
    with closing(Session(Address(url))) as session:

        @given(st.lists(AWKWARD, unique=True, min_size=1, max_size=5))
        @settings(max_examples=60)
        def check(names):
            session.rows("DELETE FROM owners")
            session.write_many("INSERT INTO owners VALUES (?, 0, '')", [(name,) for name in names])
            found = session.rows(f"SELECT name FROM owners WHERE name {IN_LIST} ORDER BY name", as_json(names))
            assert found == [(name,) for name in sorted(names)]
            sql = f"SELECT name, '?', ? + 1 FROM owners WHERE name = {literal(names[0])} AND ?1 = 4"
            assert session.rows(sql, 4) == [(names[0], "?", 5)]

        check()


def test_one_translation_serves_every_owner():
    ada, bob = (translate(f"SELECT id FROM threads WHERE owner = {literal(owner)}") for owner in ("ada", "bob"))
    assert ada[0] is bob[0]
    assert (ada[1], bob[1]) == (["ada"], ["bob"])


def test_a_query_with_a_short_list_is_not_planned_anew_each_time_and_gives_each_row_once(url):
    with closing(Session(Address(url))) as session:
        session.run("INSERT INTO owners SELECT number, 0, '' FROM generate_series(1, 20000) AS number; ANALYZE owners")
        for _ in range(30):
            assert session.rows(f"SELECT name FROM owners WHERE name {IN_LIST}", as_json(["7"])) == [("7",)]
        assert session.run("SELECT generic_plans > custom_plans FROM pg_prepared_statements") == [(True,)]
        assert session.rows("SELECT value FROM json_each(?)", as_json([7])) == [(7,)]


async def test_the_first_or_last_of_a_large_owners_rows_is_found_without_reading_others(store, url):
    history = History(store)
    for owner in "abc":
        await history.add("text", owner=owner)
    for owner in "cabac":  # the second was busy once, and has been quiet since
        await history.add(*["text"] * 1_000, owner=owner)
    with closing(Session(Address(url))) as session:
        session.run("""INSERT INTO changes (owner, kind)
            SELECT owner, 'items' FROM items JOIN threads ON threads.id = thread_id ORDER BY items.id; ANALYZE""")
        for rows, value in (("changes WHERE owner = ?", "b"), ("items WHERE thread_id = ?", 2)):
            ids = sorted(one for (one,) in session.rows(f"SELECT id FROM {rows} AND id > 20", value))
            for sql, expected in {
                f"SELECT id, kind FROM {rows} AND id > 20 ORDER BY id LIMIT 200": ids[0],
                f"SELECT id, kind FROM {rows} ORDER BY id DESC LIMIT 200": ids[-1],
                f"SELECT (SELECT min(id) FROM {rows} AND id > 20)": ids[0],
                f"SELECT (SELECT max(id) FROM {rows})": ids[-1],
                f"SELECT (SELECT max(id) FROM {rows} AND id < 0)": None,
            }.items():
                assert session.rows(sql, value)[0][0] == expected
                assert "Removed by Filter" not in str(session.run(f"EXPLAIN ANALYZE {translate(sql)[0].sql}", [value]))


async def test_nul_is_kept_wherever_it_is(store):
    history = History(store)
    texts = ["short\0one", "long\0" * 100, "(\\x00"]
    ids = await history.add(*texts, NewItem("assistant", "call", arguments={}, tool="a\0b", call_id="\0"))
    *said, call = (await store.items.get_many(ids)).values()
    assert ([item.text for item in said], call.tool, call.call_id) == (texts, "a\0b", "\0")
    assert (await history.thread()).title == "short\0one"
    assert await store.notes.text(await history.note("plan.md", "a\0b")) == "a\0b"
    assert await history.ids("t\0o", exact=True) == ids[:1]
