"""The current window: in the process that runs the agent, and after a restart."""

import json
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from rethread.api import Rethread, RethreadError
from rethread.api.window.originals import Originals
from tests.agents import connect, parse_call, rethread, tool_use
from tests.api.sync.machines import joined_machines, sync_all
from tests.api.tools.test_compact import assert_each_call_is_followed_by_its_result, user
from tests.api.tools.test_notes import body_of
from tests.postgres import sqlite_file, url_for

SECRET = "ghp_" + "a1B2c3D4e5F6" * 3
PIXELS = "UGl4ZWxz" * 50
SEALED = "U2VhbGVk" * 20 + SECRET  # a blob may look like a secret by chance
REPLY = {"role": "assistant", "content": "Done."}


def claude_step(thought="Let me look at the folder first.", id_="c"):
    thinking = {"type": "thinking", "thinking": thought, "signature": SEALED}
    use = {"type": "tool_use", "id": id_, "name": "ls", "input": {"path": "."}}
    result = {"type": "tool_result", "tool_use_id": id_, "content": "a.txt"}
    return [{"role": "assistant", "content": [thinking, use]}, user([result])]


STEPS = {
    "claude": claude_step(),
    "responses": [
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SEALED},
        {"type": "custom_tool_call", "id": "ctc_1", "call_id": "c", "name": "patch", "input": "*** Begin " * 9},
        {"type": "custom_tool_call_output", "call_id": "c", "output": [{"type": "input_text", "text": "ok"}]},
    ],
    "gemini": [
        {"role": "model", "parts": [{"function_call": {"name": "ls", "args": {}}, "thought_signature": b"\xff\0"}]},
        {"role": "user", "parts": [{"function_response": {"name": "ls", "response": {"files": ["a.txt"]}}}]},
    ],
    "chat": [
        {
            "role": "assistant",
            "reasoning_content": "Hm.",
            "new_field": [1, None],
            "tool_calls": [{"id": "c", "type": "function", "function": {"name": "ls", "arguments": '{ "a" :"é"}'}}],
        },
        {"role": "tool", "tool_call_id": "c", "content": "a.txt"},
    ],
}


async def after_restart():
    async with Rethread.open() as library:
        return await library.thread("t").messages()


def store_bytes(home):
    return _files_bytes(home) + (sqlite_file(home / "store").read_bytes() if url_for(home / "store") else b"")


def _files_bytes(home):
    """Read by another process, since closing a file here would drop SQLite's locks on it."""
    files = "(path for path in pathlib.Path(sys.argv[1]).rglob('*') if path.is_file())"
    code = f"import pathlib, sys; sys.stdout.buffer.writelines(map(pathlib.Path.read_bytes, {files}))"
    return subprocess.check_output([sys.executable, "-S", "-c", code, home / "store"])


@pytest.fixture
async def thread():
    async with Rethread.open() as library:
        yield library.thread("t", context_window=20_000)


@pytest.mark.parametrize("api", STEPS)
async def test_messages_come_back_as_given_also_when_kept_over_a_compaction(thread, api):
    given = [{"role": "system", "content": [{"type": "text", "text": "Be brief."}]}, user("Look."), *STEPS[api]]
    assert await thread.messages() == []
    await thread.append(given)
    assert await after_restart() == given
    window = await thread.compact("summary", keep="tail")
    assert (window.system, window.messages[:1] + window.messages[3:]) == ("Be brief.", given)
    await thread.append(STEPS[api])
    assert await after_restart() == window.messages + STEPS[api]


async def test_a_text_is_stored_once(thread, home):
    text = random.Random(1).randbytes(4000).hex()
    parts = [{"type": "text", "text": text}, {"type": "text", "text": text[::-1]}]
    await thread.append([user(parts), *tool_use("c", "write", {"text": text}, text), *claude_step(text)])
    with closing(sqlite3.connect(home / "store" / "rethread.db")) as database:
        assert database.execute("SELECT sum(length(provider_fields)) FROM items").fetchone()[0] < 1200


@pytest.mark.parametrize(
    "message",
    [
        user(
            [
                {"type": "text", "text": SECRET},
                {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXELS}"}},
            ]
        ),
        user(
            [
                {"type": "input_text", "text": SECRET},
                {"type": "input_image", "image_url": f"data:image/png;base64,{PIXELS}"},
            ]
        ),
        user([{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXELS}}, SECRET]),
        {"role": "user", "parts": [{"text": SECRET}, {"inlineData": {"mimeType": "image/png", "data": PIXELS}}]},
        {"role": "user", "content": "See.", "images": [PIXELS], "metadata": {"note": SECRET}},
    ],
)
@pytest.mark.parametrize("keep", ["user", "tail"])
async def test_a_running_agent_keeps_its_secrets_and_images_and_the_store_gets_neither(thread, home, message, keep):
    await thread.append([message])
    assert await thread.messages() == [message]
    assert message in (await thread.compact("summary", keep=keep)).messages
    [stored] = [json.dumps(one) for one in await after_restart() if "[Rethread" not in json.dumps(one)]
    assert ("[redacted: github token]" in stored, "[image: " in stored) == (True, True)
    assert not any(text.encode() in store_bytes(home) for text in (SECRET, PIXELS[:40]))


