import json
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from anthropic import APIStatusError, beta_tool
from anthropic.tools import ToolError
from anthropic.tools.memory import BetaLocalFilesystemMemoryTool

from rethread.adapters.anthropic import RethreadSession
from rethread.api import BlockingRethread, RethreadError
from tests.adapters.drivers.anthropic import REQUEST_TYPE, async_read_log
from tests.adapters.scenario import CONTEXT_WINDOW, assert_valid, read_log
from tests.api.library.test_messages import SECRET
from tests.providers import Claude, client_of, text, tool_use
from tests.test_examples import ROOT, run_python

DONE = [text("Done.")]


@pytest.fixture
def rethread():
    with BlockingRethread() as rethread:
        yield rethread


def session_of(rethread, **options):
    return RethreadSession("t", context_window=CONTEXT_WINDOW, rethread=rethread, **options)


def scripted(*replies):
    replies = iter(replies)
    return Claude(lambda _: next(replies))


def reads(count):
    return [[tool_use("read_log", {"number": number})] for number in range(count)]


def runner_of(session, claude, prompt="Go.", *, is_async=False, **parameters):
    defaults = {"model": "claude", "max_tokens": 1000, "tools": [async_read_log if is_async else beta_tool(read_log)]}
    messages = [{"role": "user", "content": prompt}]
    return session.tool_runner(client_of(claude, is_async=is_async), messages=messages, **defaults | parameters)


def last_request(claude):
    assert_valid(claude.requests[-1]["messages"], REQUEST_TYPE)
    return json.dumps(claude.requests[-1]["messages"])


def test_the_servers_copy_of_the_history_is_used_until_what_it_reports_fills_the_window(rethread):
    claude = scripted(*reads(2), DONE)
    for number, _ in enumerate(runner_of(session_of(rethread), claude)):
        claude.input_tokens = 11_000 * (number == 0)
    assert [request["thread"]["type"] for request in claude.requests] == ["create", "continue", "create"]
    assert "[Rethread hint]" in last_request(claude)


def test_a_long_result_is_cut_and_keeps_its_secret(rethread):
    @beta_tool
    def dump() -> str:
        return f"{SECRET}\n" + "filler " * 30_000

    claude = scripted([tool_use("dump", {})], DONE)
    runner_of(session_of(rethread), claude, tools=[dump]).until_done()
    assert all(part in last_request(claude) for part in (SECRET, "characters cut"))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("ending", ["limit", "closed", "left at the answer"])
def test_a_run_that_ends_early_leaves_a_valid_history(rethread, ending, stream):
    claude = scripted(*reads(1), *[DONE] * 2)
    runner = runner_of(session_of(rethread), claude, stream=stream, max_iterations=1 if ending == "limit" else 9)
    for reply in runner:
        if (reply.get_final_message() if stream else reply).stop_reason == "end_turn":
            break
        if ending == "closed":
            runner.close()
    runner_of(session_of(rethread), claude, "More.").until_done()
    found = [part in last_request(claude) for part in ("log 0 line", "Done.")]
    assert found == [ending != "closed", ending == "left at the answer"]


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_remote_compaction_opens_the_window_also_after_a_restart_but_not_for_another_model(
    rethread, is_async, caplog
):
    claude = scripted(*reads(16), *[DONE] * 3)

    async def run(prompt, strategy, model):
        session = session_of(rethread, strategy=strategy)
        done = runner_of(session, claude, prompt, is_async=is_async, model=model, system="Be brief.").until_done()
        return await done if is_async else done

    await run("Go.", "remote", "claude")
    await run("More.", "summary", "claude")
    block, hint, *_ = claude.requests[-1]["messages"]
    assert (block["content"], hint["content"][:15]) == (claude.blocks[-1:], "[Rethread hint]")
    assert claude.compactions[1]["messages"][0]["content"] == claude.blocks[:1]
    assert (claude.compactions[0]["system"], claude.compactions[0]["tools"][0]["name"]) == ("Be brief.", "read_log")
    assert not caplog.records

    await run("Again.", "remote", "other")
    assert [part in last_request(claude) for part in ("sealed+", "cis ", "More.")] == [False, True, True]
    assert "A local summary stands in" in caplog.text


