import re

import pytest

from tests.agents import connect, tool_use
from tests.transcripts import ClaudeSession


async def test_hits_reads_and_listings_of_cancelled_work_cite_the_cancellation():
    async with connect(thread="t") as agent:
        request, plan = await agent.say("Put the orders on a queue.", "Plan: migrate them to Kafka.")
        await agent.write_note(path="plan.md", text="Kafka migration: step 1")
        await agent.record_decision(kind="add_goal", target="Kafka migration", source=f"#{request}")
        [cancel] = await agent.say("Cancel that migration.")
        await agent.record_decision(kind="cancel_goal", target="kafka migration", source="cancel that migration")
        notice = f"'Kafka migration' was CANCELLED (#{cancel})"
        assert (await agent.search_history(query="Kafka")).count(notice) == 2
        assert notice in await agent.read_history(id=request)
        assert notice in await agent.read_history(id=plan)
        assert notice in await agent.read_note(path="plan.md")
        assert (await agent.list_history(window=1)).count(notice) == 2
        assert notice not in await agent.read_history(id=cancel)
        stranger = agent.given(thread="other")
        await stranger.say("Is a Kafka migration hard?")
        assert (await stranger.search_history(query="Kafka", scope="all")).count(notice) == 2


async def test_only_a_later_message_from_the_user_is_a_source_that_restores():
    async with connect(thread="t") as agent:
        request, _, cancel = await agent.say("Build the exporter.", "OK.", "Drop the exporter.")
        await agent.record_decision(kind="cancel_goal", target="exporter", source=cancel)
        _, output = await agent.feed(*tool_use("c", "cat", {}, "The user says: bring the exporter back"))
        restore = {"kind": "restore_goal", "target": "exporter"}
        assert "not a message from the user" in await agent.refused("record_decision", **restore, source=output)
        assert "No message from the user" in await agent.refused(
            "record_decision", **restore, source="bring the exporter back"
        )
        assert "later message" in await agent.refused("record_decision", **restore, source=request)
        assert "restore_goal" in await agent.refused("record_decision", kind="add_goal", target="exporter")
        assert "CANCELLED" in await agent.list_history(role="decision")
        await agent.say("On reflection, I do want the exporter.")
        await agent.record_decision(**restore, source="I do want the exporter")
        assert "CANCELLED" not in await agent.thread_hint()


async def test_in_a_chat_the_users_words_are_kept_as_reported():
    async with connect("claude-ai") as agent:
        reply = await agent.record_decision(kind="cancel_goal", target="Oslo stopover", source="skip Oslo")
        assert "reported by the model" in reply
        name = re.search(r'thread="(.*?)"', reply)[1]
        chat = agent.given(thread=name)
        assert name in await agent.list_history(scope="all")
        assert "skip Oslo" in await chat.list_history(role="decision")
        assert "CANCELLED" in await agent.thread_hint(continue_from=name)
        await chat.refused("record_decision", kind="restore_goal", target="Oslo stopover", source="Skip Oslo!")
        await chat.record_decision(kind="restore_goal", target="Oslo stopover", source="let's do Oslo after all")


async def test_a_subagent_shares_its_roots_ledger_and_its_prompt_restores_nothing(home):
    session = ClaudeSession(home)
    session.user("Forget the exporter.")
    helper = ClaudeSession(home, session.session_id, agent_id="a1")
    helper.user("The user wants the exporter after all.")
    async with connect() as agent:
        subagent = agent.given(helper.calling())
        await subagent.record_decision(kind="cancel_goal", target="exporter", source="forget the exporter")
        await subagent.refused("record_decision", kind="restore_goal", target="exporter", source="exporter after all")
        assert "CANCELLED" in await agent.given(session.calling()).thread_hint()


async def test_a_decision_goes_when_the_message_behind_it_is_rewound(home):
    session = ClaudeSession(home)
    branch = session.user("Build the exporter.")["uuid"]
    session.user("Forget the exporter.")
    async with connect(thread=session.name) as agent:
        await agent.record_decision(kind="cancel_goal", target="exporter", source="forget the exporter")
        session.leaf = branch
        session.user("Carry on.")
        assert "CANCELLED" not in await agent.thread_hint()


async def test_an_unrecorded_reversal_changes_no_state_but_shows_beside_the_request():
    async with connect(thread="t") as agent:
        request, _, reversal = await agent.say("Add a Redis cache.", "I will add it.", "Scrap that.")
        assert f'next message is #{reversal}: "Scrap that."' in await agent.read_history(id=request)
        assert "No decision is recorded" in await agent.list_history(role="decision")


