"""Opening what the last release of format 1 really wrote. `format_1/make.py` made the files."""

import asyncio
import io
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from filelock import FileLock
from mcp import Client, StdioServerParameters

from rethread.storage.errors import RethreadError
from rethread.storage.records import record_key
from rethread.storage.store import open_store
from tests.agents import Agent, connect, hit_ids, rethread, tool_use
from tests.api.data.test_exporting import bring, contents, export
from tests.api.data.test_forgetting import traces
from tests.transcripts import ClaudeSession

pytestmark = pytest.mark.sqlite

OLD = Path(__file__).with_name("format_1")
TABLES = ("threads", "windows", "items", "notes", "decisions", "batches", "bookmarks", "tokens", "tombstones")
RENAMED = {"bookmarks": "read_positions", "echo": "from_rethread", "cues": "ruling_strength"}

KILLED_UPGRADE = """
import os, sqlite3, sys
from pathlib import Path
from rethread.storage.database.schema import create_or_upgrade

left, connect = int(sys.argv[2]), sqlite3.connect

def before_statement(_sql):
    global left
    if (left := left - 1) < 0:
        os._exit(9)

def traced(*arguments, **options):
    connection = connect(*arguments, **options)
    connection.execute("PRAGMA cache_spill = 1")  # so that what is not committed reaches the disk
    connection.set_trace_callback(before_statement)
    return connection

sqlite3.connect = traced
create_or_upgrade(Path(sys.argv[1]), 60)
"""


@pytest.fixture
def database(home):
    (home / "store").mkdir()
    return shutil.copyfile(OLD / "store.sqlite", home / "store" / "rethread.db")


def query(database, sql):
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(sql)]


def rows_of(database):
    """Format 1's tables, under their new names."""
    return {
        RENAMED.get(table, table): [
            {RENAMED.get(name, name): value for name, value in row.items() if name != "gist" and value is not None}
            for row in query(database, f"SELECT * FROM {table} ORDER BY 1, 2")
        ]
        for table in TABLES
    }


