"""Another process holds the write lock, and lets go only after the answer has come."""

import asyncio
import json
import sqlite3
from contextlib import closing, contextmanager

import pytest

from rethread.api import Rethread
from rethread.api.hooks.reminders import RECORD_REVERSAL
from tests.agents import connect, rethread
from tests.api.hooks.test_hooks import fire, payload, session  # noqa: F401
from tests.transcripts import ClaudeSession, CodexRollout

BEHIND = "History is behind"
READS = [
    ("thread_hint", {}, "Paint the hangar."),
    ("read_note", {"path": "plan.md"}, "first the schema"),
    ("search_history", {"query": "hangar"}, "Paint the hangar."),
    ("read_history", {"id": 1}, "Paint the hangar."),
    ("list_history", {"window": 1}, "Paint the hangar."),
    ("context_status", {}, "Window 1"),
]


@contextmanager
def locked(home):
    with closing(sqlite3.connect(home / "store" / "rethread.db")) as holder:
        holder.execute("BEGIN IMMEDIATE")
        yield


async def test_every_read_answers_from_what_is_stored_even_while_a_write_waits(home):
    rollout = CodexRollout(home)
    rollout.user("Paint the hangar.")
    async with connect("codex-mcp-client") as client:
        agent = client.given(rollout.meta)
        await agent.write_note(path="plan.md", text="first the schema")
        with locked(home):
            rollout.user("Forget the doors.")
            decision = {"kind": "cancel_goal", "target": "doors", "source": "Forget the doors."}
            waiting = asyncio.create_task(agent.record_decision(**decision))
            for tool, arguments, stored in READS:
                reply = await agent.call(tool, **arguments)
                assert stored in reply and BEHIND in reply, reply
            assert not waiting.done()
        assert BEHIND not in await waiting
        assert "Forget the doors." in await agent.search_history(query="doors", role="user")


async def test_a_thread_that_is_not_stored_yet_is_read_as_empty(home, store):
    rollout = CodexRollout(home)
    rollout.user("Paint the hangar.")
    async with connect("codex-mcp-client") as client, connect(thread=rollout.name) as by_name:
        agent = client.given(rollout.meta)
        with locked(home):
            for tool, arguments, _ in READS:
                assert BEHIND in await agent.call(tool, **arguments)
                assert BEHIND in await by_name.call(tool, **arguments)
            assert "Paint the hangar." in await agent.thread_hint()
        assert "Paint the hangar." in await agent.read_history(id=1)


@pytest.mark.parametrize("through", ["server", "command"])
async def test_a_hint_that_is_behind_says_so_and_the_whole_one_follows(session, home, through):  # noqa: F811
    async with connect("claude-code") as agent:

        async def hook(event, **fields):
            if through == "server":
                return await fire(agent, session, event, **fields)
            return rethread("hook", "claude-code", input=json.dumps(payload(session, event, **fields))).stdout

        await hook("PostToolBatch")
        with locked(home):
            session.user("Now oil the hinges.")
            hint = await hook("SessionStart", source="compact")
            assert all(words in hint for words in (BEHIND, "Paint the fence green.", "Now oil the hinges.")), hint
            session.compact()
            assert await hook("PostToolBatch") == ""
            assert RECORD_REVERSAL in await hook("UserPromptSubmit", prompt="Actually, forget the hinges.")
        hint = await hook("PostToolBatch")
        assert "window 2." in hint and BEHIND not in hint
        assert await hook("PostToolBatch") == ""


@pytest.mark.parametrize("command", [["hint"], ["show", "--items"], ["search", "fence"], ["export"]], ids=" ".join)
def test_a_command_prints_what_is_stored_and_says_that_it_is_behind(session, home, command):  # noqa: F811
    rethread("import")
    with locked(home):
        session.user("Now oil the hinges.")
        done = rethread(*command, "--thread", session.name)
    assert "Paint the fence green." in done.stdout
    assert BEHIND in done.stdout + done.stderr


async def test_a_clear_is_answered_at_once_and_linked_later(session, home, store):  # noqa: F811
    async with connect("claude-code") as agent:
        await fire(agent, session, "SessionEnd", reason="clear")
        after = ClaudeSession(home)
        with locked(home):
            assert session.name in await fire(agent, after, "SessionStart", source="clear")
        await fire(agent, after, "PostToolBatch")
    assert (await store.threads.named("local", after.name)).relation == "cleared"


def test_a_compaction_that_only_a_hook_tells_of_still_gets_its_hint(home):
    def hook(event):
        return rethread("hook", "cursor", input=json.dumps({"hook_event_name": event, "conversation_id": "c"})).stdout

    hook("sessionStart")
    with locked(home):
        hook("preCompact")
        hook("stop")
    assert "window 2." in hook("postToolUse")
    assert hook("postToolUse") == "{}"


async def test_the_budget_for_a_new_window_size_is_given_while_another_process_writes(home):
    async with Rethread.open() as library:
        await library.thread("t", context_window=50_000).append([{"role": "user", "content": "Paint the hangar."}])
        larger = library.thread("t", context_window=90_000)
        with locked(home):
            assert (await larger.budget()).context_window == 90_000
            assert "of 90,000 tokens" in await larger.call_tool("context_status")
