"""What a team's copy of a thread makes of its compactions and rewinds."""

import time

import pytest

from rethread.storage.records import Compaction, NewItem
from rethread.storage.teams.names import TEAM
from tests.api.sync.machines import sync_all

CART = "teammate:ada/cart"


async def test_a_window_starts_where_it_did_though_the_item_before_it_is_not_shared(team):
    ada, bob, at = team.ada, team.bob, time.time()
    before = [NewItem("user", "message", "early words", at=at), NewItem("system", "message", "a reminder", at=at)]
    await ada.write("cart", ada.shop, *before, Compaction(at=at), NewItem("user", "message", "late words", at=at))
    await sync_all(ada, bob)
    for ask in (bob.there, bob.here):
        assert "late words" in await ask("list_history", thread=CART, window=2)
    copy = await team.server.store.threads.named(f"{TEAM}acme", CART)
    windows = await team.server.store.items.extents(copy.id)
    assert [(window.number, window.items) for window in windows] == [(1, 3), (2, 1)]


@pytest.mark.parametrize("was_copied", [False, True])
@pytest.mark.parametrize("forgets", [False, True])
async def test_of_a_rewound_turns_decisions_those_that_still_count_are_told(team, forgets, was_copied):
    ada, bob = team.ada, team.bob
    earlier = await ada.say("Send each customer a bill", thread="cart")
    turn = await ada.say("Add a redis cache, but not yet", thread="cart")
    for kind, target in (("add_goal", "caching layer"), ("defer_goal", "caching layer"), ("cancel_goal", "dark mode")):
        await ada.call("record_decision", "cart", kind=kind, target=target)
    await ada.call("record_decision", "cart", kind="add_goal", target="invoices", source=earlier)
    if was_copied:
        await sync_all(ada, bob)
    await ada.thread("cart").rewind()
    if forgets:
        await ada.forget(items=(turn,))
    await sync_all(ada, bob)
    for ask in (bob.there, bob.here):
        told = await ask("read_history", thread=CART)
        assert [target for target in ("caching layer", "dark mode", "invoices") if target in told] == [
            "dark mode",
            "invoices",
        ]
