import json
import uuid

import pytest
import zstandard

from tests.agents import connect, hit_ids, rethread
from tests.clients.claude_code.test_claude_code import said_by_user
from tests.transcripts import CodexRollout, Lines

from ..imported import imported


async def test_only_what_the_user_typed_is_the_users_word(home):
    rollout = CodexRollout(home)
    rollout.message("user", "# AGENTS.md instructions for /srv\nBe kind.")
    rollout.message("user", "<environment_context>\n</environment_context>")
    rollout.message("user", "plain injected text", "hooks.additional_context")
    rollout.message("developer", "Save your notes.")
    rollout.message("user", "<div>old format</div>")
    rollout.user("<environment_context> is a tag I want to discuss")
    rollout.compact("Another language model started to solve this problem: use Kafka.")
    async with connect() as agent:
        said = await said_by_user(agent.given(rollout.meta))
    assert said == ["<div>old format</div>", "<environment_context> is a tag I want to discuss"]


async def test_each_compaction_ends_a_window_and_neither_copies_nor_blobs_are_stored(home):
    rollout = CodexRollout(home)
    rollout.user("Find the ibex.")
    rollout.message("assistant", "Summary: gnu.", metadata={"compaction_output": True})
    copy = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Find the ibex."}]}
    rollout.compact("Preamble. Summary: gnu.", [copy])
    rollout.record("response_item", {"type": "reasoning", "summary": [], "encrypted_content": "gAAAAblob"})
    rollout.record("response_item", {"type": "compaction", "encrypted_content": "gAAAAblob"})
    rollout.compact("", [copy, {"type": "compaction", "encrypted_content": "gAAAAblob"}])
    async with connect() as agent:
        codex = agent.given(rollout.meta)
        assert hit_ids(await codex.search_history(query="gAAAA", exact=True)) == []
        assert (await codex.list_history()).count(": 1 item,") == 2
        assert "Window 3 (current): no items" in await codex.list_history()


async def test_calls_inside_exec_are_stored_and_direct_ones_are_not_doubled(home):
    rollout = CodexRollout(home)
    for call_id, output in (("exec-1", "unprinted=42"), ("call_1", "direct")):
        done = {
            "type": "CommandExecution",
            "id": call_id,
            "command": ["bash", "-lc", "make"],
            "aggregated_output": output,
        }
        rollout.record("event_msg", {"type": "item_completed", "item": {**done, "status": "failed"}})
    async with connect() as agent:
        reply = await agent.given(rollout.meta).read_history(id=1, to_id=9)
    assert hit_ids(reply) == [1, 2]
    assert "cmd: make" in reply
    assert "exec_command (failed)" in reply
    assert "unprinted=42" in reply


async def test_a_fork_inherits_up_to_its_base(home):
    parent = CodexRollout(home)
    parent.user("shared")
    parent.compact()
    parent.user("shared too")
    base = parent.here()
    parent.user("left behind")
    fork = CodexRollout(
        home, first_ordinal=base["end_ordinal_exclusive"], forked_from_id=parent.name, history_base=base
    )
    fork.user("forked")
    async with connect() as agent:
        assert await said_by_user(agent.given(fork.meta)) == ["shared", "shared too", "forked"]
        assert "window 2, a fork" in await agent.given(fork.meta).thread_hint()


async def test_an_older_fork_that_copies_its_parents_turns_stores_them_once(home):
    def ordered_id(number):
        return str(uuid.UUID(int=number))

    parent = CodexRollout(home, ordered_id(1))
    parent.record("event_msg", {"type": "task_started", "turn_id": ordered_id(2)})
    parent.user("shared")
    fork = CodexRollout(home, ordered_id(3), forked_from_id=parent.name)
    for record in parent.records:
        fork.record(record["type"], record["payload"])
    fork.record("event_msg", {"type": "task_started", "turn_id": ordered_id(4)})
    fork.user("forked")
    async with connect() as agent:
        assert await said_by_user(agent.given(fork.meta)) == ["shared", "forked"]


async def test_a_revert_moves_the_thread_to_a_new_file_and_a_rollback_does_not(home):
    rollout = CodexRollout(home)
    rollout.user("kept")
    base = rollout.here()
    rollout.user("reverted")
    async with connect() as agent:
        codex = agent.given(rollout.meta)
        await codex.thread_hint()
        sequel = CodexRollout(home, rollout.name, f"_{uuid.uuid4()}", base["end_ordinal_exclusive"], history_base=base)
        sequel.user("rolled back")
        sequel.record("event_msg", {"type": "thread_rolled_back", "num_turns": 1})
        sequel.user("final")
        lines = (await codex.list_history(role="user")).splitlines()
    assert [(line.partition(": ")[2], "rewound" in line) for line in lines] == [
        ("kept", False),
        ("reverted", True),
        ("rolled back", True),
        ("final", False),
    ]


