"""What a remote caller can and cannot reach."""

import os

import pytest
from mcp import MCPError

from rethread.api.calls.call import ONLY_APPENDED
from rethread.api.tools.catalogue import TOOLS
from tests.agents import connect, hit_ids, rethread
from tests.hosting import hosted, remote
from tests.transcripts import ClaudeSession, CodexRollout

PRIVATE = "zanzibar"


@pytest.fixture
async def tokens(store):
    return {owner: (await store.tokens.create(owner, ""))[1] for owner in ("ada", "bob", "local")}


async def confide(agent):
    [request, _] = await agent.say(f"Plan the {PRIVATE} merger", f"The {PRIVATE} plan is ready")
    await agent.write_note(path=f"plans/{PRIVATE}.md", text=f"merger with {PRIVATE}")
    await agent.write_note(path="checkpoint.md", text=f"merger with {PRIVATE}")
    await agent.record_decision(kind="cancel_goal", target="merger", text=PRIVATE, source=f"#{request}")
    return request


def probes(item_id):
    """Calls of every tool, none of which spells out the private word."""
    for scope in ("thread", "project", "all"):
        yield "list_history", {"scope": scope}
        for query in ("merger", "zanzi", "zanzibat", "anzib"):
            yield "search_history", {"query": query, "scope": scope}
        yield "search_history", {"query": "merger", "scope": scope, "exact": True}
    for arguments in ({}, {"around": 9}, {"to_id": item_id + 99}):
        yield "read_history", {"id": item_id, **arguments}
    for path in ("", "plans/", "checkpoint.md"):
        yield "read_note", {"path": path}
    yield "list_history", {"role": "decision"}
    yield "list_history", {"role": "user", "cursor": "1,0"}
    yield "context_status", {}
    yield "thread_hint", {}
    yield "thread_hint", {"continue_from": "theirs"}
    yield "record_decision", {"kind": "restore_goal", "target": "merger", "source": f"#{item_id}"}
    yield "append_history", {"messages": [{"role": "user", "content": "hello"}]}
    yield "write_note", {"path": "checkpoint.md", "text": "mine", "append": True}
    yield "compact", {"strategy": "summary"}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_no_tool_shows_or_changes_what_another_owner_or_the_local_user_stored(tokens, mode):
    assert {tool for tool, _ in probes(1)} == set(TOOLS)
    async with connect(thread="theirs") as local:
        local_id = await confide(local)
    with hosted() as server:
        async with remote(server.url, tokens["ada"], thread="theirs") as ada:
            adas_id = await confide(ada)
            before = await ada.thread_hint()
            async with remote(server.url, tokens["bob"], mode=mode) as bob:
                await bob.given(thread="mine").say("something else")
                for thread in (None, "mine", "theirs"):
                    for tool, arguments in {repr(p): p for n in (local_id, adas_id) for p in probes(n)}.values():
                        reply = await bob.call(tool, **arguments, thread=thread)
                        assert PRIVATE not in reply, (tool, arguments)
                        assert "Other threads" not in reply
                        assert not {local_id, adas_id} & set(hit_ids(reply))
                assert (await bob.refused("read_history", id=adas_id)).replace(f"#{adas_id}", "#999") == (
                    await bob.refused("read_history", id=999)
                )
            assert await ada.thread_hint() == before


async def test_resources_and_prompts_show_only_the_owners_own(tokens):
    async with connect(thread="theirs") as local:
        await confide(local)
    with hosted() as server:
        async with remote(server.url, tokens["ada"], thread="theirs") as ada, remote(server.url, tokens["bob"]) as bob:
            await confide(ada)
            await bob.write_note(path="own.md", text="mine", thread="mine")
            assert [note.uri for note in (await bob.client.list_resources()).resources] == [
                "rethread://notes/mine/own.md"
            ]
            listing = await ada.client.list_resources()
            assert (len(listing.resources), listing.cache_scope) == (2, "private")
            uri = "rethread://notes/theirs/checkpoint.md"
            assert PRIVATE in (await ada.client.read_resource(uri)).contents[0].text
            for address in (uri, "rethread://notes/mine/plans", "rethread://notes/mine/checkpoint.md"):
                with pytest.raises(MCPError) as refusal:
                    await bob.client.read_resource(address)
                assert PRIVATE not in str(refusal.value)
                assert "Another thread" not in str(refusal.value)
            for prompt in (await bob.client.list_prompts()).prompts:
                assert PRIVATE not in str(await bob.client.get_prompt(prompt.name, {"thread": "theirs"}))