def assert_holds(database, old_rows):
    for table, rows in old_rows.items():
        upgraded = query(database, f"SELECT * FROM {table} ORDER BY 1, 2")
        assert [{name: new[name] for name in old} for old, new in zip(rows, upgraded, strict=True)] == rows
    assert query(database, "PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    assert query(database, "PRAGMA foreign_key_check") == []


def enlarge(database):
    query(
        database,
        """WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 20000)
        INSERT INTO items SELECT NULL, thread_id, window, role, kind, tool, call_id, at, size, failed, echo, cues,
        rewound, tokens, NULL, gist, hex(randomblob(400)) FROM copies, items WHERE id = 25""",
    )


async def assert_reads_as_it_did(folder):
    async with connect(folder=folder) as agent:
        sequel = agent.given(thread="sequel")
        assert (await sequel.read_note(path="plan.md")).endswith("\nSee #15\nMeasure first\n")
        assert "Add a redis cache" in await sequel.read_history(id=15)
        ledger = await sequel.list_history(role="decision")
        assert "CANCELLED" in ledger
        assert "invoices" not in ledger
        assert "Rewritten after" in await agent.read_note(path="plan.md", thread="shop")
        assert hit_ids(await agent.search_history(query="kept", exact=True, scope="all")) == [20]
        assert await agent.given(thread="new").say("The forgotten #26 stays unused") == [27]


async def test_a_store_opens_with_every_row_as_it_was(database):
    before = rows_of(database)
    assert all(before.values())
    async with open_store(database.parent):
        assert_holds(database, before)
    await assert_reads_as_it_did(database.parent)


async def test_an_upgraded_store_has_the_schema_of_a_new_one(database, tmp_path):
    async with open_store(database.parent), open_store(tmp_path / "new") as new:
        sql = "SELECT name, sql FROM sqlite_master ORDER BY name"
        assert query(database, sql) == query(new.database.path, sql)


async def test_an_export_gives_what_the_upgrade_of_its_store_gives(database, tmp_path):
    await bring(OLD / "export.jsonl", tmp_path / "copy")
    for file in (OLD / "export.jsonl", await export(tmp_path / "new.jsonl")):
        for folder in (tmp_path / "copy", database.parent):
            assert (await bring(file, folder)).items == 0
    copy, upgraded = contents(tmp_path / "copy"), contents(database.parent)
    copy["notes"], upgraded["notes"] = ([note[1:] for note in one["notes"]] for one in (copy, upgraded))
    assert set(copy.pop("tombstones")) == {row for row in upgraded.pop("tombstones") if row[0] >= 0}
    # Forgotten threads leave gaps in the ids, which a restore closes.
    for table, thread_at in (("items", 1), ("decisions", 1), ("notes", 0), ("windows", 0), ("batches", 0)):
        without_thread = ([row[:thread_at] + row[thread_at + 1 :] for row in one[table]] for one in (copy, upgraded))
        assert next(without_thread) == next(without_thread), table
    await assert_reads_as_it_did(tmp_path / "copy")


@pytest.mark.parametrize("source", ["transcripts", "before_forgetting.jsonl"])
async def test_what_was_forgotten_stays_so(home, database, source, monkeypatch):
    newest = query(database, "SELECT max(until) AS at FROM tombstones")[0]["at"]
    monkeypatch.setattr("time.time", lambda: newest + 60)
    assert (await bring(OLD / source, None)).items == 0
    assert traces(home) == []


async def test_an_export_from_before_a_forgetting_doubles_no_item_of_the_same_time_and_size(database, tmp_path):
    lines = list(map(json.loads, (OLD / "export.jsonl").read_text(encoding="utf-8").splitlines()))
    first, *others = [line for line in lines if line.get("text") == "ok"]
    first["text"] = "no"
    (tmp_path / "earlier.jsonl").write_text("\n".join(map(json.dumps, lines)), encoding="utf-8")
    query(database, f"DELETE FROM items WHERE id = {first['id']}")
    query(database, f"INSERT INTO tombstones VALUES ({record_key(first['at'], 'message', 'no')}, {first['at']})")
    assert {line["at"] for line in others} == {first["at"]}
    assert (await bring(tmp_path / "earlier.jsonl", None)).items == 0


async def test_a_note_rewritten_while_the_clock_was_set_back_is_restored_as_the_latest(tmp_path):
    lines = list(map(json.loads, (OLD / "export.jsonl").read_text(encoding="utf-8").splitlines()))
    next(line for line in lines if line.get("text", "").startswith("Rewritten"))["at"] -= 3600
    (tmp_path / "all.jsonl").write_text("\n".join(map(json.dumps, lines)), encoding="utf-8")
    for _ in range(2):
        await bring(tmp_path / "all.jsonl", None)
        async with connect(thread="shop") as agent:
            assert "Rewritten" in await agent.read_note(path="plan.md")
            assert "restored/" not in await agent.read_note()


async def test_a_decision_made_after_a_reply_keeps_its_words_in_a_store_that_forgot_something_else(home, tmp_path):
    lines = list(map(json.loads, (OLD / "before_forgetting.jsonl").read_text(encoding="utf-8").splitlines()))
    for line in lines:
        if line.get("kind") == "summary" and line.get("echo"):
            line |= {"role": "tool", "kind": "result", "tool": "list_history", "call_id": "c"}
        elif line.get("target") == "invoices":
            line["text"] = "Monthly, as PDF"
    (file := tmp_path / "old.jsonl").write_text("\n".join(map(json.dumps, lines)), encoding="utf-8")
    async with connect(thread="other") as agent:
        [unrelated] = await agent.say("Something else")
    await asyncio.to_thread(rethread, "forget", str(unrelated), "--yes")
    await bring(file, home / "store")
    assert query(home / "store" / "rethread.db", "SELECT text FROM decisions WHERE target = 'invoices'") == [
        {"text": "Monthly, as PDF"}
    ]


async def test_a_batch_key_still_names_its_batch(database):
    async with connect(thread="shop") as agent:
        assert await agent.feed(*tool_use("c1", "grep", {"pattern": "x"}, "nul \0 kept"), key="batch") == [19, 20]


async def test_an_upgrade_that_is_killed_changes_nothing_and_the_next_completes(database):
    before = rows_of(database)
    for statements in range(0, 1000, 11):
        if not subprocess.run([sys.executable, "-c", KILLED_UPGRADE, database, str(statements)]).returncode:
            break
        copy = shutil.copytree(database.parent, database.parent.with_name(f"killed-{statements}")) / database.name
        assert rows_of(copy) == before
    assert 100 < statements < 990
    assert_holds(database, before)


def test_a_large_store_shows_progress(database):
    enlarge(database)
    done = rethread("threads", "--all")
    assert "Add a redis cache" in done.stdout
    assert len(progress := done.stderr.splitlines()) > 5
    assert progress[-1] == "Upgrading the store: 100%"


@pytest.mark.parametrize("is_under_way", [False, True])
async def test_a_hook_does_not_wait_for_the_upgrade_of_a_large_store(home, database, is_under_way):
    enlarge(database)
    (session := ClaudeSession(home)).user("Hello")
    event = {"hook_event_name": "Stop", "session_id": session.name, "transcript_path": str(session.path)}
    with FileLock(database.with_suffix(".lock" if is_under_way else ".unrelated")):
        assert "being upgraded" in rethread("hook", "claude-code", input=json.dumps(event)).stderr
    async with asyncio.timeout(60):  # with nobody at work on it, the hook leaves a process that is
        while not is_under_way and query(database, "PRAGMA user_version") != [{"user_version": 2}]:
            await asyncio.sleep(0.05)


async def test_a_server_stops_writing_once_a_newer_one_has_upgraded_the_store(store):
    query(store.database.path, "PRAGMA user_version = 3")
    with pytest.raises(RethreadError, match="Restart Rethread"):
        await store.tokens.create("ada", "")


@pytest.fixture
def released_code(tmp_path):
    for module in ("ahocorasick_rs", "Stemmer"):
        pytest.importorskip(module, reason=f"the released server needs {module}, which .ci/run installs")
    archive = shutil.which("git") and subprocess.run(
        ["git", "archive", "e110cff"], cwd=OLD.parents[2], capture_output=True
    )
    if not archive or archive.returncode:
        pytest.skip("the released code is only in the git history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / "released" / "rethread", filter="data")
    return tmp_path / "released"


async def test_no_write_of_a_released_server_is_acknowledged_and_lost(database, released_code):
    enlarge(database)
    environment = {**os.environ, "PYTHONPATH": str(released_code)}
    server = StdioServerParameters(command=sys.executable, args=["-P", "-m", "rethread.cli", "serve"], env=environment)
    acknowledged, refused = [], 0
    async with Client(server) as client:
        old, upgrading = Agent(client, thread="live"), None
        while refused < 9:
            word = f"word{len(acknowledged) + refused}x"
            tool, arguments = [
                ("append_history", {"messages": [{"role": "user", "content": word}]}),
                ("write_note", {"path": word, "text": word}),
                ("record_decision", {"kind": "update_constraint", "target": word, "text": word}),
            ][(len(acknowledged) + refused) % 3]
            if (await old.call(tool, **arguments)).startswith("Error:"):
                assert upgrading
                refused += 1
            else:
                assert not refused
                acknowledged.append(word)
            if len(acknowledged) == 6 and not upgrading:
                upgrading = asyncio.ensure_future(asyncio.to_thread(rethread, "threads", "--all"))
        await upgrading
        exported = rethread("export", "-t", "live", "-f", "jsonl").stdout.splitlines()
        assert sorted(filter(None, (json.loads(line).get("text") for line in exported))) == sorted(acknowledged)
        assert "note word1x" in rethread("search", "word1x", "-t", "live").stdout


async def test_decisions_keep_their_order_though_the_clock_was_set_back_between_them(database, tmp_path):
    query(database, "UPDATE decisions SET at = 1000 - id")
    lines = [json.loads(line) for line in (OLD / "export.jsonl").read_text(encoding="utf-8").splitlines()]
    lines = [line | {"at": 1000 - line["id"]} if line["type"] == "decision" else line for line in lines]
    (old := tmp_path / "old.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")
    await bring(old, tmp_path / "restored")
    await bring(old, database.parent)
    for file in (database, tmp_path / "restored" / "rethread.db"):
        in_order = query(file, "SELECT id FROM decisions ORDER BY thread_id, logical_time, at")
        assert in_order == query(file, "SELECT id FROM decisions ORDER BY thread_id, id")
        assert len(in_order) == sum(line["type"] == "decision" for line in lines)
