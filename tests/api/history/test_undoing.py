import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from rethread.api.history.decisions import way_back
from rethread.compaction.ledger.state import Ledger
from rethread.storage.errors import RethreadError
from rethread.storage.records import Decision
from tests.agents import connect

OF_GOALS = ("add_goal", "cancel_goal", "restore_goal", "defer_goal", "complete_goal")


def decided(kind):
    return Decision(1, 1, kind, "page cache", by_user=True)


@given(st.lists(st.sampled_from(OF_GOALS), max_size=5), st.sampled_from(OF_GOALS[1:]))
def test_the_way_back_gives_a_goal_the_status_that_it_had(earlier, kind):
    ledger = Ledger(map(decided, ["add_goal", *earlier]))
    status = ledger.entries()[0].status
    try:
        ledger.apply(decided(kind))
    except RethreadError:
        assume(False)
    for back in way_back(ledger.entries()[0])[0]:
        ledger.apply(decided(back))
    assert ledger.entries()[0].status == status


def test_the_way_back_from_cancelling_unrecorded_work_leaves_no_trace():
    ledger = Ledger([decided("cancel_goal")])
    ledger.replay(map(decided, way_back(ledger.entries()[0])[0]))
    assert (ledger.entries(), ledger.called_off_in("Add the page cache."), ledger.cancelled_like("cache")) == (
        [],
        [],
        [],
    )
    ledger.apply(Decision(3, 1, "add_goal", "page cache"))
    assert [(entry.status, len(entry.events)) for entry in ledger.entries()] == [("active", 1)]


@pytest.mark.parametrize(("target", "is_refused"), [("No Redis cache", True), ("redis cache", False)])
async def test_an_agent_cannot_cancel_a_constraint_but_can_cancel_the_work_that_it_forbids(target, is_refused):
    async with connect(thread="cart") as agent:
        await agent.record_decision(kind="update_constraint", target="no redis cache")
        if is_refused:
            assert "use drop_constraint" in await agent.refused("record_decision", kind="cancel_goal", target=target)
        else:
            await agent.record_decision(kind="cancel_goal", target=target)
        assert ("CANCELLED" in await agent.thread_hint()) != is_refused
