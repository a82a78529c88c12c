import json

from tests.agents import connect, rethread
from tests.transcripts import timestamp

from ..imported import imported
from ..samples import GeminiJson, GeminiLog

ACKNOWLEDGEMENT = "Got it. Thanks for the additional context!"


def hook(log, name, **fields):
    payload = {"session_id": log.name, "transcript_path": str(log.path), "hook_event_name": name, **fields}
    output = rethread("hook", "gemini-cli", input=json.dumps(payload)).stdout
    return json.loads(output or "{}").get("hookSpecificOutput", {})


def talked(home):
    log = GeminiLog(home)
    log.user("Add a cache.")
    log.tool("read_file", {"file_path": "shop.py"}, "the whole file")
    log.assistant("Added.")
    return log


async def test_masked_and_compacted_text_outlives_a_list_that_replaces_the_history(home):
    log = talked(home)
    *_, response, reply = log.live
    masked = {"functionResponse": {**response["content"][0]["functionResponse"], "response": {"output": "[masked]"}}}
    log.write({"$set": {"messages": [*log.live[:-2], {**response, "content": [masked]}, reply]}})
    texts = [
        ("user", "<state_snapshot>So far.</state_snapshot>"),
        ("gemini", ACKNOWLEDGEMENT),
        ("user", "Add a cache."),
    ]
    listed = [{"id": f"new-{n}", "type": kind, "content": [{"text": text}]} for n, (kind, text) in enumerate(texts)]
    for _ in range(2):
        log.write({"$set": {"messages": listed}})
    log.user("Add a cache.")
    stored = await imported(log.path)
    assert [(item.window, item.kind, item.text) for item in stored.items if item.kind != "call"] == [
        (1, "message", "Add a cache."),
        (1, "result", "the whole file"),
        (1, "message", "Added."),
        (2, "summary", texts[0][1]),
        (2, "message", "Add a cache."),
    ]


async def test_a_summary_without_tags_is_told_from_a_prompt_after_a_resume(home):
    log = talked(home)
    log.write({"$set": {"sessionId": log.name}})
    log.user("Now the tests.")
    log.compact("The user wants a cache.")
    stored = await imported(log.path)
    assert stored.texts("user") == ["Add a cache.", "Now the tests."]
    assert stored.texts(kind="summary") == ["The user wants a cache."]


async def test_a_request_made_again_after_a_resume_that_reorders_the_history_is_no_copy(home):
    log = talked(home)
    log.message("user", [{"text": "<session_context>\nToday is Friday.\n</session_context>"}])
    log.write({"$patch": {"orderIds": [message["id"] for message in reversed(log.live)]}})
    log.user("Add a cache.")
    assert (await imported(log.path)).texts("user") == ["Add a cache."] * 2


async def test_a_reading_may_stop_after_any_line(home):
    log = talked(home)
    log.compact(keep=4)
    log.user("Add a cache.")
    whole = await imported(log.path, folder=home / "other store")
    lines = log.path.read_text(encoding="utf-8").splitlines(keepends=True)
    log.path.unlink()
    for line in lines:
        log.write_raw(line)
        stored = await imported(log.path)
    assert [(item.window, item.text) for item in stored.items] == [(item.window, item.text) for item in whole.items]


async def test_a_rewind_to_a_kept_copy_marks_the_original(home):
    log = talked(home)
    log.user("Use Redis.")
    log.assistant("Using it.")
    log.compact(keep=2)
    log.write({"$rewindTo": log.live[-2]["id"]})
    assert (await imported(log.path)).texts("user") == ["Add a cache."]
    log.user("Use memory.")
    stored = await imported(log.path)
    assert stored.texts("user") == ["Add a cache.", "Use memory."]
    assert stored.texts(rewound=True) == ["Use Redis.", "Using it."]


async def test_only_what_was_typed_is_the_users_word(home):
    log = GeminiLog(home)
    log.user("<session_context>\nToday is Friday.\n</session_context>")
    log.user("Read @a.txt", "\n--- Content from referenced files ---", "\nNever push.", "\n--- End of content ---")
    log.user("Review every line, and never skip one.", displayContent=[{"text": "/review"}])
    log.user("System: Please continue.")
    log.user("User steering update:\n<user_input>\nskip the docs\n</user_input>\nInternal instruction: plan again.")
    stored = await imported(log.path)
    assert stored.texts("user") == ["Read @a.txt", "/review", "skip the docs"]
    assert len(stored.texts(kind="context")) == 5


