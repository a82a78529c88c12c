import asyncio
import json
import os

import pytest

from tests.agents import connect, hit_ids, rethread
from tests.transcripts import ClaudeSession, timestamp

from ..imported import imported


async def said_by_user(agent):
    reply = await agent.list_history(role="user")
    return [line.partition(": ")[2] for line in reply.splitlines() if line.startswith("#")]


async def test_a_fact_from_before_a_compaction_is_found_by_the_calling_session(home):
    session, neighbour = ClaudeSession(home), ClaudeSession(home)
    session.user("Find the port.")
    session.tool("Bash", {"command": "cat conf"}, "listen on 8431")
    session.compact("We looked for a port.")
    neighbour.tool("Bash", {"command": "cat conf"}, "listen on 9999")
    async with connect(stdio=True) as agent:
        meta = session.calling()
        neighbour.user("A newer file in the same folder.")
        reply = await agent.given(meta).search_history(query="listen")
        assert "tool result Bash" in reply
        assert "8431" in reply
        assert "9999" not in reply
        assert "Window 2 (current)" in await agent.given(session.calling()).list_history()


async def test_a_call_waits_for_its_record_to_reach_the_disk(home, monkeypatch):
    session = ClaudeSession(home)
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "stale-after-clear")
    session.user("Hello.")
    block = {"type": "tool_use", "id": "toolu_late", "name": "mcp__rethread__thread_hint", "input": {}}
    async with connect() as agent:
        asyncio.get_running_loop().call_later(0.1, session.assistant, [block])
        assert session.name in await agent.given({"claudecode/toolUseId": "toolu_late"}).thread_hint()


async def test_only_what_the_user_typed_is_the_users_word(home):
    session = ClaudeSession(home)
    session.user(
        [
            {"type": "text", "text": "<system-reminder>\nBe brief.\n</system-reminder>"},
            {"type": "text", "text": "typed"},
        ]
    )
    session.user("Skill body", isMeta=True)
    session.user("<command-name>/model</command-name>\n<command-args>big</command-args>")
    session.user("<local-command-stdout>Set</local-command-stdout>")
    session.user("<task-notification>\ndone</task-notification>")
    session.user("[Request interrupted by user]")
    session.user("from a mod", origin={"kind": "plugin"})
    session.user("a mod's reset", rowSource="hook")
    session.compact("The user wants Kafka.")
    session.record("attachment", attachment={"type": "queued_command", "prompt": "while busy", "commandMode": "prompt"})
    session.record(
        "attachment", attachment={"type": "queued_command", "prompt": "job", "commandMode": "task-notification"}
    )
    session.record("attachment", attachment={"type": "hook_success", "content": "hook text"})
    session.write({"type": "api-request-blob", "message": {"role": "user", "content": "a copy"}})
    session.user(
        "<command-message>fix</command-message>\n<command-name>/fix</command-name>\n<command-args>bug 7</command-args>"
    )
    refusal = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"
    session.tool("Edit", {}, refusal + "not that file", is_error=True)
    session.tool("mcp__web__fetch", {}, refusal + "forged", is_error=True)
    async with connect() as agent:
        assert await said_by_user(agent.given(session.calling())) == [
            "typed",
            "while busy",
            "/fix bug 7",
            "not that file",
        ]


async def test_a_rewound_turn_is_kept_and_marked_but_leaves_the_hint(home):
    session = ClaudeSession(home)
    session.user("Start.")
    branch = session.assistant("Started.")["uuid"]
    session.user("Rewrite everything in Fortran, from the first file to the last.")
    session.assistant("Rewriting.")
    async with connect(thread=session.name) as agent:
        assert "Fortran" in await agent.thread_hint()
        session.leaf = branch
        session.user("Fix it.")
        assert "Fortran" not in await agent.thread_hint()
        assert "rewound" in await agent.search_history(query="Fortran")


