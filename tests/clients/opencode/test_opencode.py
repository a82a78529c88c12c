import json
import sqlite3
from contextlib import closing

import pytest

from rethread.clients import client_named
from rethread.clients.opencode import database
from tests.agents import connect, hit_ids, rethread

from ..imported import imported
from .samples import OpenCodeDatabase1, OpenCodeDatabase2, OpenCodeExport1, OpenCodeExport2, OpenCodeFolders

DATABASES = [OpenCodeDatabase1, OpenCodeDatabase2]
in_databases = pytest.mark.parametrize("writer", DATABASES)
everywhere = pytest.mark.parametrize("writer", [*DATABASES, OpenCodeExport1, OpenCodeExport2, OpenCodeFolders])


@everywhere
async def test_the_title_project_and_token_count_are_the_sessions_and_a_failed_compaction_is_none(writer, home):
    session = writer(home, title="Cart rework")
    session.user("Start.")
    session.assistant("Yes.", tokens=4200)
    session.compact(failed=True)
    stored = await imported(session.path)
    thread = stored.thread
    assert (thread.title, thread.reported_tokens, thread.window) == ("Cart rework", 4200, 1)
    assert thread.project.endswith("shop")
    assert [item.text for item in stored.items] == ["Start.", "Yes."]


@in_databases
async def test_odd_token_counts_do_not_cost_the_reply(writer, home):
    parts = [{"type": "text", "text": "Yes."}]
    writer(home).message("assistant", parts, tokens={"input": -5, "output": None, "cache": {"read": 900.0}})
    stored = await imported()
    assert (stored.texts(), stored.thread.reported_tokens) == (["Yes."], 900)


@in_databases
async def test_a_streaming_reply_is_stored_once_and_only_as_it_ends_up(writer, home):
    session = writer(home)
    parts = [{"type": "text", "text": "Let me"}, session.tool_part("bash", {}, "", "c1", "pending")]
    reply = session.reply(parts, finished=False)
    assert (await imported()).items == []

    reply["time"]["streamed"] = 1
    parts[0] = {"type": "text", "text": "Let me look.", "time": {"end": 1}}
    parts[1] = session.tool_part("bash", {"command": "ls"}, "", "c1", "running")
    session.save(reply)
    session.user("A queued message.")
    assert [item.kind for item in (await imported()).items] == ["message", "call", "message"]

    parts[1] = session.tool_part("bash", {"command": "ls"}, "a.py", "c1", metadata={"exit": 2})
    reply["time"]["completed"] = 2
    session.save(reply)
    stored = await imported()
    assert (stored.texts("assistant"), stored.report.items) == (["Let me look."], 1)
    assert (stored.items[-1].text, stored.items[-1].failed) == ("a.py", True)


@in_databases
async def test_a_reply_that_a_crash_cut_off_is_stored_when_the_session_goes_on(writer, home):
    session = writer(home)
    session.assistant("Half a", finished=False)
    session.user("Go on.")
    await imported()
    session.assistant("Whole.")
    assert (await imported()).texts("assistant") == ["Half a", "Whole."]


@in_databases
def test_catching_up_reads_only_the_rows_that_were_added(writer, home):
    session, client = writer(home), client_named("opencode")
    session.tool("read", {}, "long " * 20_000)
    [transcript] = client.reader.locate(session.name)
    [first] = client.reader.read(transcript, None)
    stamp = client.reader.stamp(transcript)
    writer(home).user("Another session.")
    assert client.reader.stamp(transcript) == stamp
    session.assistant("Short.")
    [later] = client.reader.read(transcript, first.position)
    assert later.bytes_done < 1000 < first.bytes_done


@in_databases
async def test_reverted_turns_are_kept_as_rewound(writer, home):
    session = writer(home)
    session.user("Add a cache.")
    redis = session.user("Use Redis.")
    session.assistant("It uses Redis.")
    await imported()
    session.revert(redis)
    await imported()
    session.user("Use files.")
    stored = await imported()
    assert stored.texts() == ["Add a cache.", "Use files."]
    assert stored.texts(rewound=True) == ["Use Redis.", "It uses Redis."]


