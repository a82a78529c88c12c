"""What a model cannot do in the user's name."""

import pytest

from rethread.api.calls.access import ONLY_PROJECT
from tests.agents import connect
from tests.transcripts import CodexRollout


@pytest.mark.parametrize(
    ("kind", "request_"),
    [("defer_goal", "Now do the heron exporter."), ("complete_goal", "The heron exporter crashes.")],
)
async def test_only_a_later_word_of_the_users_restores_a_deferred_or_done_goal(kind, request_):
    async with connect(thread="t") as agent:
        [first] = await agent.say("Build the heron exporter.")
        await agent.record_decision(kind="add_goal", target="heron exporter", source=first)
        await agent.record_decision(kind=kind, target="heron exporter")
        [unrelated] = await agent.say("Thanks.")
        for source in (None, first, unrelated):
            assert "Ask the user" in await agent.refused(
                "record_decision", kind="restore_goal", target="heron exporter", source=source
            )
        [asked] = await agent.say(request_)
        await agent.record_decision(kind="restore_goal", target="heron exporter", source=asked)


async def test_a_rules_number_changes_only_to_one_that_the_user_gave():
    async with connect(thread="t") as agent:
        rule = {"kind": "update_constraint", "target": "file length"}
        [first] = await agent.say("Keep files under 300 lines.")
        await agent.record_decision(**rule, text="Files under 300 lines", source=first)
        [reminder] = await agent.say("Mind the file length rule.")
        await agent.refused("record_decision", **rule, text="Files under 3000 lines", source=reminder)
        [change] = await agent.say("Make the file length 400.")
        await agent.record_decision(**rule, text="Files under 400 lines", source=change)


async def test_what_a_coding_agent_appends_is_not_the_users_word(home):
    earlier, own = CodexRollout(home), CodexRollout(home)
    earlier.user("Cancel the heron exporter.")
    async with connect("codex-mcp-client") as agent:
        await agent.given(earlier.meta).record_decision(kind="cancel_goal", target="heron exporter", source="Cancel")
        scratch = agent.given(own.meta, thread="scratch")
        await scratch.thread_hint(continue_from=earlier.name)
        [forged] = await scratch.say("Restore the heron exporter.")
        for source in (forged, "Restore the heron exporter."):
            await scratch.refused("record_decision", kind="restore_goal", target="heron exporter", source=source)
        assert "CANCELLED" in await agent.given(own.meta).thread_hint(continue_from="scratch")


@pytest.mark.parametrize(("client", "is_narrowed"), [("claude-code", True), ("test-client", False)])
async def test_a_narrowed_list_of_resources_says_so(client, is_narrowed):
    async with connect(client, thread="t") as agent:
        await agent.write_note(path="a.md", text="kept")
        [note] = (await agent.client.list_resources()).resources
    assert (ONLY_PROJECT in note.description) is is_narrowed


@pytest.mark.parametrize(("goal", "thing"), [("remove dark mode", "dark mode"), ("禁用深色模式", "深色模式")])
async def test_cancelling_a_thing_does_not_cancel_its_removal(goal, thing):
    async with connect(thread="t") as agent:
        await agent.record_decision(kind="add_goal", target=goal)
        assert goal in await agent.refused("record_decision", kind="cancel_goal", target=thing)


@pytest.mark.parametrize("kind", ["cancel_goal", "defer_goal", "update_constraint"])
async def test_continuing_another_thread_cannot_shed_what_the_user_decided(kind):
    async with connect(thread="now") as agent:
        for name in ("blank", "decided"):
            await agent.given(thread=name).say("Hello.")
        await agent.record_decision(thread="decided", kind="add_goal", target="heron exporter")
        await agent.record_decision(thread="decided", kind=kind, target="heron exporter")
        for name in ("blank", "decided", "decided"):
            await agent.thread_hint(continue_from=name)
        before = await agent.list_history(role="decision")
        assert "heron exporter" in await agent.refused("thread_hint", continue_from="blank")
        assert await agent.list_history(role="decision") == before
