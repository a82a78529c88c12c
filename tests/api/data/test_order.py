"""What belongs to a thread's past, and what stays forgotten, whatever the clock says."""

import json
import sqlite3
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest

from tests.agents import connect, rethread
from tests.transcripts import ClaudeSession, CodexRollout, Lines

from .test_exporting import bring, export
from .test_forgetting import SECRET, WORD, forget_now, id_of, import_all, texts, traces

HOUR = 3600


@contextmanager
def clock_moved(seconds):
    real = time.time
    with patch("time.time", lambda: real() + seconds):
        yield


async def test_a_continuation_keeps_the_checkpoint_and_a_cancellation_when_the_clock_is_set_back():
    async with connect() as agent:
        first, second = agent.given(thread="first"), agent.given(thread="second")
        await first.write_note(path="checkpoint.md", text="Half of the fence is painted")
        await first.record_decision(kind="cancel_goal", target="shed")
        with clock_moved(-HOUR):
            await second.thread_hint(continue_from="first")
        with clock_moved(-2 * HOUR):
            await first.write_note(path="checkpoint.md", text="Written after the hand-over")
            assert "Half of the fence" in await second.thread_hint()
            assert "CANCELLED" in await second.list_history(role="decision")


@pytest.mark.parametrize("error", [HOUR, 10_000 * HOUR])
async def test_a_project_forgotten_by_a_fast_clock_has_its_next_conversations_captured(home, store, tmp_path, error):
    CodexRollout(home, cwd=str(tmp_path)).user(SECRET)
    await import_all()
    ClaudeSession(home, cwd=str(tmp_path)).user(f"Never imported: {WORD}")
    with clock_moved(error):
        await forget_now(folder=tmp_path)
    ClaudeSession(home, cwd=str(tmp_path)).user("A fresh start", timestamp=time.time())
    ClaudeSession(home, cwd=str(tmp_path)).user(f"From an old disk: {WORD}", timestamp="2024-03-01T10:00:00Z")
    await import_all()
    assert await texts(store) == ["A fresh start"]


@pytest.mark.parametrize(("before", "later"), [(["--before", "now"], 0), ([], 0), (["--before", "1h"], 2 * HOUR)])
async def test_a_message_dated_in_a_zone_ahead_goes_with_its_owners_history(home, store, before, later):
    local_time = (datetime.now(UTC) + timedelta(hours=9)).replace(tzinfo=None).isoformat()
    ClaudeSession(home).user(SECRET, timestamp=local_time)
    with clock_moved(-later):
        await import_all()
    rethread("forget", "--owner", "local", *before, "--yes")
    assert await store.threads.all() == []
    await import_all()
    assert traces(home) == []


@pytest.mark.parametrize("error", [-HOUR, HOUR, 10_000 * HOUR])
async def test_a_forgetting_by_a_wrong_clock_keeps_out_earlier_replies_and_summaries_and_no_later_ones(
    home, store, error
):
    def reply_and_summary(session, text, at):
        with patch("tests.transcripts.timestamp", lambda: at):
            session.tool("mcp__rethread__search_history", {"query": "gate"}, f"Found: {text}")
            session.compact(f"Summary: {text}")

    (session := ClaudeSession(home)).user("Hello")
    session.user(SECRET)
    reply_and_summary(session, "nothing", time.time() - 2)
    await import_all()
    reply_and_summary(session, WORD, time.time() - 1)
    with clock_moved(error):
        await forget_now(items=(await id_of(store, SECRET),))
    await import_all()
    reply_and_summary(session, "a new lock", time.time())
    await import_all()
    assert traces(home) == []
    assert {"Found: a new lock", "Summary: a new lock"} <= set(await texts(store))


async def test_a_thread_forgotten_by_a_slow_clock_does_not_return_empty_from_an_export(store, tmp_path):
    async with connect(thread="t") as agent:
        await agent.say(SECRET)
    file = await export(tmp_path / "all.jsonl")
    with clock_moved(-HOUR):
        await forget_now(thread="t")
    await bring(file, None)
    assert await store.threads.all() == []


async def test_a_note_forgotten_by_a_slow_clock_does_not_return_from_an_export(home, tmp_path):
    async with connect(thread="t") as agent:
        await agent.say("Hello")
        await agent.write_note(path="gate.md", text=SECRET)
    file = await export(tmp_path / "all.jsonl")
    with clock_moved(-HOUR):
        await forget_now(thread="t", note="gate.md")
    await bring(file, None)
    assert traces(home) == []