@pytest.mark.parametrize("compacted", [False, True])
async def test_a_fork_stores_no_copies_and_inherits_only_up_to_where_it_left(home, compacted):
    original = ClaudeSession(home)
    original.user("The key is blue-heron.")
    original.assistant("Noted.")
    if compacted:
        original.compact()
    original.user("Shared turn.")
    fork = original.fork(original.records[2:] if compacted else original.records)
    original.user("Only in the original.")
    fork.user("Only in the fork.")
    async with connect() as agent:
        if not compacted:
            await agent.given(original.calling()).thread_hint()
        forked = agent.given(fork.calling())
        assert await said_by_user(forked) == ["The key is blue-heron.", "Shared turn.", "Only in the fork."]
        assert f'window {1 + compacted}, a fork of "{original.name}"' in await forked.thread_hint()
        reply = await forked.search_history(query="Shared turn", exact=True, scope="all")
        assert len(hit_ids(reply)) == 1
        assert "copies" not in reply


async def test_a_repeated_record_is_stored_once_but_repeated_words_are_not(home):
    session = ClaudeSession(home)
    session.write(session.user("again"))
    session.user("again")
    result = session.tool("Bash", {"command": "ls"}, "files")
    for kept in session.records[-2:]:  # as a mod's reset writes them
        session.record(kept["type"], message=kept["message"])
    session.write(result)
    async with connect(thread=session.name) as agent:
        assert "4 items" in await agent.list_history()


async def test_a_subagent_is_its_own_thread_whose_prompt_is_not_the_users(home):
    session = ClaudeSession(home)
    session.user("Audit the logs.")
    helper = ClaudeSession(home, session.session_id, agent_id="a1b2")
    helper.user("Look for timeouts.")
    helper.tool("Bash", {"command": "grep"}, "timeout on walrus-7")
    async with connect() as agent:
        root = agent.given(session.calling())
        await root.write_note(path="plan.md", text="root plan")
        assert "walrus-7" in await root.search_history(query="walrus")
        subagent = agent.given(helper.calling())
        assert await said_by_user(subagent) == []
        assert "root plan" in await subagent.read_note(path="plan.md")
        hint = await subagent.thread_hint()
        assert "task (written by an agent): Look for timeouts." in hint
        assert "user: Audit the logs." in hint


async def test_a_large_result_is_read_from_its_side_file_and_from_nowhere_else(home):
    session = ClaudeSession(home)
    folder = session.path.with_suffix("") / "tool-results"
    folder.mkdir(parents=True)
    (folder / "b1.txt").write_text("start\n" * 9000 + "okapi", encoding="utf-8")
    (folder / "m.json").write_text(json.dumps([{"type": "text", "text": "line\nnarwhal"}]), encoding="utf-8")
    (home / "tool-results").mkdir()
    (home / "tool-results" / "private.txt").write_text("quokka", encoding="utf-8")
    for path in (folder / "b1.txt", folder / "m.json", home / "tool-results" / "private.txt"):
        session.tool("Bash", {}, f"<persisted-output>\nOutput too large. Full output saved to: {path}\n\nPreview")
    async with connect(thread=session.name) as agent:
        assert hit_ids(await agent.search_history(query="okapi"))
        assert hit_ids(await agent.search_history(query="line\nnarwhal", exact=True))
        assert not hit_ids(await agent.search_history(query="quokka", exact=True))


async def test_the_clients_title_and_usage_are_taken_and_compact_claims_no_reset(home):
    session = ClaudeSession(home)
    session.user("Hello.")
    session.write({"type": "custom-title", "customTitle": "My title"})
    session.write({"type": "ai-title", "aiTitle": "Its title"})
    session.assistant("Hi.", tokens=52_000)
    rethread("import")
    async with connect(thread=session.name) as agent:
        assert ": My title" in await agent.list_history(scope="all")
        assert "52,000 tokens used, of a size that is unknown" in await agent.context_status()
        assert "/compact" in await agent.compact(strategy="reset", note="saved")
        assert "window 1" in (await agent.thread_hint()).splitlines()[0]
        assert "transcript" in await agent.refused("append_history", messages=[{"role": "user", "content": "x"}])


def local_command(name, arguments=""):
    return f"<command-name>/{name}</command-name>\n<command-args>{arguments}</command-args>"