async def test_a_secret_that_only_shows_in_its_whole_item_is_not_left_in_the_shape(thread, home):
    lines = ["-----BEGIN RSA PRIVATE KEY-----", "MIIEowIBAAKCAQEA7bq9" * 3, "-----END RSA PRIVATE KEY-----"]
    await thread.append([user([{"type": "text", "text": line} for line in lines])])
    assert await after_restart() == [user("[redacted: private key]")]
    assert lines[1].encode() not in store_bytes(home)


async def test_a_cut_output_keeps_its_secret_and_its_marker_reads_exactly_what_is_missing(thread):
    output = f"{SECRET}\n" + "".join(f"{number:07}\n" for number in range(9000))
    shown = (await thread.append(tool_use("c", "cat", {}, output))).messages
    assert await thread.messages() == shown
    head, marker, tail = (shown[1]["content"].replace(" …]\n", "\n[… ")).split("\n[… ")
    tool, arguments = parse_call(marker.partition("cut: ")[2])
    assert head + body_of(await thread.call_tool(tool, {**arguments, "max_bytes": 40_000})) + tail == output


async def test_signed_thinking_that_held_a_secret_comes_back_as_a_record_without_its_signature(thread, home):
    given = [user("Look."), *claude_step(f"The key is {SECRET}.")]
    await thread.append(given)
    assert await thread.messages() == given
    _, record, notice = await after_restart()
    assert record == {
        "role": "assistant",
        "content": '[Record of call #3: ls({"path":"."}). The tool returned:]\na.txt',
    }
    assert SEALED[:40].encode() not in store_bytes(home)
    await thread.append(claude_step(id_="d"))
    assert await after_restart() == [given[0], record, notice, *claude_step(id_="d")]


async def test_signatures_reach_no_tool_or_export_and_go_with_any_forgetting(thread, home):
    appended = await thread.append([user("An aside."), user("Look."), *claude_step()])
    assert SEALED.encode() in store_bytes(home)
    async with connect(thread="t") as agent:
        await thread.compact("summary", keep="tail")
        shown = [await agent.compact(format="messages"), await agent.search_history(query=SEALED[:16], exact=True)]
    assert "Look." in shown[0] and shown[1].startswith("No match")
    shown += [rethread("export", "-f", "jsonl").stdout, rethread("show", "t", "--items", "--json").stdout]
    assert not any(text in "".join(shown) for text in (SEALED[:40], "provider_fields"))
    rethread("forget", appended.first_id, "--yes")
    assert SEALED[:40].encode() not in store_bytes(home)
    [hint] = await thread.messages()
    assert ("Look." in hint["content"], "aside" in hint["content"]) == (True, False)


async def test_signatures_sent_over_mcp_are_not_stored(home):
    async with connect(thread="t") as agent:
        await agent.feed(user("Look."), *claude_step())
    assert SEALED[:40].encode() not in store_bytes(home)


async def test_a_restored_thread_has_a_valid_window(thread, tmp_path):
    await thread.append([user("Look.")])
    await thread.compact("summary")
    await thread.append([user("Again."), *claude_step()])
    rethread("export", tmp_path / "all.jsonl")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RETHREAD_HOME", str(tmp_path / "other"))
        rethread("import", tmp_path / "all.jsonl")
        window = await after_restart()
    assert [message["content"][:15] for message in window] == [
        *("[Rethread hint]", "Again.", "[Record of call", "[Rethread] Thos")
    ]


async def test_a_window_that_loses_its_shapes_keeps_its_summary_and_every_tools_output(thread):
    await thread.append([user("Look.")])
    await thread.compact(summary="The lock is on invoices.")
    ran = {"type": "mcp_call", "id": "m", "name": "jobs", "arguments": "{}", "output": "job 8817"}
    await thread.append([user("Again."), {"role": "tool", "content": "job 8818 waits"}, user("And?"), ran, REPLY])
    aside = await thread.append([user("An aside.")])
    rethread("forget", aside.first_id, "--yes")
    _, summary, _, result, _, call, _ = await after_restart()
    assert summary["content"].endswith("The lock is on invoices.")
    assert (call["role"], "job 8817" in call["content"]) == ("assistant", True)
    assert result == {"role": "assistant", "content": "[Record of result #5. The tool returned:]\njob 8818 waits"}