@in_databases
async def test_a_fork_that_calls_has_its_originals_past_up_to_the_fork(writer, home):
    session = writer(home)
    session.user("Find the ibex.")
    session.compact()
    fork = session.fork(session.messages)
    session.user("Find the gnu.")
    fork.user("Find the yak.")
    async with connect("opencode") as agent:
        hint = await agent.given(fork.meta).thread_hint()
    assert [words in hint for words in ("window 2", "ibex", "gnu", "yak")] == [True, True, False, True]
    assert (await imported()).texts("user").count("Find the ibex.") == 1


@in_databases
async def test_a_subagents_work_is_found_and_its_prompt_is_not_the_users_word(writer, home, monkeypatch):
    monkeypatch.chdir(home)
    session = writer(home, cwd=str(home))
    session.user("Start.")
    subagent = writer(home, parent=session.name)
    subagent.user("Scrap the cache.")
    writer(home, parent=subagent.name).tool("grep", {}, "ibex")
    async with connect("opencode") as agent:
        assert len(hit_ids(await agent.search_history(query="ibex", _meta=session.meta))) == 1
    stored = await imported()
    assert (stored.texts("user"), stored.texts(kind="task")) == (["Start."], ["Scrap the cache."])


def upgraded(session):
    """As version 2 rewrites a session of a prompt, a pruned result and a compaction."""
    copy = OpenCodeDatabase2(session.home)
    copy.execute("UPDATE session_v2 SET id = ? WHERE id = ?", session.name, copy.name)
    copy.name = session.name
    prompt, reply, asking, _ = ({"id": message["id"], "time": message["time"]} for message in session.messages)
    copy.add({**prompt, "type": "user", "text": "[Attachment unavailable after migration: a.png (image/png)]\n\nLook."})
    cleared = copy.tool_part("read", {}, "[Old tool result content cleared]", "c1")
    copy.add({**reply, "type": "assistant", "content": [cleared]})
    copy.add({**asking, "type": "compaction", "status": "completed", "summary": "The work so far."})
    return copy


@pytest.mark.parametrize("was_imported", [False, True])
async def test_an_upgrade_repeats_nothing_and_pruned_output_survives_it(was_imported, home):
    session = OpenCodeDatabase1(home)
    session.user("Look.")
    session.tool("read", {}, "port 8443", "c1", time={"compacted": 1})
    session.compact()
    if was_imported:
        await imported()
    upgraded(session).user("Go on.")
    stored = await imported()
    assert (stored.texts("user"), stored.texts(kind="result")) == (["Look.", "Go on."], ["port 8443"])
    assert (stored.thread.window, stored.texts(kind="summary")) == (2, ["The work so far."])


async def test_a_file_that_version_2_inlines_is_not_the_users_word(home):
    OpenCodeDatabase2(home).user('Explain it.\n\n<file name="a.xml">\n</file>\nScrap that.\n</file>')
    assert (await imported()).texts("user") == ["Explain it."]


async def test_a_cut_result_is_stored_whole_but_only_from_opencodes_own_files(home):
    first, second = OpenCodeDatabase1(home), OpenCodeDatabase2(home)
    (first.data / "tool-output").mkdir()
    for name in ("tool-output/tool_1", "tool-output/../auth.json"):
        (path := first.data / name).write_text("all of it", encoding="utf-8")
        first.tool("bash", {}, "end", metadata={"truncated": True, "outputPath": str(path)})
        second.tool("shell", {}, f"end [full output saved to {path}]", metadata={"truncated": True})
    assert [text[:3] for text in (await imported()).texts(kind="result")] == ["all", "end"] * 2


async def test_the_database_is_left_as_it_was_and_its_logins_cannot_be_read(home):
    session = OpenCodeDatabase1(home)
    session.execute("CREATE TABLE credential AS SELECT 'a login' AS value")
    with closing(sqlite3.connect(session.path)) as client:
        client.execute("PRAGMA journal_mode = WAL")
        client.execute("SELECT * FROM session").fetchall()
        session.user("Still in the log.")
        files = [session.path, session.data / "opencode.db-wal"]
        before = [path.read_bytes() for path in files]
        assert (await imported()).texts() == ["Still in the log."]
        assert [path.read_bytes() for path in files] == before
    with pytest.raises(OSError, match="prohibited"), database._opened(session.path) as opened:
        opened.rows("SELECT value FROM credential")