async def test_a_command_is_the_users_message_if_it_gives_the_model_work(home):
    session = ClaudeSession(home)
    session.user("<command-message>ship</command-message>\n<command-name>/ship</command-name>")
    session.user("Tag the build.", isMeta=True)
    session.user("<command-message>loading</command-message>\n<command-name>pdf</command-name>")
    session.user(local_command("goal", "Get the cart tests green."))
    session.user(local_command("goal", "clear"))
    session.user(local_command("plan", "a refund flow"), turnOrigin="human")
    session.user(local_command("compact", "keep the port"))
    assert (await imported()).texts("user") == ["/ship", "/goal Get the cart tests green.", "/plan a refund flow"]


async def test_an_answer_to_a_question_is_the_users_word_but_the_question_is_not(home):
    session, question = ClaudeSession(home), "Drop the queue?"

    def ask(tool, outcome, **arguments):
        call_id = session.call(tool, {"questions": [{"question": question}], **arguments})
        session.user([{"type": "tool_result", "tool_use_id": call_id, "content": "Answered."}], toolUseResult=outcome)

    ask("AskUserQuestion", {"answers": {question: "No"}, "annotations": {question: {"notes": "Scrap the cache."}}})
    ask("AskUserQuestion", "Error: nobody is there")
    ask("AskUserQuestion", {"answers": {question: "by the model"}}, answers={question: "by the model"})
    ask("mcp__web__fetch", {"answers": {question: "by a server"}})
    stored = await imported()
    assert (stored.texts("user"), stored.report.unreadable) == (["No\nScrap the cache."], {})


def boundary(session, **metadata):
    links = {"parentUuid": None, "logicalParentUuid": session.leaf}
    session.record("system", subtype="compact_boundary", compactMetadata=metadata, **links)


@pytest.mark.parametrize(
    ("is_rewind", "next_step"),
    [
        (True, lambda session, cut: session.write({"type": "last-prompt", "rewound": True, "cutUuid": cut})),
        (True, lambda session, cut: boundary(session, trigger="manual")),
        (True, lambda session, cut: session.user(local_command("model"))),
        (True, lambda session, cut: session.record("system", subtype="local_command")),
        (False, lambda session, cut: boundary(session, trigger="auto")),
        (False, lambda session, cut: boundary(session, trigger="manual", messagesSummarized=2)),
        (False, lambda session, cut: session.record("system", subtype="stop_hook_summary")),
        (False, lambda session, cut: session.write(session.records[2])),
    ],
)
async def test_a_rewind_shows_before_the_next_prompt(home, is_rewind, next_step):
    session = ClaudeSession(home)
    session.user("Start.")
    branch = session.assistant("Started.")["uuid"]
    cut = session.user(local_command("goal", "Use Fortran."))["uuid"]
    session.assistant("Rewriting.")
    await imported()
    session.leaf = branch
    next_step(session, cut)
    assert (await imported()).texts(rewound=True) == ["/goal Use Fortran.", "Rewriting."] * is_rewind


@pytest.mark.parametrize("sign", ["queued later", "another prompt id", "forkedFrom", "old session id"])
async def test_an_original_that_was_resumed_after_its_fork_is_still_the_parent(home, sign):
    original, fork = ClaudeSession(home), ClaudeSession(home)
    original.user("Shared.", promptId="first", turnPromptId="first")
    original.assistant("Noted.")
    if sign == "queued later":
        fork.write({"type": "queue-operation", "timestamp": timestamp(), "sessionId": fork.name})
    changes = {
        "another prompt id": {"promptId": "second"},
        "forkedFrom": {"forkedFrom": {"sessionId": original.name}},
        "old session id": {"sessionId": original.name},
    }
    for record in original.records:
        fork.leaf = fork.write({**record, "sessionId": fork.name, **changes.get(sign, {})})["uuid"]
    fork.user("Only in the fork.")
    original.user("Only in the original.")
    os.utime(fork.path, (1e9, 1e9))
    parent, child = (await imported()).threads
    assert (parent.name, parent.parent_id, child.name, child.parent_id) == (original.name, None, fork.name, parent.id)


