import asyncio
import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rethread.api.capture.importing import find_sources, import_sources
from rethread.api.data.exporting import Export, plan_export, spans_of
from rethread.api.data.forgetting import forget
from rethread.api.data.targets import Target, choose
from rethread.api.service import open_service
from rethread.storage.errors import RethreadError
from tests.agents import connect, hit_ids, rethread, tool_use
from tests.postgres import sqlite_file
from tests.transcripts import ClaudeSession

TABLES = ("threads", "windows", "items", "notes", "decisions", "batches", "tombstones")


async def export(path, format="jsonl", folder=None, **chosen):
    async with open_service(folder) as service:
        target = await choose(service, **chosen)
        (await plan_export(service, target)).save(path, format)
    return path


async def bring(path, folder):
    async with open_service(folder) as service:
        return await import_sources(service, find_sources([path] if path else []))


def contents(folder):
    with closing(sqlite3.connect(sqlite_file(folder))) as database:
        database.execute("UPDATE tombstones SET change_id = 0")  # each store has its own log; rolled back
        database.execute("UPDATE items SET provider_fields = NULL")  # which no export holds
        return {table: database.execute(f"SELECT * FROM {table}").fetchall() for table in TABLES}


@pytest.fixture
async def source(home):
    """A store with some of everything."""
    session = ClaudeSession(home)
    session.user("Port the parser")
    session.tool("Bash", {"command": "make", "jobs": 2}, "错误 " * 200, is_error=True)
    session.compact()
    session.fork(session.records[:1]).user("Port the lexer instead")
    ClaudeSession(home, session.session_id, "a1").user("Read the grammar")
    await bring(None, None)
    async with connect(thread="shop") as agent:
        request, *_ = await agent.say("Add a redis cache", "ok", "ok", "ok")
        await agent.feed(*tool_use("c1", "grep", {"pattern": "x"}, ""), key="batch", context_window=50_000)
        await agent.write_note(path="plan.md", text=f"See #{request}\n")
        await agent.write_note(path="plan.md", text="more\n", append=True)
        await agent.write_note(path="plan.md", text="rewritten")
        [cancel] = await agent.say("Scrap the redis cache")
        await agent.record_decision(kind="cancel_goal", target="redis cache", source=f"#{cancel}")
        await agent.compact(strategy="summary")
        await agent.given(thread="sequel").thread_hint(continue_from="shop")
        await agent.say("Said after the hand-over")
    return home / "store"


async def test_an_empty_store_is_restored_row_for_row_and_a_second_run_changes_nothing(source, tmp_path):
    async with connect(thread="shop") as agent, open_service() as service:
        [newest] = await agent.say("Soon forgotten")
        await forget(service, Target(items=(2, newest)))
    file, copy = await export(tmp_path / "all.jsonl"), tmp_path / "copy"
    await bring(file, copy)
    restored, original = contents(copy), contents(source)
    assert restored == original
    assert all(original.values())
    for folder in (copy, source):
        assert (await bring(file, folder)).items == 0
    assert contents(copy) == restored
    await bring(None, copy)  # the transcripts hold a forgotten item, and nothing new
    assert contents(copy)["items"] == original["items"]
    async with connect(folder=copy) as there, connect() as here:
        for thread in (row[2] for row in original["threads"]):
            for tool in ("thread_hint", "list_history"):
                assert await there.call(tool, thread=thread) == await here.call(tool, thread=thread)
        assert await there.context_status(thread="shop") == await here.context_status(thread="shop")
        assert await there.given(thread="shop").say("next") == [newest + 1]


async def test_a_used_store_gives_new_ids_and_keeps_a_namesake_apart(source, tmp_path):
    used = tmp_path / "used"
    async with connect(folder=used, thread="shop") as agent:
        own = await agent.say(*"abcdefg")
        before = await agent.thread_hint()
        report = await bring(await export(tmp_path / "all.jsonl"), used)
        assert "got new ids" in report.remarks[1]
        assert await agent.thread_hint() == before
        sequel = agent.given(thread="sequel")
        listing = await sequel.list_history(role="user")
        assert "Scrap the redis cache" in listing
        assert "after the hand-over" not in listing
        assert not set(own) & set(hit_ids(listing))
        assert f"#{hit_ids(listing)[-1]}" in await sequel.list_history(role="decision")
        await sequel.refused("record_decision", kind="restore_goal", target="redis cache", source="Add a redis cache")
        assert (await sequel.read_note(path="plan.md", version=2)).endswith("\nmore\n")
        assert hit_ids(await agent.search_history(query="lexer", scope="all"))
    once = contents(used)
    await bring(tmp_path / "all.jsonl", used)
    assert contents(used) == once


