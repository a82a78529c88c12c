"""What counts as Rethread's own, and so stays out of search and out of the user's words."""

import json
import re
import textwrap

import pytest

from tests.agents import connect, hit_ids, rethread, tool_use
from tests.transcripts import ClaudeSession

OLD_REQUEST = "Never use the walrus library, and build the export."
WORDS = "Forget the export, we need the narwhal report."
RECAP = f'[Rethread recap] Thread "old"\n#1 user: {OLD_REQUEST}\n\n#2 assistant: The walrus is gone.'


async def old_hint(agent):
    old = agent.given(thread="old")
    await old.say(OLD_REQUEST, "Done.")
    return await old.thread_hint()


async def users_words(agent):
    ids = hit_ids(await agent.list_history(role="user"))
    return [(await agent.read_history(id=item)).partition("\n")[2] for item in ids]


@pytest.mark.parametrize(
    ("command", "is_ours"),
    [
        ("rethread threads", True),
        ("rethread recap old", True),
        ("rethread search 'a; b' 2>&1 | head -5", True),
        ("cd /srv/shop && RETHREAD_HOME=/x ~/.local/bin/rethread hint; rethread notes\n", True),
        ("rethread threads; make test", False),
        ("rethread threads && make test", False),
        ("rethread hint || make test", False),
        ("rethread hint\nmake test", False),
        ("rethread hint & make test", False),
        ("make test; rethread hint", False),
        ("rethread threads | xargs make", False),
        ("rethread threads; grep FAILED test.log", False),
        ("cat saved-hint.txt test.log", False),
    ],
)
@pytest.mark.parametrize("opening", ["", "#1 user, 2027-01-01 10:00, window 1\n", '[Rethread hint] Thread "a"\n'])
async def test_a_command_is_ours_only_if_it_runs_nothing_else(command, is_ours, opening):
    call, result = tool_use("c", "Bash", {"command": command}, f"{opening}FAILED test_pelican")
    async with connect(thread="t") as agent:
        await agent.feed(call)
        output = await agent.feed(result)
        assert hit_ids(await agent.search_history(query="pelican")) == ([] if is_ours else output)


@pytest.mark.parametrize(("rest", "is_ours"), [("", True), ('await tools.exec_command({cmd: "make"})', False)])
async def test_a_script_is_ours_only_if_it_calls_no_other_tool(rest, is_ours):
    call = {"type": "custom_tool_call", "call_id": "c", "name": "exec"}
    async with connect(thread="t") as agent:
        _, output = await agent.feed(
            call | {"input": f"await tools.mcp__notes__read_note({{}}); {rest}"},
            {"type": "custom_tool_call_output", "call_id": "c", "output": "FAILED test_pelican"},
        )
        assert hit_ids(await agent.search_history(query="pelican")) == ([] if is_ours else [output])


@pytest.mark.parametrize(
    "paste",
    [
        lambda hint: f"{hint}\n\n{WORDS}",
        lambda hint: f"{hint}\n{WORDS}",
        lambda hint: f"{hint} {WORDS}",
        lambda hint: f"{WORDS} {hint}",
        lambda hint: f"{hint}\n{WORDS}\n{hint}",
        lambda hint: f"{hint}\n{WORDS}".replace("\n", "\r\n"),
        lambda hint: f"{textwrap.indent(hint, '  ')}\n{WORDS}",
        lambda hint: f"{hint.rpartition('All turns')[0]}\n{WORDS}",
        lambda _: f"{RECAP}\n\n{WORDS}",
        lambda _: f"{WORDS}\n{RECAP}",
        lambda _: f"[Rethread] About 900 tokens are left. Save the walrus.\n{WORDS}",
    ],
)
async def test_of_a_message_with_our_text_pasted_in_only_the_rest_is_the_users(paste):
    async with connect(thread="t") as agent:
        await agent.say(paste(await old_hint(agent)))
        assert await users_words(agent) == [WORDS]
        assert not hit_ids(await agent.search_history(query="walrus"))
        assert hit_ids(await agent.search_history(query="walrus", exact=True))
        await agent.record_decision(kind="cancel_goal", target="export", source=WORDS)
        await agent.refused("record_decision", kind="update_constraint", target="walrus", source=OLD_REQUEST)


async def test_a_message_that_is_all_ours_gives_the_user_no_words():
    async with connect(thread="t") as agent:
        hint = await old_hint(agent)
        window = await agent.compact(thread="old", summary="The walrus went.\n\nThe export is next.")
        assert OLD_REQUEST in window.partition("keep a checkpoint")[2]
        empty = re.sub(r"(?s)\n.*", '\nNothing is stored yet. As you work, keep a checkpoint: write_note(a="b")', hint)
        for text in (hint, f'{hint}\n[thread="old"]', empty, window, RECAP):
            await agent.say(text)
        assert await users_words(agent) == []


async def test_a_window_that_is_fed_back_does_not_ask_again_for_what_was_cancelled():
    async with connect(thread="t") as agent:
        await agent.say(OLD_REQUEST, "I will.", WORDS)
        await agent.record_decision(kind="cancel_goal", target="export", source=WORDS)
        window = json.loads(await agent.compact(summary="The report is next.", format="messages"))
        await agent.feed(*window, {"role": "user", "content": "Go on."})
        assert hit_ids(await agent.list_history(role="user", window=2)) == hit_ids(
            await agent.search_history(query="Go on.", exact=True)
        )
        await agent.refused("record_decision", kind="restore_goal", target="export", source="build the export")


async def test_a_mention_of_a_mark_is_the_users():
    said = ["[Rethread hint] is too long, shorten it.", "What does [Rethread recap] mean?"]
    async with connect(thread="t") as agent:
        for text in said:
            await agent.say(text)
        assert await users_words(agent) == said


async def test_a_transcript_with_a_pasted_hint_is_stored_once_also_by_its_fork(home):
    session = ClaudeSession(home)
    async with connect() as agent:
        session.user(f"{await old_hint(agent)}\n{WORDS}")
        session.assistant("I will.")
        fork = session.fork(session.records)
        fork.user("Go on.")
        rethread("import")
        assert await users_words(agent.given(thread=fork.name)) == [WORDS, "Go on."]
        assert len(hit_ids(await agent.search_history(query="Rethread hint", exact=True, scope="all"))) == 1
