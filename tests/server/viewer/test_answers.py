"""What the page is told, asked without a browser."""

from rethread.api.calls.access import Access
from rethread.api.calls.call import Call
from rethread.api.calls.opening import open_by_prefix
from rethread.api.history.notes import rename_note, save_edit
from rethread.api.service import open_service
from rethread.server.viewer import corrections, reading
from tests.agents import connect


async def test_a_correction_does_not_make_its_thread_active_and_the_opener_links_to_it():
    async with connect(thread="cart") as agent, open_service() as service:
        await agent.record_decision(kind="add_goal", target="page cache")
        await agent.write_note(path="plan.md", text="Cache the pages.")
        call = await open_by_prefix(Access(service), "cart")
        before = call.thread.updated_at
        await corrections.decide(call, ["cancel_goal"], "page cache")
        await save_edit(call, "plan.md", "Cache the pages.", "Cache nothing.")
        await rename_note(call, "plan.md", "next.md")
        [listed] = (await reading.threads(Call(Access(service))))["threads"]
        assert listed["updated_at"] == before

        opener = await reading.opener(Call(Access(service)), call.project)
        links = [(part.thread, part.decision) for line in opener["lines"] for part in line.parts if part.decision]
        assert links == [("cart", 2)]