@pytest.mark.parametrize("ids_taken", [0, 5])
async def test_a_restored_threads_windows_hold_the_same_items(home, tmp_path, ids_taken):
    session = ClaudeSession(home)
    session.user("Port the parser")
    session.assistant("Done")
    session.compact()
    await bring(None, None)
    async with connect(folder=tmp_path / "used") as there:
        if ids_taken:
            await there.given(thread="other").say(*["Takes an id"] * ids_taken)
        await bring(await export(tmp_path / "one.jsonl", thread=session.name), tmp_path / "used")
        listing = await there.list_history(thread=session.name)
    assert f"2 items, #{ids_taken + 1} to #{ids_taken + 2}" in listing


async def test_a_later_export_adds_only_what_is_new_and_never_replaces_a_newer_note(source, tmp_path):
    copy = tmp_path / "copy"
    await bring(await export(tmp_path / "first.jsonl"), copy)
    async with connect(thread="shop") as here, connect(folder=copy, thread="shop") as there:
        await here.say("One more turn")
        await here.write_note(path="plan.md", text=", then older", append=True)
        await there.write_note(path="plan.md", text="newer")
        assert (await bring(await export(tmp_path / "second.jsonl"), copy)).items == 1
        assert (await there.read_note(path="plan.md")).endswith("\nnewer")
        assert (await there.read_note(path="plan.md", version=4)).endswith("\nrewritten, then older")


words = st.text(max_size=150)
steps = st.tuples(st.sampled_from("ab"), st.sampled_from(["say", "write", "append", "compact", "export"]), words)


@settings(max_examples=12)
@given(st.lists(steps, min_size=1, max_size=14))
def test_exports_made_at_any_points_add_up_to_the_store(tmp_path_factory, script):
    async def play(folder):
        async with connect(folder=folder / "own") as agent:
            for thread, action, text in [*script, ("a", "export", "")]:
                if action == "export":
                    await bring(await export(folder / "all.jsonl", folder=folder / "own"), folder / "copy")
                elif action == "say":
                    await agent.given(thread=thread).say(f"{text}.", f"{text}.")
                elif action == "compact":
                    await agent.compact(note=f"{text}.", thread=thread)
                else:
                    await agent.write_note(path="n.md", text=text, append=action == "append", thread=thread)

    folder = tmp_path_factory.mktemp("stores")
    asyncio.run(play(folder))
    assert contents(folder / "copy") == contents(folder / "own")


async def test_an_interrupted_restore_is_completed_by_the_next(home, tmp_path):
    async with connect(thread="long") as agent:
        await agent.say(*["same"] * 2500)
    file, copy = await export(tmp_path / "all.jsonl"), tmp_path / "copy"

    def interrupt(_):
        raise InterruptedError("stopped")

    async with open_service(copy) as service:
        with pytest.raises(InterruptedError):
            await import_sources(service, find_sources([file]), interrupt)
    assert 0 < (await bring(file, copy)).items < 2500
    assert contents(copy) == contents(home / "store")


async def test_a_threads_export_holds_what_it_inherited_and_no_more(source, tmp_path):
    for format in ("jsonl", "markdown"):
        text = (await export(tmp_path / format, format, thread="seq")).read_text(encoding="utf-8")
        assert "Add a redis cache" in text
        assert "after the hand-over" not in text
        assert "Port the parser" not in text
    await bring(tmp_path / "jsonl", tmp_path / "copy")
    async with connect(folder=tmp_path / "copy") as there, connect() as here:
        assert await there.thread_hint(thread="sequel") == await here.thread_hint(thread="sequel")


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda lines: lines[:-1], "cut short"),
        (lambda lines: [*lines[:9], lines[9][:20], *lines[10:]], "line 10 makes no sense"),
        (lambda lines: [lines[0], *lines[2:]], "No earlier line describes its thread"),
        (lambda lines: [line.replace(b'"logical_time":', b'"logical_time":9e9,"was":') for line in lines], "future"),
        (lambda lines: lines + lines, "second export"),
        (lambda lines: [lines[0].replace(b'"format":2', b'"format":3'), *lines[1:]], "newer Rethread"),
    ],
)
async def test_a_damaged_export_is_refused_whole(source, tmp_path, spoil, reason):
    file = await export(tmp_path / "all.jsonl")
    file.write_bytes(b"\n".join(spoil(file.read_bytes().splitlines())))
    assert reason in (await bring(file, tmp_path / "copy")).failed[file]
    assert not any(contents(tmp_path / "copy").values())


async def test_a_bom_crlf_and_blank_lines_change_nothing(source, tmp_path):
    file = await export(tmp_path / "all.jsonl")
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n\r\n"))
    await bring(file, tmp_path / "copy")
    assert contents(tmp_path / "copy") == contents(source)


async def test_an_export_is_of_one_moment_though_the_store_changes_under_it(source, store):
    lines = []

    def write(data):
        lines.append(json.loads(data))
        with closing(sqlite3.connect(store.database.path)) as other, other:
            other.execute("DELETE FROM notes")

    Export(store, Target(), await spans_of(store, Target())).write("jsonl", write)
    assert sum(line["type"] == "note" for line in lines) == 3


