import json
import os
import random

import pytest

from rethread.api import RethreadError
from rethread.api.calls.request import Request
from rethread.api.service import open_service
from rethread.api.tools.running import run_tool
from rethread.clients import client_named
from rethread.storage.items import Selection
from rethread.storage.records import LOCAL_OWNER
from tests.agents import connect, hit_ids, rethread
from tests.clients.claude_code.test_claude_code import said_by_user
from tests.transcripts import ClaudeSession, CodexRollout


async def test_a_file_that_arrives_in_arbitrary_pieces_gives_each_record_once(home):
    session, chance = ClaudeSession(home), random.Random(3)
    texts = [f"turn {number} é😀" for number in range(30)]
    for text in texts:
        session.user(text)
    data = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in session.records).encode()
    async with connect(thread=session.name) as agent:
        session.path.write_bytes(data[:400])
        for end in [*sorted(chance.sample(range(401, len(data)), 40)), len(data)]:
            with session.path.open("ab") as file:
                file.write(data[file.tell() : end])
            assert "could not be read" not in await agent.list_history()
        assert await said_by_user(agent) == texts


async def test_unreadable_records_are_counted_and_the_rest_are_read(home):
    session = ClaudeSession(home)
    session.user("before")
    session.write_raw('{"type":"user","mess\n[1]\n\n{"type":"user","message":7}\n')
    session.user("half an emoji \ud83d")
    assert "Could not read 3 records" in rethread("import").stderr
    async with connect(thread=session.name) as agent:
        assert await said_by_user(agent) == ["before", "half an emoji \ufffd"]
        assert "3 transcript records could not be read" in await agent.search_history(query="zebra")


async def test_a_rewritten_file_is_read_again_and_nothing_is_lost_or_doubled(home):
    session = ClaudeSession(home)
    for text in ("dropped", "stays"):
        session.user(text)
    async with connect(thread=session.name) as agent:
        await agent.thread_hint()
        session.path.write_bytes(b"")
        session.write(session.records[1])
        for text in ("longer now", "and longer"):
            session.user(text)
        assert await said_by_user(agent) == ["dropped", "stays", "longer now", "and longer"]


async def test_catching_up_reads_only_what_was_appended(home):
    session = ClaudeSession(home)
    for text in ("x" * 9000, "middle", "y" * 9000):
        session.user(text)
    rethread("import")
    with session.path.open("r+b") as file:  # a second reading of this would count as unreadable
        file.seek(session.path.read_bytes().index(b'"middle"'))
        file.write(b"!")
    session.user("appended")
    done = rethread("import")
    assert ("1 new item" in done.stdout, done.stderr) == (True, "")


async def test_history_outlives_its_transcript_and_a_live_caller_is_told_of_the_loss(home):
    rollout = CodexRollout(home)
    rollout.user("remember the axolotl")
    async with connect() as agent:
        codex = agent.given(rollout.meta)
        assert "stale" not in await codex.search_history(query="axolotl")
        rollout.path.unlink()
        reply = await codex.search_history(query="axolotl")
        assert hit_ids(reply) == [1]
        assert "stale" in reply
        assert "stale" in await codex.thread_hint()
        assert "stale" not in await agent.search_history(query="axolotl", thread=rollout.name)


async def test_a_transcript_that_cannot_be_read_makes_the_reply_say_so(home):
    rollout = CodexRollout(home)
    rollout.path.rename(rollout.path.with_suffix(".jsonl.zst"))
    async with connect() as agent:
        assert "History is stale" in await agent.given(rollout.meta).search_history(query="anything")


async def test_reading_that_runs_out_of_time_says_so_and_resumes_in_another_process(home):
    session = ClaudeSession(home)
    for number in range(5):
        session.tool("Bash", {"n": number}, os.linesep * 1_200_000)
    client = client_named("claude-code")
    async with open_service() as service:
        progress = await service.follower.catch_up(client, session.name, deadline=0)
        assert "still being read" in progress.warning
        assert 0 < await service.store.items.newest_id() < 10
    rethread("import")
    async with open_service() as service:
        past = await service.store.threads.lineage(await service.store.threads.named(LOCAL_OWNER, session.name))
        assert await service.store.items.select_ids(past, Selection(), limit=99) == list(range(1, 11))


def test_import_names_a_missing_path_and_says_when_there_is_nothing(home):
    assert "There is nothing at" in rethread("import", home / "nowhere", check=False).stderr
    assert "No transcripts were found" in rethread("import").stdout


async def test_a_transcript_that_is_read_again_leaves_the_current_windows_count_as_it_was(home):
    session = ClaudeSession(home)
    session.user("Begin.")
    session.assistant("The window is nearly full.", tokens=150_000)
    session.compact()
    session.user("Go on.")
    async with connect(thread=session.name) as agent:
        for _ in range(2):
            status = await agent.context_status()
            assert "150,000" not in status
            session.path.write_bytes(b"\n" + session.path.read_bytes())
            assert await agent.context_status() == status
            session.assistant("Reading.", tokens=9000)
            session.user("A long paste. " * 100)


async def test_a_thread_is_continued_only_once_all_its_transcript_is_read(home):
    session = ClaudeSession(home)
    session.tool("Bash", {}, "output\n" * 100_000)
    session.user("The very last request.")
    async with open_service() as service:
        with pytest.raises(RethreadError, match="Repeat this call"):
            await run_tool(service, Request(catch_up_seconds=0), "thread_hint", {"continue_from": session.name})
        assert "The very last request." in await run_tool(
            service, Request(), "thread_hint", {"continue_from": session.name}
        )


async def test_an_import_commits_a_modest_file_once_and_keeps_a_title_from_its_start(home):
    session, commits = ClaudeSession(home), []
    session.write({"type": "custom-title", "customTitle": "Cart work", "sessionId": session.session_id})
    for number in range(20):
        session.user(f"{number} " + "word " * 20_000)

    async def on_batch(bytes_done):
        commits.append(bytes_done)

    async with open_service() as service:
        await service.capture.read(client_named("claude-code"), session.path, on_batch=on_batch)
        assert (await service.store.threads.named(LOCAL_OWNER, session.name)).title == "Cart work"
    assert commits == [session.path.stat().st_size]