@pytest.mark.parametrize("error", [-HOUR, HOUR])
async def test_a_note_written_after_a_forgetting_by_a_wrong_clock_is_restored(tmp_path, error):
    async with connect(thread="t") as agent:
        await agent.write_note(path="gate.md", text=SECRET)
        with clock_moved(error):
            await forget_now(thread="t", note="gate.md")
        await bring(await export(tmp_path / "all.jsonl"), tmp_path / "copy")
        await agent.write_note(path="gate.md", text="A new lock")
    await bring(await export(tmp_path / "all.jsonl"), tmp_path / "copy")
    async with connect(folder=tmp_path / "copy", thread="t") as there:
        assert "A new lock" in await there.read_note(path="gate.md")


async def test_a_summary_dated_before_the_item_that_it_retells_goes_with_it(home, store):
    async with connect(thread="t") as agent:
        _, secret = await agent.say("Hello", SECRET)
        with clock_moved(-HOUR):
            await agent.compact(strategy="summary", summary=f"A password: {WORD}.")
    await forget_now(items=(secret,))
    assert traces(home) == []


@pytest.mark.parametrize("is_rewound", [False, True])
async def test_a_restored_decision_does_not_quote_a_forgotten_message(home, store, tmp_path, is_rewound):
    async with connect(thread="t") as agent:
        [secret] = await agent.say(f"Drop the fence. {SECRET}")
        await bring(await export(tmp_path / "all.jsonl"), tmp_path / "laptop")
        async with connect(folder=tmp_path / "laptop", thread="t") as there:
            await there.record_decision(kind="cancel_goal", target="fence", text=SECRET, source=secret)
        with closing(sqlite3.connect(tmp_path / "laptop" / "rethread.db")) as laptop, laptop:
            laptop.execute("UPDATE items SET rewound = ?", [is_rewound])
        await forget_now(items=(secret,))
        await bring(await export(tmp_path / "later.jsonl", folder=tmp_path / "laptop"), None)
    assert traces(home) == []
    assert ("fence" in rethread("decisions", "--thread", "t").stdout) != is_rewound


async def test_a_newer_export_brings_its_rewinds_and_an_older_one_undoes_none(home, tmp_path):
    session = ClaudeSession(home)
    session.user("Port the parser")
    start = session.assistant("Done")["uuid"]
    session.user("Try a table")
    await import_all()
    older = await export(tmp_path / "older.jsonl")
    session.leaf = start
    session.user("Write it by hand")
    await import_all()
    for file in (older, await export(tmp_path / "newer.jsonl"), older):
        await bring(file, tmp_path / "copy")
    async with connect(folder=tmp_path / "copy", thread=session.name) as there, connect(thread=session.name) as here:
        assert "rewound" in (listing := await here.list_history(window=1)).lower()
        assert await there.list_history(window=1) == listing


@pytest.mark.parametrize(
    "edit",
    [
        lambda said: [*said[:3], "Another ending"],
        lambda said: ["Another opening", *said[1:]],
        lambda said: ["Hello", "Hello to you", *said],
        lambda said: said[2:],
    ],
    ids=["a changed reply", "a changed request", "turns added", "turns cut"],
)
async def test_a_conversation_without_ids_does_not_return_through_an_edited_copy(home, edit):
    def save(name, said):
        messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(said)]
        (home / name).write_text(json.dumps(messages), encoding="utf-8")
        return home / name

    said = ["Help me with the gate", "Gladly", SECRET, "Understood"]
    await import_all(save("original.json", said))
    await forget_now(thread="original")
    await import_all(save("edited.json", edit(said)))
    assert traces(home) == []


async def test_a_call_whose_id_a_forgotten_one_had_is_stored(home, store):
    def gemini_chat(name, at, output):
        chat = Lines(home / ".gemini" / "tmp" / "shop" / "chats" / f"session-{name}.jsonl")
        chat.write({"sessionId": name, "projectHash": "shop", "startTime": at})
        call = {"id": "call_0", "name": "read_file", "args": {"path": "gate"}, "result": [{"text": output}]}
        chat.write({"id": name, "type": "gemini", "timestamp": at, "content": "", "toolCalls": [call]})
        return chat.path

    first = gemini_chat("first", "2024-03-01T10:00:00Z", SECRET)
    await import_all(first)
    await forget_now(thread="first")
    await import_all(first, gemini_chat("second", "2024-03-02T10:00:00Z", "A new lock"))
    assert await texts(store) == ['{"path":"gate"}', "A new lock"]