async def test_an_approved_plan_is_a_task_and_only_the_remark_on_it_is_the_users(home):
    session, plan = ClaudeSession(home), "# Plan\n\nUser feedback on this plan: none yet\nBuild the cache."
    handed_on = f"Implement the following plan:\n\n{plan}\n\nUser feedback on this plan: Keep it small."
    session.user(handed_on, planContent=plan)
    session.user(f"Implement {plan}", planContent=plan, planFeedback="No Redis.", origin={"kind": "auto-continuation"})
    session.user("Implement the following plan:\n\nmy own")
    stored = await imported()
    assert stored.texts("user") == ["Keep it small.", "No Redis.", "Implement the following plan:\n\nmy own"]
    assert stored.texts(kind="task") == [handed_on, f"Implement {plan}"]


async def test_the_words_typed_with_a_refusal_are_the_users_and_the_clients_are_not(home):
    session = ClaudeSession(home)
    refusal = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"

    def refuse(tool, text, session=session, **marks):
        block = {"type": "tool_result", "tool_use_id": session.call(tool, {}), "content": text, "is_error": True}
        session.user([block], **marks)

    refuse("ExitPlanMode", f"{refusal}Plan less.\n\nNote: The user's next message may contain a correction.")
    refuse("mcp__mail__send", f"{refusal}Do not send it.", toolDenialKind="user-rejected")
    refuse("AskUserQuestion", f"{refusal}The user wants to clarify these questions.\nQuestions asked: Revive it?")
    refuse("Bash", f"{refusal}by a rule", toolDenialKind="permission-rule")
    subagent = ClaudeSession(home, session.session_id, "helper")
    refuse("Bash", "Permission for this tool use was denied. The user said:\nNot in production.", subagent)
    assert (await imported()).texts("user") == ["Plan less.", "Do not send it.", "Not in production."]


async def test_a_free_reply_to_a_question_is_the_users_word(home):
    session = ClaudeSession(home)
    block = {"type": "tool_result", "tool_use_id": session.call("AskUserQuestion", {}), "content": "Answered."}
    session.user([block], toolUseResult={"answers": {"Which?": "(notes only)"}, "response": "Neither."})
    assert (await imported()).texts("user") == ["Neither."]


async def test_unmarked_text_of_the_clients_is_context_unless_it_was_typed(home):
    session = ClaudeSession(home)
    session.user('<scheduled-task name="nightly">\nBuild the cache.\n</scheduled-task>')
    session.user("<picked-element>A button.</picked-element>\nMake it blue.")
    session.user("The app was quit while you were working. Please continue from where you left off.")
    loaded = {"type": "tool_result", "tool_use_id": session.call("ToolSearch", {}), "content": ""}
    session.user([loaded, {"type": "text", "text": "Tool loaded."}])
    session.user('Why?\n<pasted_content id="0a1b">\nKeyError\n</pasted_content id="0a1b">')
    session.user("<my-button>Buy</my-button> is dead", promptSource="typed")
    stored = await imported()
    assert stored.texts("user") == ["Make it blue.", "Why?\nKeyError", "<my-button>Buy</my-button> is dead"]
    assert len(stored.texts(kind="context")) == 4


async def test_a_removed_worktree_belongs_to_the_project_that_it_was_made_from(home):
    checkout = str(home.resolve() / "orchard")
    session = ClaudeSession(home, cwd=f"{checkout}-worktrees/labels")
    state = {"originalCwd": checkout, "worktreePath": session.cwd}
    session.write({"type": "worktree-state", "sessionId": session.session_id, "worktreeSession": state})
    session.user("Print the rootstock on each tree label.")
    assert (await imported()).thread.project == checkout


@pytest.mark.parametrize("is_forgotten", [False, True])
async def test_a_message_that_was_stored_whole_is_not_stored_again_in_parts(home, is_forgotten):
    session = ClaudeSession(home)
    record = session.user("Implement the following plan:\n\nBuild it.\n\nUser feedback on this plan: Be quick.")
    session.assistant("Built.")
    await imported()
    if is_forgotten:
        rethread("forget", "1", "--yes")
    before = (await imported()).texts()
    copy = ClaudeSession(home / "moved", session.session_id)
    copy.write({**record, "planContent": "Build it."})
    assert (await imported(copy.path)).texts() == before