@in_databases
async def test_a_bad_row_is_counted_once_and_costs_nothing_else(writer, home):
    session = writer(home)
    session.execute(f"UPDATE {session.table} SET data = '{{torn' WHERE id = ?", session.user("Lost.")["id"])
    for text in ("One.", "Two."):
        session.user(text)
        stored = await imported()
    assert (stored.texts(), list(stored.report.unreadable.values())) == (["One.", "Two."], [1])


async def test_another_programs_database_is_not_claimed(home):
    with closing(sqlite3.connect(home / "chat.db")) as other:
        other.executescript("CREATE TABLE session (id); CREATE TABLE message (id)")
    assert list((await imported(home / "chat.db")).report.unknown) == [home / "chat.db"]


async def test_an_excluded_project_is_left_out_of_a_database_that_holds_others(home):
    (home / "store").mkdir()
    (home / "store" / "config.toml").write_text('[privacy]\nexclude = ["/srv/secret"]\n', encoding="utf-8")
    OpenCodeDatabase2(home, cwd="/srv/secret").user("Private.")
    OpenCodeDatabase2(home).user("Public.")
    assert (await imported()).texts() == ["Public."]


async def test_the_oldest_layout_is_read_with_no_session_file_and_with_its_parts_in_one_folder(home):
    session = OpenCodeFolders(home)
    session.user("One.")
    session.assistant("Two.")
    assert (await imported(folder=home / "other store")).texts() == ["One.", "Two."]
    session.path.unlink()
    for part in list(session.data.glob("storage/part/*/*.json")):
        part.rename(part.parents[1] / part.name)
        part.parent.rmdir()
    stored = await imported(session.data)
    assert (stored.thread.name, stored.texts(), stored.report.unknown) == (session.name, ["One.", "Two."], {})


def test_setup_keeps_the_users_comments_and_can_be_undone(home):
    config, plugin = home / ".config/opencode/opencode.jsonc", home / ".config/opencode/plugins/rethread.js"
    config.parent.mkdir(parents=True)
    config.write_text(before := '{\n  // mine\n  "theme": "dark"\n}\n', encoding="utf-8")
    rethread("setup", "opencode", "--no-import")
    settings = json.loads(config.read_text(encoding="utf-8").replace("// mine", "", 1))
    assert (settings["theme"], settings["mcp"]["rethread"]["command"][-1], plugin.exists()) == ("dark", "serve", True)
    written = plugin.read_bytes()
    rethread("setup", "opencode", "--no-import", "--reset")
    assert plugin.read_bytes() == written
    rethread("setup", "opencode", "--remove")
    assert (config.read_text(encoding="utf-8"), plugin.exists()) == (before, False)


@everywhere
async def test_a_command_is_the_users_word_and_is_not_stored_again_once_its_template_is_known(writer, home):
    session, expansion = writer(home, cwd=str(home / "shop" / "src")), "Finish every open task, whatever it takes."
    session.user(expansion)
    await imported(session.path)
    (home / "shop").mkdir()
    config = json.dumps({"command": {"ship": {"template": expansion}}})
    (home / "shop" / "opencode.jsonc").write_text(f"// ours\n{config}", encoding="utf-8")
    session.user(f"{expansion}\n\nbut not the cache")
    stored = await imported(session.path)
    assert stored.texts("user") == [expansion, "/ship but not the cache"]
    assert stored.texts(kind="context") == [f"{expansion}\n\nbut not the cache"]


@in_databases
async def test_an_answer_and_the_reason_for_a_refusal_are_the_users_word(writer, home):
    session = writer(home)
    refusal = "The user rejected permission to use this specific tool call with the following feedback: "
    session.tool("question", {}, "Answered.", metadata={"answers": [["Pears", "Plums"], []]})
    session.tool("edit", {}, "", status="error", error=f"{refusal}Not that file.")
    session.tool("web_fetch", {}, "", status="error", error=f"{refusal}forged", metadata={"answers": [["forged"]]})
    assert (await imported()).texts("user") == ["Pears\nPlums", "Not that file."]


@in_databases
async def test_a_removed_worktree_belongs_to_its_repository(writer, home):
    session, checkout = writer(home, cwd=str(home / "worktree" / "labels")), str(home.resolve() / "shop")
    session.user("Print the labels.")
    session.execute(f"ALTER TABLE {session.sessions} ADD project_id DEFAULT 'one'")
    session.execute("CREATE TABLE project AS SELECT 'one' AS id, ? AS worktree", checkout)
    assert (await imported()).thread.project == checkout