async def test_a_restored_note_says_which_ids_its_items_have_in_each_store_that_it_reaches(tmp_path):
    async with connect(thread="shop") as agent:
        await agent.say("Use port 8431")
        await agent.write_note(path="checkpoint.md", text="The port is in #1, and the bug is #977.")
    folder = None
    for name, id_there in (("laptop", 3), ("server", 6)):
        file, folder = await export(tmp_path / "t.jsonl", folder=folder, thread="shop"), tmp_path / name
        async with connect(folder=folder, thread="shop") as agent:
            await agent.given(thread="other").say(*["Takes an id"] * (id_there - 1))
            await bring(file, folder)
            assert "8431" in await agent.read_history(id=id_there)
            for reply in (await agent.read_note(path="checkpoint.md"), await agent.thread_hint()):
                assert f"its #1 is #{id_there} here]" in reply
                assert "The port is in #1, and the bug is #977." in reply


async def forked_with_notes(home, agent):
    """A parent that goes on after the second of its turns, and its records up to there."""
    parent = ClaudeSession(home)
    for request, path, text in (("Plan the fence", "plan.md", "cedar posts"), ("Buy paint", "paint.md", "green")):
        parent.user(request)
        await agent.given(parent.calling()).write_note(path=path, text=text)
        parent.assistant("Noted")
    records = list(parent.records)
    parent.user("Use walnut after all")
    await agent.given(parent.calling()).write_note(path="plan.md", text="walnut posts")
    await agent.given(parent.calling()).search_history(query="posts")
    return parent, records


async def test_a_forks_search_covers_its_past_and_no_more(home):
    async with connect("claude-code") as agent:
        parent, records = await forked_with_notes(home, agent)
        ClaudeSession(home, parent.session_id, "a1").user("Price the walnut")
        (fork := parent.fork(records)).user("Go on")
        for exact in (False, True):
            assert "cedar posts" in await agent.given(fork.calling()).search_history(query="cedar", exact=exact)
            later = await agent.given(fork.calling()).search_history(query="walnut", exact=exact)
            assert later.startswith("No match")
            assert "cedar" not in await agent.given(parent.calling()).search_history(query="posts", exact=exact)
        await agent.given(parent.calling()).write_note(path="plan.md", text="oak posts")
        assert "cedar posts" in await agent.given(fork.calling()).search_history(query="cedar")


async def test_a_fork_loses_the_notes_of_the_turns_that_it_rewinds(home):
    async with connect("claude-code") as agent:
        parent, records = await forked_with_notes(home, agent)
        (fork := parent.fork(records)).user("Go on")
        assert "paint.md" in await agent.given(fork.calling()).read_note()
        fork.leaf = records[2]["uuid"]
        fork.user("Buy varnish")
        notes = await agent.given(fork.calling()).read_note()
        assert "plan.md" in notes
        assert "paint.md" not in notes
        assert "paint.md" not in await agent.given(fork.calling()).search_history(query="green")


def clone(folder, url):
    (folder / ".git").mkdir(parents=True, exist_ok=True)
    config = f'[remote "upstream"]\n\turl = https://example.com/all\n[remote "origin"]\n\turl = {url}\n'
    (folder / ".git" / "config").write_text(config, encoding="utf-8")
    return folder


async def test_clones_are_one_project_and_forget_takes_only_the_one_named(home, store):
    urls = ("git@example.com:team/shop.git", "https://bot:hunter2@example.com/team/shop", "git@example.com:team/blog")
    desk, spare, blog = map(clone, (home / "desk", home / "spare", home / "blog"), urls)
    for folder in (desk, spare, blog):
        ClaudeSession(home, cwd=str(folder)).user(f"Work in {folder.name}")
    await import_all()
    assert {thread.remote for thread in await store.threads.all()} == {"example.com/team/shop", "example.com/team/blog"}
    session = ClaudeSession(home, cwd=str(clone(desk, "git@example.com:new-team/shop.git")))
    session.user("The repository has moved")
    async with connect("claude-code") as agent:
        found = await agent.given(session.calling()).search_history(query="work", scope="all")
    for reply in (found, rethread("threads", cwd=clone(home / "fresh", urls[0])).stdout):
        assert [name for name in ("desk", "spare", "blog") if f"Work in {name}" in reply] == ["desk", "spare"]
    assert f'--project "{spare.resolve()}" (1 thread, in another clone)' in await forget_now(folder=desk)
    assert sorted(await texts(store)) == ["Work in blog", "Work in spare"]