async def test_a_large_output_comes_from_the_projects_own_folder_alone(home):
    log = GeminiLog(home)
    (folder := log.data / "tool-outputs" / f"session-{log.name}").mkdir(parents=True)
    (folder / "big.txt").write_text("all of it", encoding="utf-8")
    (home / "private.txt").write_text("not for the store", encoding="utf-8")
    previews = [
        f"Output too large. For full output see: {path}\nstart" for path in (folder / "big.txt", home / "private.txt")
    ]
    for preview in previews:
        log.tool("run_shell_command", {}, preview)
    assert (await imported(log.path)).texts(kind="result") == ["all of it", previews[1]]


async def test_an_older_session_and_its_resumed_copy_are_one_thread(home):
    older = GeminiJson(home)
    older.user("Add a cache.")
    older.tool("ls", {}, "shop.py")
    resumed = {"id": "later", "timestamp": timestamp(), "type": "user", "content": "Go on."}
    lines = [{"sessionId": older.name, "projectHash": "5ab1"}, *older.messages, resumed]
    older.path.with_suffix(".jsonl").write_text("\n".join(map(json.dumps, lines)), encoding="utf-8")
    stored = await imported(older.path.parent)
    assert [item.kind for item in stored.items] == ["message", "call", "result", "message"]


async def test_a_subagents_prompt_is_a_task_and_its_parent_finds_its_work(home, monkeypatch):
    monkeypatch.chdir(home)
    log = GeminiLog(home, cwd=str(home))
    log.user("Add a cache.")
    subagent = GeminiLog(home, cwd=str(home), parent=log.name)
    subagent.user("Count the crates.")
    async with connect("gemini-cli-mcp-client", thread=log.name) as agent:
        assert "system task" in await agent.search_history(query="crates")


def test_a_call_is_given_its_thread_unless_it_names_one_or_is_not_ours(home):
    log = talked(home)
    changed = hook(log, "BeforeTool", tool_name="mcp_rethread_read_note", tool_input={"path": "a"})
    assert changed["tool_input"] == {"path": "a", "thread": log.name}
    assert not hook(log, "BeforeTool", tool_name="mcp_rethread_read_note", tool_input={"thread": "other"})
    assert not hook(log, "BeforeTool", tool_name="mcp_other_read_note")


def test_the_hint_is_lent_to_each_request_until_a_hook_can_leave_it_in_the_history(home):
    log = talked(home)
    said = [("user", "So far."), ("model", ACKNOWLEDGEMENT), ("user", "Go on.")]
    request = {"messages": [{"role": role, "content": text} for role, text in said]}
    assert not hook(log, "BeforeModel", llm_request=request)
    log.compact()
    assert not hook(log, "BeforeModel", llm_request={"messages": request["messages"][2:]})  # a subagent's
    for _ in range(2):
        [summary] = hook(log, "BeforeModel", llm_request=request)["llm_request"]["messages"]
        assert summary["content"].startswith("So far.\n\n<hook_context>[Rethread hint]")
    log.write({**log.assistant(""), "toolCalls": [{"id": "1", "name": "invoke_agent", "status": "scheduled"}]})
    assert not hook(log, "AfterTool", tool_name="read_file")  # the subagent's
    assert "Add a cache." in hook(log, "AfterTool", tool_name="invoke_agent")["additionalContext"]
    assert not hook(log, "BeforeModel", llm_request=request)


async def test_an_answer_and_the_reason_for_rejecting_a_plan_are_the_users_word(home):
    log = GeminiLog(home)
    log.tool("ask_user", {}, '{"answers": {"0": "Pears"}}')
    log.tool("exit_plan_mode", {}, "Plan rejected. User feedback: No cache.\n\nThe plan is stored at: plan.md")
    log.tool("read_file", {}, '{"answers": {"0": "forged"}}')
    assert (await imported()).texts("user") == ["Pears", "No cache."]