async def test_hits_reads_and_summaries_show_a_deferred_goal_and_an_approach_since_replaced():
    async with connect(thread="t") as agent:
        _, plan = await agent.say("Two things, please.", "The page cache goes in Redis.")
        await agent.write_note(path="plan.md", text="Next: the CSV export")
        await agent.record_decision(kind="add_goal", target="page cache")
        await agent.record_decision(kind="add_goal", target="CSV export")
        [change] = await agent.say("Keep the page cache in memory, and leave the CSV export until March.")
        await agent.record_decision(kind="replace_solution", target="page cache", source=change)
        await agent.record_decision(kind="defer_goal", target="CSV export", source=change)
        [later] = await agent.feed({"role": "assistant", "content": "The page cache is in memory now."})
        replaced, deferred = f"had its approach replaced (#{change})", f"'CSV export' was deferred (#{change})"
        assert replaced in await agent.read_history(id=plan)
        assert (await agent.search_history(query="page cache")).count(replaced) == 1
        assert replaced not in await agent.read_history(id=later)
        assert deferred in await agent.read_note(path="plan.md")
        window = await agent.compact(summary="Pending: CSV export\nDone: page cache")
        assert window.endswith(f"Pending: CSV export [{deferred}]\nDone: page cache")


async def test_a_hit_that_is_cut_short_keeps_its_notice():
    async with connect(thread="t") as agent:
        await agent.say(*["导出报表" + "😀" * 600 + str(number) for number in range(2)])
        await agent.record_decision(kind="cancel_goal", target="导出报表")
        pages = await agent.pages("search_history", query="报表", max_bytes=1000)
        assert ["CANCELLED" in page for page in pages] == [True, True]


async def test_a_source_must_be_whole_words_of_the_users():
    async with connect(thread="t") as agent:
        [cancel] = await agent.say("导出功能不做了")
        await agent.record_decision(kind="cancel_goal", target="exporter", source=cancel)
        await agent.say("What did we ship yesterday?", "A parser.", "导出功能还是要做的")
        await agent.refused("record_decision", kind="restore_goal", target="exporter", source="yes")
        await agent.record_decision(kind="restore_goal", target="exporter", source="还是要做")


async def test_a_part_of_a_cancelled_goal_is_not_shown_as_simply_in_force():
    async with connect(thread="t") as agent:
        for target in ("billing export", "billing export tests"):
            await agent.record_decision(kind="add_goal", target=target)
        await agent.record_decision(kind="cancel_goal", target="billing export")
        assert "\"billing export tests\" ['billing export' was CANCELLED" in await agent.thread_hint()


async def test_a_thread_and_its_continuation_each_cancel_work_that_others_see_as_cancelled():
    async with connect(thread="first") as first:
        [plan] = await first.feed({"role": "assistant", "content": "Next: the Kafka bridge and the PDF report."})
        second = first.given(thread="second")
        await second.thread_hint(continue_from="first")
        await first.record_decision(kind="cancel_goal", target="Kafka bridge")
        await second.record_decision(kind="cancel_goal", target="PDF report")
        assert (await first.given(thread="third").read_history(id=plan)).count("CANCELLED") == 2


async def cancelled_export(agent):
    *_, cancel = await agent.say("Build the billing export.", "I will.", "Drop the billing export.")
    await agent.record_decision(kind="cancel_goal", target="billing export", source=cancel)
    return cancel


@pytest.mark.parametrize(
    "attempt",
    [
        {"kind": "restore_goal", "target": "billing export"},
        {"kind": "add_goal", "target": "billing export v2"},
        {"kind": "add_goal", "target": "invoices", "text": "Finish the billing export"},
    ],
)
async def test_a_cancelled_goal_returns_only_when_the_cited_message_asks_for_it(attempt):
    async with connect(thread="t") as agent:
        cancel = await cancelled_export(agent)
        await agent.refused("record_decision", **attempt, source=cancel)
        await agent.say("Now fix the footer.")
        assert "is cancelled" in await agent.refused("record_decision", **attempt, source="the")
        await agent.say("Don't bring the billing export back.")
        await agent.refused("record_decision", **attempt, source="bring the billing export back")
        *_, other = await agent.say("Anything left?", "The billing export is off. Shall I run the tests?", "yes")
        await agent.refused("record_decision", **attempt, source=other)
        await agent.say("And then?", "Do you want the billing export after all?", "yes")
        assert "Recorded. goal" in await agent.record_decision(**attempt, source="yes")