async def test_tokens_of_one_owner_share_its_threads(tokens):
    second = rethread("token", "create", "laptop", "--owner", "ada").stdout.split()[0]
    with hosted() as server:
        async with remote(server.url, tokens["ada"], thread="t") as desk, remote(server.url, second) as laptop:
            request = await confide(desk)
            assert request in hit_ids(await laptop.search_history(query="merger", scope="all"))


@pytest.mark.parametrize("owner", ["ada", "local"])
async def test_a_remote_caller_cannot_make_the_server_read_a_transcript(home, store, tokens, owner):
    codex, claude = CodexRollout(home), ClaudeSession(home)
    codex.user(PRIVATE)
    claude.user(PRIVATE)
    event = {"hook_event_name": "Stop", "session_id": claude.name, "transcript_path": str(claude.path)}
    with hosted(env={**os.environ, "RETHREAD_THREAD": codex.name}) as server:
        for name, meta in [("codex-mcp-client", codex.meta), ("claude-code", claude.calling())]:
            async with remote(server.url, tokens[owner], name) as agent:
                agent = agent.given(meta)
                assert {tool.name for tool in (await agent.client.list_tools()).tools} == set(TOOLS)
                assert "no tool" in await agent.refused("hook", client="claude-code", payload=event)
                assert "No thread was named" in await agent.thread_hint()
                for thread in (codex.name, claude.name, str(claude.path)[-190:]):
                    await agent.refused("list_history", thread=thread)
                    await agent.refused("thread_hint", continue_from=thread)
    assert await store.database.value("SELECT count(*) FROM threads") == 0
    assert await store.items.newest_id() == 0


async def test_a_token_of_the_local_user_reads_followed_threads_and_writes_nothing(home, store, tokens):
    codex = CodexRollout(home)
    codex.user(f"Plan the {PRIVATE} merger")
    rethread("import")
    codex.user("A later turn")
    with hosted() as server:
        async with remote(server.url, tokens["local"]) as agent:
            listing = await agent.list_history(thread=codex.name, role="user")
            assert PRIVATE in listing
            assert "later" not in listing
            assert ONLY_APPENDED in listing
            for thread in (codex.name, "a-session-that-starts-tomorrow"):
                writer = agent.given(thread=thread)
                await writer.refused("write_note", path="checkpoint.md", text="planted")
                await writer.refused("record_decision", kind="add_goal", target="planted")
                await writer.refused("append_history", messages=[{"role": "user", "content": "planted"}])
                await writer.refused("compact", note="planted")
            await agent.refused("thread_hint", continue_from=codex.name)
    assert await store.database.value("SELECT count(*) FROM threads") == 1


@pytest.mark.sqlite
async def test_an_error_does_not_say_where_the_store_is(home, store, tokens):
    with hosted() as server:
        async with remote(server.url, tokens["ada"], thread="t") as agent:
            await agent.write_note(path="a", text="b")
            await store.database.write("UPDATE notes SET body = CAST(x'ff' AS TEXT)")
            refusal = await agent.refused("read_note", path="a")
    assert "Cannot use the store" in refusal
    assert home.name not in refusal


async def test_replies_say_that_history_arrives_only_by_append_history(tokens):
    with hosted() as server:
        async with remote(server.url, tokens["ada"], thread="t") as agent:
            assert ONLY_APPENDED in await agent.write_note(path="a", text="b")
            assert ONLY_APPENDED in await agent.thread_hint()
            [said] = await agent.say("now it is fed")
            assert ONLY_APPENDED not in await agent.read_history(id=said)
            assert (await agent.search_history(query="absent")).count(ONLY_APPENDED) == 1
