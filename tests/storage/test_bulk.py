import pytest

from tests.storage.search.searching import History

FULL = [(2,)]


async def test_a_failure_in_bulk_keeps_earlier_commits_and_makes_later_ones_durable_again(store):
    history = History(store)

    async def load():
        async with store.database.in_bulk():
            await history.add("kept")
            async with store.transaction():
                await history.add("dropped")
                raise KeyError

    with pytest.raises(KeyError):
        await load()
    assert await history.snippets("kept dropped") == ["kept"]
    assert await store.database.maintain("PRAGMA synchronous") == FULL