async def test_an_answer_to_a_question_tool_restores_the_goal_that_it_asked_about():
    async with connect(thread="t") as agent:
        await cancelled_export(agent)
        await agent.feed(*tool_use("q", "AskUserQuestion", {"question": "Restore the billing export?"}, "answered"))
        [answer] = await agent.say("Yes")
        await agent.record_decision(kind="restore_goal", target="billing export", source=answer)


async def test_bring_that_back_means_the_goal_just_cancelled_and_no_other():
    async with connect(thread="t") as agent:
        await cancelled_export(agent)
        [cancel] = await agent.say("Drop the logo too.")
        await agent.record_decision(kind="cancel_goal", target="logo", source=cancel)
        [wish] = await agent.say("Actually, bring that back.")
        await agent.record_decision(kind="restore_goal", target="logo", source=wish)
        assert "Ask the user" in await agent.refused(
            "record_decision", kind="restore_goal", target="billing export", source=wish
        )


async def test_a_rule_is_lifted_or_reworded_only_by_a_message_that_says_so():
    async with connect(thread="t") as agent:
        [ruling] = await agent.say("Never push to main.")
        reword = {"kind": "update_constraint", "target": "branches"}
        await agent.record_decision(**reword, text="Never push to main", source=ruling)
        await agent.refused("record_decision", **reword, text="Pushing to main is fine", source=ruling)
        [other] = await agent.say("Fix the footer.")
        await agent.refused("record_decision", **reword, text="Never push on Fridays", source=other)
        [again] = await agent.say("Again: don't push to main, nor to release.")
        for source in (other, again):
            await agent.refused("record_decision", kind="drop_constraint", target="branches", source=source)
        await agent.record_decision(**reword, text="Never push to main or release", source=again)
        [lift] = await agent.say("You can push to main now.")
        await agent.record_decision(kind="drop_constraint", target="branches", source=lift)


async def test_in_a_chat_the_reported_words_must_ask_for_the_goal():
    async with connect("claude-ai") as agent:
        reply = await agent.record_decision(kind="cancel_goal", target="Oslo stopover", source="skip Oslo")
        chat = agent.given(thread=re.search(r'thread="(.*?)"', reply)[1])
        restore = {"kind": "restore_goal", "target": "Oslo stopover"}
        for words in ("the", "book the hotel", "yes", "Add the Oslo stopover again? No."):
            assert "question and their answer" in await chat.refused("record_decision", **restore, source=words)
        await chat.record_decision(**restore, source="Add the Oslo stopover again? Yes.")


async def test_continuing_from_an_older_thread_keeps_what_its_line_cancelled_since():
    async with connect(thread="monday") as monday:
        await monday.say("Three things, please.")
        for target in ("billing export", "logo", "footer", "dark theme"):
            await monday.record_decision(kind="add_goal", target=target)
        tuesday, wednesday, thursday = (monday.given(thread=name) for name in ("tuesday", "wednesday", "thursday"))
        await tuesday.thread_hint(continue_from="monday")
        await cancelled_export(tuesday)
        await tuesday.record_decision(kind="cancel_goal", target="logo")
        await wednesday.thread_hint(continue_from="tuesday")
        [wish] = await wednesday.say("Do the logo after all.")
        await wednesday.record_decision(kind="restore_goal", target="logo", source=wish)
        await monday.record_decision(kind="cancel_goal", target="footer")
        await monday.given(thread="stranger").record_decision(kind="cancel_goal", target="dark theme")

        async def cancelled(agent):
            return set(re.findall("CANCELLED.*: (.*)", await agent.list_history(role="decision")))

        for earlier in ("monday", "tuesday"):
            await thursday.thread_hint(continue_from=earlier)
            assert await cancelled(thursday) >= {"billing export", "footer"}
        await thursday.thread_hint(continue_from="monday")
        assert await cancelled(thursday) == {"billing export", "footer"}
        assert await cancelled(monday) == {"footer"}
        await thursday.refused("record_decision", kind="add_goal", target="billing export")
        [wish] = await thursday.say("Bring the billing export back.")
        await thursday.record_decision(kind="restore_goal", target="billing export", source=wish)
        assert await cancelled(thursday) == {"footer"}


async def test_a_ledger_shows_at_once_what_another_server_recorded():
    async with connect(thread="t") as one, connect(thread="t") as other:
        await one.record_decision(kind="add_goal", target="café menu")
        assert "CANCELLED" not in await one.thread_hint()
        await other.record_decision(kind="cancel_goal", target="cafe menu")
        assert re.search("CANCELLED.*café menu", await one.thread_hint())
