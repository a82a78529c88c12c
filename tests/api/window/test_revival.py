import pytest

from benchmarks.revival import play
from benchmarks.revival_threads import SCENARIOS, STRATEGIES
from rethread.compaction.ledger.state import Ledger
from tests.agents import connect, tool_use


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize(("seed", "strategy"), list(enumerate(STRATEGIES)))
async def test_work_that_the_user_called_off_is_never_shown_as_live(scenario, strategy, seed):
    story = await play(scenario, strategy, seed + len(scenario), compactions=10 if scenario == "cancel by name" else 2)
    assert story.revivals == []


async def test_the_check_notices_when_cancelled_work_goes_unflagged(monkeypatch):
    monkeypatch.setattr(Ledger, "called_off_in", lambda *arguments, **options: [])
    story = await play("cancel by name", "stale summary", seed=0, compactions=1)
    assert any(fault.startswith("shown as live") for fault in story.revivals)


async def test_plans_made_before_an_unrecorded_reversal_stand_before_it_or_say_so():
    async with connect(thread="t") as agent:
        await agent.say("Add a queue for outgoing mail.")
        await agent.feed(*tool_use("c", "plan", {"todos": [{"content": "Write the queue", "status": "pending"}]}, "ok"))
        await agent.write_note(path="checkpoint.md", text="Next: the queue worker.")
        [reversal] = await agent.say("Scrap that.")
        hint = await agent.thread_hint()
    assert f'older than the likely reversal #{reversal}): "Next: the queue worker."' in hint
    assert hint.index("Add a queue") < hint.index("Write the queue") < hint.index("Scrap that.")


async def test_a_reversal_that_no_event_cited_marks_nothing_once_its_goal_is_restored():
    async with connect(thread="t") as agent:
        request, *_ = await agent.say("Add gift cards to the shop.", "OK.", "Forget the gift cards.", "OK.")
        assert "may have reversed" in await agent.read_history(id=request)
        await agent.record_decision(kind="cancel_goal", target="gift cards")
        [wish, _] = await agent.say("We want gift cards in this release, so pick them up.", "OK.")
        await agent.record_decision(kind="restore_goal", target="gift cards", source=f"#{wish}")
        assert "reversed" not in await agent.thread_hint() + await agent.read_history(id=request)