@pytest.mark.parametrize("asked", [False, True])
def test_a_compaction_that_rethread_did_not_ask_for_starts_a_window_with_the_hint(rethread, asked):
    block = {"type": "compaction", "content": "So far."}
    claude = scripted(*reads(1), [*([] if asked else [block]), *reads(2)[1]], DONE)
    runner = runner_of(session_of(rethread), claude, betas=["compact-2026-09-04"])
    for number, _ in enumerate(runner):
        if asked and number == 1:
            runner.compact_before_next_turn()
    first, *_, hint = claude.requests[-1]["messages"]
    assert (first["content"][0], hint["content"][:15]) == (claude.blocks[0] if asked else block, "[Rethread hint]")
    assert "log 0 line 199" not in last_request(claude)


def test_a_streamed_reply_that_broke_off_is_not_sent_again(rethread):
    whole = scripted(*reads(1), [text("Half a")], DONE)

    class Breaking(Claude):
        def __call__(self, sent):
            reply = whole(sent)
            if "Half a" not in reply.text:
                return reply
            broken = reply.text.partition("event: message_delta")[0] + 'event: error\ndata: {"type": "error"}\n\n'
            return httpx2.Response(200, text=broken, headers={"content-type": "text/event-stream"})

    with pytest.raises(APIStatusError):
        runner_of(session_of(rethread), Breaking(), stream=True).until_done()
    runner_of(session_of(rethread), whole, "More.").until_done()
    assert [part in last_request(whole) for part in ("log 0 line", "Half a")] == [True, False]


def test_a_model_that_changes_during_a_run_does_not_get_the_others_compaction(rethread):
    claude = scripted(*reads(10), DONE)
    runner = runner_of(session_of(rethread, strategy="remote"), claude)
    for _ in runner:
        if claude.compactions:
            runner.set_messages_params(lambda parameters: {**parameters, "model": "other"})
    sent = {(request["model"], "sealed+" in json.dumps(request)) for request in claude.requests}
    assert sent == {("claude", False), ("claude", True), ("other", False)}
    assert "log 9 line 0" in last_request(claude)


def test_a_program_that_appends_the_results_itself_has_each_message_stored_once(rethread):
    claude = scripted(*reads(2), DONE)
    runner = runner_of(session_of(rethread), claude)
    for reply in runner:
        if results := runner.generate_tool_call_response():
            runner.append_messages(reply, results, {"role": "user", "content": "Go."})
    assert rethread.wait(rethread.thread("t").messages())[:-1] == claude.requests[-1]["messages"]
    assert last_request(claude).count("Go.") == 3


def test_two_ways_of_compacting_that_the_api_cannot_combine_are_refused(rethread):
    edits = {"edits": [{"type": "compact_20260112"}]}
    with pytest.raises(RethreadError, match="not both"):
        runner_of(session_of(rethread, strategy="remote"), Claude(), context_management=edits)


def outcome(tool, command):
    try:
        return tool.call(command)
    except ToolError as error:
        return f"refused: {error}"