async def test_markdown_keeps_stored_text_as_text():
    async with connect(thread="t") as agent:
        await agent.say("![x](pixel.png) <b>\n```\n# Not a heading")
        await agent.write_note(path="a.md", text="one\n")
        await agent.write_note(path="a.md", text="two\n", append=True)
    text = rethread("export", "-t", "t").stdout
    assert text.startswith(r"# !\[x\](pixel.png) \<b\>")
    assert "````text\n![x](pixel.png) <b>\n```\n# Not a heading\n````\n" in text
    assert "```text\none\ntwo\n```" in text


@pytest.mark.sqlite
async def test_a_backup_made_during_writes_is_a_sound_store_without_tokens(store, tmp_path):
    await store.tokens.create("ada", "")
    async with connect(thread="t") as agent:
        acknowledged = len(await agent.say("a", "b"))
        backing_up = asyncio.ensure_future(asyncio.to_thread(rethread, "export", tmp_path / "backup.db"))
        while not backing_up.done():
            await agent.say("a", "b")
        await backing_up
    (tmp_path / "restored").mkdir()
    shutil.move(tmp_path / "backup.db", tmp_path / "restored" / "rethread.db")
    async with open_service(tmp_path / "restored") as service, connect(folder=tmp_path / "restored") as agent:
        count = await service.store.items.newest_id()
        assert count >= acknowledged
        assert count % 2 == 0
        assert (await service.store.threads.named("local", "t")).last_item == count
        assert await service.store.tokens.all() == []
        assert await service.store.database.value("PRAGMA journal_mode") == "wal"
        assert hit_ids(await agent.search_history(query="b", thread="t"))


async def test_a_file_is_private_and_never_replaced_unasked(source, tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    for format in ("markdown", "jsonl", "backup"):
        file = await export(folder / format, format)
        assert sys.platform == "win32" or file.stat().st_mode & 0o777 == 0o600
    assert len(list(folder.iterdir())) == 3
    assert "--force" in rethread("export", folder / "jsonl", "-f", "markdown", check=False).stderr
    for place, advice in [(source / "rethread.db", "inside the store"), (folder / "no" / "a.md", "Cannot write")]:
        with pytest.raises(RethreadError, match=advice):
            await export(place)


@pytest.mark.sqlite
async def test_a_failed_export_leaves_the_earlier_file(source, store, tmp_path):
    file = await export(tmp_path / "all.jsonl")
    before = file.read_bytes()
    await store.database.write("UPDATE decisions SET text = CAST(x'ff' AS TEXT)")
    with pytest.raises(RethreadError, match="damaged"):
        await export(file)
    assert file.read_bytes() == before
    assert not list(tmp_path.glob(".rethread*"))


@pytest.mark.parametrize("chosen", [{"before": "2024-03-05"}, {"folder": Path("/srv/shop")}])
async def test_another_stores_forgetting_bars_only_what_it_removed(home, tmp_path, chosen):
    theirs = ClaudeSession(home)
    theirs.user("Forgotten there", timestamp="2024-03-01T10:00:00Z")
    await bring(None, None)
    async with open_service() as service:
        await forget(service, await choose(service, **chosen))
    restored = await bring(await export(tmp_path / "all.jsonl"), tmp_path / "mine")
    assert "now stays out of this one" in restored.remarks[-1]
    ClaudeSession(home).user("My own old work", timestamp="2024-02-01T10:00:00Z")
    report = await bring(None, tmp_path / "mine")
    assert (report.items, report.forgotten) == (1, 1)


async def test_items_that_are_already_here_under_other_ids_are_remarked_on(home, tmp_path):
    ClaudeSession(home).user("Port the parser")
    async with connect(folder=tmp_path / "used", thread="t") as agent:
        await agent.say("Takes the first id")
    for folder in (None, tmp_path / "used"):
        await bring(None, folder)
    report = await bring(await export(tmp_path / "all.jsonl"), tmp_path / "used")
    assert report.items == 0
    assert "1 item got new ids" in report.remarks[1]


@pytest.mark.parametrize("name", ["good.db", "good.jsonl", "good.md"])
def test_an_empty_store_replaces_no_export(tmp_path, name):
    (tmp_path / name).write_bytes(b"good")
    assert "holds no threads" in rethread("export", tmp_path / name, "--force", check=False).stderr
    assert (tmp_path / name).read_bytes() == b"good"


@pytest.mark.parametrize("table", ["items", "tokens"])
async def test_a_backup_of_a_damaged_store_blames_the_store(source, tmp_path, table):
    with closing(sqlite3.connect(source / "rethread.db")) as database:
        [(page,)] = database.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (table,))
        [(page_size,)] = database.execute("PRAGMA page_size")
    with (source / "rethread.db").open("r+b") as file:
        file.seek((page - 1) * page_size)
        file.write(b"\xff" * page_size)
    with pytest.raises(RethreadError, match=r"rethread\.db.*damaged"):
        await export(tmp_path / "backup.db", "backup")
    assert not (tmp_path / "backup.db").exists()