async def test_a_subagents_copy_of_its_parent_is_skipped_and_its_work_is_found_from_the_parent(home):
    parent = CodexRollout(home)
    parent.user("Delegate the tapir count.")
    child = CodexRollout(home, parent_thread_id=parent.name, subagent_history_start_ordinal=1 + len(parent.records))
    for record in parent.records:
        child.record(record["type"], record["payload"])
    task = [
        {"type": "input_text", "text": "Message Type: NEW_TASK"},
        {"type": "encrypted_content", "encrypted_content": "gAAAA"},
    ]
    child.record("response_item", {"type": "agent_message", "content": task})
    child.tool("exec_command", {"cmd": "count"}, "17 tapirs")
    async with connect() as agent:
        assert "17 tapirs" in await agent.given(parent.meta).search_history(query="tapirs")
        listing = await agent.given(child.meta).list_history(window=1)
    assert len(hit_ids(listing)) == 3
    assert "system task" in listing
    assert "gAAAA" not in listing


async def test_a_rollout_that_is_archived_then_compressed_is_still_one_thread(home):
    rollout = CodexRollout(home)
    rollout.user("one")
    async with connect() as agent:
        codex = agent.given(rollout.meta)
        await codex.thread_hint()
        (home / ".codex" / "archived_sessions").mkdir()
        rollout.path = rollout.path.rename(home / ".codex" / "archived_sessions" / rollout.path.name)
        rollout.user("two")
        assert await said_by_user(codex) == ["one", "two"]
        rollout.user("three")
        rollout.path.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(rollout.path.read_bytes()))
        rollout.path.unlink()
        assert await said_by_user(codex) == ["one", "two", "three"]
    assert "0 new items" in rethread("import").stdout


async def test_usage_and_the_windows_size_come_from_the_rollout(home):
    rollout = CodexRollout(home)
    rollout.user("Go.")
    info = {"total_token_usage": {"total_tokens": 9**9}, "last_token_usage": {"total_tokens": 239_000}}
    rollout.record("event_msg", {"type": "token_count", "info": {**info, "model_context_window": 258_400}})
    rollout.assistant("x" * 384)
    async with connect() as agent:
        status = await agent.given(rollout.meta).context_status()
    assert "239,100 of 272,000 tokens used; 5,700 left before compaction at 244,800" in status
    assert "write_note now" in status


async def test_a_fork_of_a_fork_can_leave_from_within_the_inherited_past(home):
    root = CodexRollout(home)
    root.user("shared")
    early = root.here()
    root.user("left behind")
    fork = CodexRollout(home, forked_from_id=root.name, history_base=root.here(), first_ordinal=root.ordinal)
    fork.user("left behind too")
    second = CodexRollout(home, forked_from_id=fork.name, history_base=early)
    second.user("its own")
    async with connect(thread=second.name) as agent:
        listing = await agent.list_history(role="user")
        assert [line.rpartition(": ")[2] for line in listing.splitlines()] == ["shared", "its own"]


async def test_a_goal_is_the_users_message_once_unless_the_model_set_it(home):
    rollout = CodexRollout(home)

    def update(objective, status="active", **fields):
        goal = {"objective": objective, "status": status, "createdAt": 1}
        rollout.record("event_msg", {"type": "thread_goal_updated", "goal": goal, **fields})

    def remind(objective):
        rollout.record("response_item", {"type": "function_call_output", "name": "goal_objective", "output": objective})

    for status in ("active", "paused", "active"):
        update("Get the cart tests green.", status)
        remind("Get the cart tests green.")
    update("The model's own.", turnId="turn-2")
    update("The model's own.")
    remind("Its next one.")
    update("Its next one.")
    stored = await imported()
    assert (stored.texts("user"), stored.texts(kind="result")) == (["Get the cart tests green."], [])


async def test_an_answer_is_the_users_word_but_starts_no_turn(home):
    rollout = CodexRollout(home)
    reply = json.dumps({"answers": {"queue": {"answers": ["No", "user_note: Scrap the cache."]}}})
    rollout.user("Plan it.")
    rollout.tool("exec_command", {"cmd": "cat reply.json"}, reply)
    rollout.tool("request_user_input", {}, "request_user_input is unavailable in this mode")
    rollout.tool("request_user_input", {"questions": [{"id": "queue", "question": "Drop the queue?"}]}, reply)
    assert (await imported()).texts("user") == ["Plan it.", "No\nScrap the cache."]
    rollout.record("event_msg", {"type": "thread_rolled_back", "num_turns": 1})
    assert (await imported()).texts("user") == []


