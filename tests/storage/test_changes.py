import pytest
from hypothesis import given
from hypothesis import strategies as st

from rethread.storage.changes import RUN_BYTES, RUN_ITEMS, START, runs_of
from rethread.storage.forgetting.removal import Removal
from rethread.storage.records import Compaction, Decision, NewItem
from rethread.storage.remotes import normalised

from .search.searching import History

KINDS = ("thread", "parent", "items", "rewind", "window", "note", "decision", "forgetting")


def changes_after(store, position):
    with store.changes.reading() as changes:
        return list(changes.after(position, KINDS))


async def test_every_change_is_logged_in_order_and_a_consumer_resumes_where_it_was(store):
    history = History(store)
    await history.add(NewItem("user", "message", "one", key=1), "two", owner="ada")
    first = changes_after(store, START)
    assert [(one.owner, one.kind, one.first_id, one.last_id) for one in first] == [
        ("ada", "thread", None, None),
        ("ada", "items", 1, 2),
        ("ada", "thread", None, None),  # its title
    ]
    await history.add(Compaction(), NewItem("user", "message", "again", replaces=1), owner="ada")
    await history.note("plan.md", "text")
    await store.decisions.add(Decision(0, 1, "add_goal", "fence"))
    async with store.transaction():
        thread = await history.thread()
        thread.parent_id = 1
        await store.threads.save(thread)
        await store.threads.save(thread)
        await store.forgetting.remove(Removal(items=[1], owner="ada"))
    kinds = ["items", "window", "rewind", "thread", "note", "decision", "parent", "forgetting"]
    assert [one.kind for one in changes_after(store, first[-1].id)] == kinds
    with store.changes.reading() as changes:
        assert [item.text for item in changes.records(first[1])] == ["two"]


@given(st.lists(st.tuples(st.integers(1, 600), st.integers(1, 2), st.integers(0, RUN_BYTES))))
def test_runs_hold_each_item_once_and_are_bounded(steps):
    items = [(sum(gap for gap, *_ in steps[: at + 1]), thread, size) for at, (_, thread, size) in enumerate(steps)]
    runs = [
        [item for item in items if item[1] == thread and first <= item[0] <= last]
        for thread, first, last in runs_of(items)
    ]
    assert [item for run in runs for item in run] == items
    assert all(run[-1][0] - run[0][0] < RUN_ITEMS and sum(size for *_, size in run[:-1]) <= RUN_BYTES for run in runs)


@pytest.mark.parametrize(
    ("url", "remote"),
    [
        ("https://example.com/team/shop.git", "example.com/team/shop"),
        ("https://bot:p@ss@Example.com/team/shop/?token=1", "example.com/team/shop"),
        (" git@example.com:team/shop.git", "example.com/team/shop"),
        ("ssh://git@example.com:2222/team/shop", "example.com/team/shop"),
        ("../shop", ""),
        ("C:\\code\\shop", ""),
        ("file:///srv/shop.git", ""),
    ],
)
def test_a_remote_is_the_same_however_it_is_reached(url, remote):
    assert normalised(url) == remote