async def test_the_hint_that_stands_in_for_a_lost_opening_stays_the_same(thread, monkeypatch):
    await thread.append([user("Look at the invoices.")])
    await thread.compact(note="The lock is on invoices.")
    aside = await thread.append([user("An aside.")])
    rethread("forget", aside.first_id, "--yes")
    [hint] = await thread.messages()
    assert all(words in hint["content"] for words in ("Look at the invoices.", "The lock is on invoices."))
    await thread.append([user("Never touch the ledger."), REPLY])
    await thread.call_tool("write_note", {"path": "checkpoint.md", "text": "The lock is gone."})
    assert "Error" not in await thread.call_tool("record_decision", {"kind": "add_goal", "target": "refunds"})
    later = time.time() + 7200
    monkeypatch.setattr(time, "time", lambda: later)
    assert (await thread.messages())[0] == (await after_restart())[0] == hint


async def test_a_result_with_no_id_is_not_taken_for_that_of_a_call_that_the_api_ran(thread):
    ran = {"type": "mcp_call", "id": "m", "name": "jobs", "arguments": "{}", "output": "job 8817"}
    result = {"role": "tool", "content": "job 8818 waits"}
    await thread.append([user("Look."), ran, result])
    kept = (await thread.compact("summary", keep="tail")).messages
    assert result not in kept
    aside = await thread.append([user("Again."), ran, user("And?"), result, REPLY, user("An aside.")])
    rethread("forget", aside.last_id, "--yes")
    call, _, record, _ = (message["content"] for message in (await after_restart())[-4:])
    assert ("8818" in call, record.startswith("[Record of result"), "8818" in record) == (False, True, True)


async def test_a_synced_machine_has_the_same_window(tmp_path):
    async with joined_machines(tmp_path, 2) as (_, here, there):
        await there.say("So that the ids differ.", thread="other")
        thread = Rethread(here.service).thread("t")
        await thread.append([user("Look."), *claude_step()])
        await thread.compact(summary="So far.", keep="tail")
        await thread.append(claude_step(id_="d"))
        await sync_all(here, there)
        assert (await Rethread(there.service).thread("t").messages())[1:] == (await thread.messages())[1:]


async def test_an_apis_own_compaction_opens_the_window_after_the_instructions(thread):
    system, compaction = {"role": "system", "content": "Be brief."}, {"type": "compaction", "encrypted_content": SEALED}
    await thread.append([system, user("Old."), compaction, user("New.")])
    *window, hint = await after_restart()
    assert (window, hint["content"][:15]) == ([system, compaction, user("New.")], "[Rethread hint]")


async def test_rewinding_goes_back_past_a_compaction_and_frees_the_budget_and_the_key(thread):
    first, second = [user("One."), REPLY], [user("Two. " * 400), *claude_step()]
    await thread.append(first)
    used = (await thread.budget()).used
    await thread.append(second, key="k")
    await thread.compact("summary")
    await thread.append([REPLY])
    assert await thread.rewind(4) == [*second, REPLY]
    assert (await after_restart(), (await thread.budget()).used) == (first, used)
    await thread.append(second, key="k")
    assert await thread.messages() == [*first, *second]
    await thread.clear()
    assert (await thread.messages(), await thread.rewind(), (await thread.budget()).used) == ([], [], 0)
    assert "rewound" in await thread.call_tool("read_history", {"id": 1})
    with pytest.raises(RethreadError, match="whole number"):
        await thread.rewind(-1)


async def test_any_run_of_appends_compactions_and_rewinds_reads_back_as_the_loop_holds_it(thread):
    chance, windows = random.Random(7), [[]]  # those that a rewind can go back to
    appended = [0]  # how many messages each has had
    for number in range(80):
        action = chance.random()
        if action < 0.2 and appended[-1]:
            window = await thread.compact(chance.choice(["reset", "summary"]), keep=chance.choice(["user", "tail"]))
            windows, appended = [*windows, window.messages], [*appended, 0]
        elif action < 0.4 and any(appended):
            while not appended[-1]:
                del windows[-1], appended[-1]
            assert await thread.rewind(2) == windows[-1][-2:]
            windows[-1], appended[-1] = windows[-1][:-2], appended[-1] - 2
        else:
            call = tool_use(f"c{number}", "sh", {"n": number}, "out " * chance.choice([1, 20_000]))
            step = chance.choice([call, claude_step(id_=f"c{number}"), [user(f"Ask {number}."), REPLY]])
            windows[-1], appended[-1] = windows[-1] + (await thread.append(step)).messages, appended[-1] + 2
        assert await thread.messages() == windows[-1]
        assert_each_call_is_followed_by_its_result(windows[-1])
    assert await after_restart() == windows[-1]


def test_the_memory_for_originals_is_bounded_and_keeps_those_in_use():
    originals = Originals(most_bytes=2)
    for key in range(1, 9):
        originals.add(key, b"\x80")
        originals.get(1)
    assert [key for key in range(1, 9) if originals.get(key) is not None] == [1, 8]