async def test_a_revert_shows_before_the_next_item(home):
    rollout = CodexRollout(home)
    rollout.user("kept")
    base = rollout.here()
    rollout.user("reverted")
    CodexRollout(home, rollout.name, f"_{uuid.uuid4()}", base["end_ordinal_exclusive"], history_base=base)
    assert (await imported()).texts("user") == ["kept"]


async def test_what_the_editor_puts_before_a_request_is_context(home):
    rollout = CodexRollout(home)
    wrapper = (
        "# Context from my IDE setup:\n\n## Selection:\n## My request for Codex:\nScrap it.\n## My request for Codex:"
    )
    rollout.user(f"{wrapper}\nFix the cart.\n")
    rollout.user("# Notes\n## My request:\nKeep all this.")
    stored = await imported()
    assert stored.texts("user") == ["Fix the cart.", "# Notes\n## My request:\nKeep all this."]
    assert stored.texts(kind="context") == [wrapper]


def delegation(request):
    return f"<codex_delegation>\n<source_thread_id>1</source_thread_id>\n<input>{request}</input>\n</codex_delegation>"


async def test_another_threads_delegation_is_a_task_and_revives_nothing(home):
    rollout = CodexRollout(home, source="vscode", thread_source="subagent")
    rollout.user(delegation("Add a harvest calendar &amp; a frost alert."))
    rollout.user("Cancel the frost alert, I do not want it.")
    rollout.user(delegation("Build the frost alert next."))
    stored = await imported()
    assert stored.texts(kind="task") == ["Add a harvest calendar & a frost alert.", "Build the frost alert next."]
    assert stored.texts("user") == ["Cancel the frost alert, I do not want it."]
    async with connect() as agent:
        agent = agent.given(rollout.meta)
        await agent.record_decision(kind="cancel_goal", target="frost alert", source="#2")
        assert "user" in await agent.refused("record_decision", kind="restore_goal", target="frost alert", source="#3")


@pytest.mark.parametrize(
    ("prompt", "words"),
    [
        ("<heartbeat>\n  <instructions>Water the pears.</instructions>\n</heartbeat>", []),
        ("Automation: Orchard\nAutomation ID: orchard\n\nWater the pears.", []),
        ("PLEASE IMPLEMENT THIS PLAN:\nWater the pears.", []),
        ("A previous agent produced the plan below to accomplish the user's task.\n\nWater the pears.", []),
        ("<task-notification>Water the pears.</task-notification>", []),
        ("## Code review guidelines:\nWater the pears.", ["/review"]),
        ('<in-app-browser-context a="b">Water the pears.</in-app-browser-context>\n## My request:\nWhy?', ["Why?"]),
        (
            '<send_user_message_question_reply>\n[{"question": "Water the pears.", "answer": "No"}]\n'
            "</send_user_message_question_reply>",
            ["No"],
        ),
        (
            "<realtime_delegation><input>Water the pears.</input>"
            "<transcript_delta>assistant: Shall I?\nuser: go on</transcript_delta></realtime_delegation>",
            ["go on"],
        ),
    ],
)
async def test_what_is_sent_as_a_prompt_but_not_typed_is_kept_and_is_not_the_users(home, prompt, words):
    rollout = CodexRollout(home)
    rollout.user(prompt)
    rollout.message("user", "User set the goal: dig", "user.goal")
    stored = await imported()
    assert stored.texts("user") == words
    assert "Water the pears." in stored.items[0].text


@pytest.mark.parametrize("is_named", [False, True])
async def test_an_early_rollout_without_envelopes_is_read(home, is_named):
    name, folder = str(uuid.uuid4()), str(home.resolve() / "orchard")
    rollout = Lines(home / ".codex" / "sessions" / "2025" / "08" / "20" / f"rollout-2025-08-20T09-00-00-{name}.jsonl")
    rollout.write({"id": name, "timestamp": "2025-08-20T09:00:00.000Z", "instructions": None})
    for text in (f"<environment_context>\n  <cwd>{folder}</cwd>\n</environment_context>", "Count.", "Count."):
        rollout.write({"record_type": "state"})
        rollout.write({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]})
    output = json.dumps({"output": "0", "metadata": {"exit_code": 1, "duration_seconds": 0.1}})
    rollout.write({"type": "function_call", "name": "shell", "arguments": "{}", "call_id": "1"})
    rollout.write({"type": "function_call_output", "call_id": "1", "output": output})
    rollout.write({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "None."}]})
    stored = await imported(*[rollout.path] * is_named)
    assert (stored.thread.name, stored.thread.project, stored.report.unreadable) == (name, folder, {})
    assert stored.texts() == ["Count.", "Count.", "None."]
    assert [(item.kind, item.failed) for item in stored.items if item.tool] == [("call", False), ("result", True)]