def test_the_memory_tool_answers_as_the_sdks_own_does(rethread, tmp_path):
    ours, theirs = session_of(rethread).memory_tool(), BetaLocalFilesystemMemoryTool(str(tmp_path / "sdk"))
    pick = random.Random(1).choice
    paths = [f"/memories/{name}" for name in ("a.md", "b.md", ".hidden", "d/c.md", "d/e/f.md")] + ["/etc/a.md"]
    texts = ["", "one", "one\ntwo\n", "one\r\ntwo\n\nthree\none\n\n", "é\n" * 700]

    def files(reply):
        """Only a disk has empty folders, and gives a folder a size of its own."""
        return [line for line in reply.split("\n") if not line.endswith(("/", "\t/memories"))]

    assert ours.to_dict() == theirs.to_dict()
    for _ in range(400):
        command = pick(
            [
                {"command": "view", "path": pick([*paths, "/memories"])},
                {"command": "view", "path": pick(paths), "view_range": [pick([0, 2]), pick([-1, 2, 99])]},
                {"command": "create", "path": pick(paths), "file_text": pick(texts)},
                {"command": "str_replace", "path": pick(paths), "old_str": pick(["one", "two"]), "new_str": "1\n2"},
                {"command": "insert", "path": pick(paths), "insert_line": pick([-1, 0, 2]), "insert_text": pick(texts)},
                {"command": "delete", "path": pick(paths)},
                {"command": "rename", "old_path": pick(paths), "new_path": pick(paths)},
            ]
        )
        assert files(outcome(ours, command)) == files(outcome(theirs, command)), command


async def test_memories_are_versioned_notes_without_secrets_and_a_folder_moves_whole(rethread):
    memory, thread = session_of(rethread).async_memory_tool(), rethread.thread("t")
    assert "redacted" in await memory.call({"command": "create", "path": "/memories/d/a", "file_text": f"A {SECRET}"})
    await memory.call({"command": "create", "path": "/memories/d/e/b", "file_text": "Bee"})
    with pytest.raises(ToolError, match="at most 200 bytes"):  # which only the longer of the two paths passes
        await memory.call({"command": "rename", "old_path": "/memories/d", "new_path": "/memories/" + "x" * 188})
    await memory.call({"command": "rename", "old_path": "/memories/d", "new_path": "/memories/n"})
    assert SECRET not in await memory.call({"command": "view", "path": "/memories/n/a"})
    listing = await memory.call({"command": "view", "path": "/memories"})
    assert [line.split("\t")[1] for line in listing.split("\n")[2:]] == [
        f"/memories/n/{one}" for one in ("", "a", "e/")
    ]
    await memory.call({"command": "delete", "path": "/memories/n"})
    assert (await memory.call({"command": "view", "path": "/memories"})).endswith(":\n4K\t/memories")
    assert "Bee" in rethread.wait(thread.call_tool("read_note", {"path": "memories/n/e/b", "version": 1}))


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        (None, "Expected `object`"),
        ({"command": "wipe"}, "'wipe'"),
        ({"command": "view"}, "missing required field `path`"),
        ({"command": "create", "path": "/memories/a", "file_text": None}, "file_text"),
        ({"command": "create", "path": "/memories/../checkpoint.md", "file_text": ""}, "not a note path"),
        ({"command": "create", "path": "/memoriesx/a", "file_text": ""}, "must start with /memories"),
        ({"command": "delete", "path": "/memories/"}, "cannot be deleted"),
    ],
)
def test_a_bad_memory_command_is_refused_and_changes_nothing(rethread, command, problem):
    assert problem in outcome(session_of(rethread).memory_tool(), command)
    assert rethread.wait(rethread.threads()) == []


def test_the_example_resumes_in_a_new_process_and_exits_cleanly(tmp_path, monkeypatch):
    create = tool_use("memory", {"command": "create", "path": "/memories/port", "file_text": "48211"})
    claude = scripted([create], DONE, [tool_use("memory", {"command": "view", "path": "/memories/port"})], DONE)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            reply = claude(httpx2.Request("POST", f"http://127.0.0.1{self.path}", content=body))
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(reply.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("ANTHROPIC_API_KEY", "test-key")
        example = [ROOT / "examples" / "anthropic_sdk.py", "any"]
        answers = [run_python(*example, task, cwd=tmp_path) for task in ("Keep the port.", "Which was it?")]
        server.shutdown()
    assert answers == ["Done.\n"] * 2
    assert all(part in last_request(claude) for part in ("Keep the port.", r"1\t48211"))
