"""What each kind of caller can read and write, whatever arguments it passes."""

import re
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from mcp import MCPError

from rethread import api
from rethread.api import Rethread, RethreadError
from rethread.api.calls.access import ONLY_PROJECT, ONLY_THREAD
from rethread.api.tools.catalogue import TOOLS
from tests.agents import connect, hit_ids, rethread
from tests.clients.pi.samples import PiSession
from tests.hosting import hosted, remote
from tests.transcripts import ClaudeSession, CodexRollout

PRIVATE = "zanzibar"
GEMINI = "gemini-cli-mcp-client"
CODING_CLIENTS = ("claude-code", "codex-mcp-client", GEMINI, "opencode", "pi")


@pytest.fixture
async def world(home, store, monkeypatch):
    """The caller works in `shop`, on the thread "mine". All that holds the private word is in `bank`."""
    shop, bank = home / "shop", home / "bank"
    shop.mkdir()
    bank.mkdir()
    stored = CodexRollout(home, cwd=str(bank))
    stored.user(f"Plan the {PRIVATE} merger")
    stored.tool("write", {"path": "merger.md", "content": PRIVATE}, "Written.")
    stored.tool("shell", {"command": "make merger"}, f"Exit code: 1\n{PRIVATE}")
    rethread("import")
    unread = [ClaudeSession(home, cwd=str(bank)), PiSession(home, cwd=str(bank))]
    for session in (stored, *unread):
        session.user(f"More of the {PRIVATE} merger")
    monkeypatch.chdir(shop)
    async with connect() as anyone:
        [own_id, _] = await anyone.given(thread="mine").say("Draft the merger memo", "I will.")
        await anyone.write_note(thread="mine", path="memo.md", text="the merger memo")
        monkeypatch.chdir(bank)
        theirs = anyone.given(thread="theirs")
        await theirs.thread_hint(continue_from="mine")
        [their_id, *_] = await theirs.say(f"Cancel the merger memo for {PRIVATE}", f"Dropped for {PRIVATE}")
        for path in ("checkpoint.md", f"plans/{PRIVATE}.md"):
            await theirs.write_note(path=path, text=f"merger with {PRIVATE}")
            await theirs.write_note(path=path, text=f"merger with {PRIVATE}", scope="project")
        rethread("rules", "add", f"Keep the {PRIVATE} merger quiet.")
        await theirs.record_decision(kind="cancel_goal", target="merger memo", text=PRIVATE, source=f"#{their_id}")
    monkeypatch.chdir(shop)
    names = ["theirs", stored.name, *(session.name for session in unread)]
    return SimpleNamespace(
        home=home, shop=str(shop), stored=stored, unread=unread, names=names, own_id=own_id, their_id=their_id
    )


def values_to_try(world):
    """For each argument of each tool. The first value of a required one is used beside the other arguments."""
    ids, scopes = [world.their_id, 1, world.own_id], ["thread", "project", "all"]
    filters = {"scope": scopes, "tool": ["Bash"], "window": [1], "recent_first": [True], "limit": [200]}
    filters |= {"since": ["2020-01-01"], "until": ["2100-01-01"], "failed": [True]}
    return {
        "write_note": {
            "path": ["checkpoint.md"],
            "text": ["planted"],
            "append": [True],
            "scope": scopes[:2],
            "version": [1],
            "delete": [True],
            "rename_to": ["moved.md"],
        },
        "read_note": {
            "path": ["", "plans/", "checkpoint.md", "memo.md"],
            "scope": scopes[:2],
            **{name: [1] for name in ("start_line", "stop_line", "version", "offset")},
        },
        "search_history": {
            "query": ["merger", "zanzi", "zanzibat", "anzib"],
            "exact": [True],
            "role": ["user", "note"],
            "cursor": ["1"],
            **filters,
        },
        "read_history": {"id": ids, "to_id": [999], "around": [99], "offset": [1], "limit": [999], "window": [1]},
        "list_history": {
            "file": ["merger.md"],
            "role": ["user", "decision"],
            "cursor": ["1,0", "3,0", "1e18,1"],
            **filters,
        },
        "append_history": {
            "messages": [[{"role": "user", "content": "planted"}]],
            "key": ["k"],
            "used_tokens": [5000],
            "context_window": [9000],
        },
        "record_decision": {
            "kind": ["restore_goal", "add_goal"],
            "target": ["merger memo"],
            "text": ["planted"],
            "source": [f"#{world.their_id}", "Cancel the merger"],
            "scope": scopes[:2],
        },
        "context_status": {},
        "compact": {"strategy": ["summary"], "note": ["planted"], "summary": ["planted"], "format": ["messages"]},
        "thread_hint": {"continue_from": world.names},
    }


def calls_to_try(world):
    for tool, values in values_to_try(world).items():
        usual = {name: values[name][0] for name in TOOLS[tool].schema.get("required", ())}
        variations = [{"max_bytes": 40_000}, *({name: value} for name in values for value in values[name])]
        contexts = [{}, {"thread": "mine"}, {"thread": "theirs"}]
        contexts += [{"text": "planted", "thread": name} for name in ("mine", "theirs") if tool == "write_note"]
        contexts += [{"id": world.their_id}] * ("id" in values)
        contexts += [{"scope": scope} for scope in values.get("scope", ())[1:]]
        contexts += [{"id": world.own_id}] if "id" in values else []
        yield from ((tool, usual | context | variation) for context in contexts for variation in variations)
        yield from ((tool, usual | {"thread": name}) for name in world.names)


@asynccontextmanager
async def calling_as(kind, world, store):
    """A function that makes a call as that kind of caller does, and gives the reply or the refusal."""
    if kind.startswith("library"):
        options = {"owner": "ada", "reach": "all"} if kind == "library of an owner" else {}
        async with Rethread.open() as library:
            yield library.thread("mine", **options).call_tool
    elif kind == "token":
        _, token = await store.tokens.create("ada", "")
        with hosted() as server:
            async with remote(server.url, token, "claude-code") as agent:
                yield lambda tool, arguments: agent.call(tool, **arguments)
    else:
        async with connect(kind) as agent:
            agent = identified(agent, kind, world)
            yield lambda tool, arguments: agent.call(tool, **arguments)


def identified(agent, kind, world):
    if kind == "claude-code":
        return agent.given(ClaudeSession(world.home, cwd=world.shop).calling())
    if kind == "codex-mcp-client":
        return agent.given(CodexRollout(world.home, cwd=world.shop).meta)
    if kind == "opencode":
        return agent.given(_meta={"ai.opencode/sessionID": "ses_new"})
    return agent.given(_meta=relayed(PiSession(world.home, cwd=world.shop))) if kind == "pi" else agent


def relayed(session, name=None):
    return {"session": {"thread": name or session.name, "transcript": str(session.path)}}


async def all_of_theirs(store):
    ids = "SELECT id FROM threads WHERE project LIKE '%bank'"
    tables = {"threads": "id", "items": "thread_id", "notes": "thread_id", "decisions": "thread_id"}
    return [await store.database.rows(f"SELECT * FROM {table} WHERE {key} IN ({ids})") for table, key in tables.items()]


def leaks(world, arguments, reply):
    unasked = [name for name in world.names if name not in str(arguments)]
    return any(word in reply for word in (PRIVATE, "bank", "CANCELLED", *unasked))


async def test_every_argument_of_every_tool_is_tried(world):
    tried = {tool: set() for tool in TOOLS}
    for tool, arguments in calls_to_try(world):
        tried[tool] |= arguments.keys()
    assert tried == {name: set(tool.schema["properties"]) for name, tool in TOOLS.items()}


@pytest.mark.parametrize("kind", [*CODING_CLIENTS, "library", "library of an owner", "token"])
async def test_no_argument_of_any_tool_shows_or_changes_what_is_out_of_reach(world, store, kind):
    before = await all_of_theirs(store)
    async with calling_as(kind, world, store) as call:
        for tool, arguments in calls_to_try(world):
            reply = await call(tool, arguments)
            assert "Rethread failed" not in reply
            # Another owner's namesakes of these threads are its own to make.
            is_namesake = kind in ("library of an owner", "token") and PRIVATE not in reply and "bank" not in reply
            assert is_namesake or not leaks(world, arguments, reply), (tool, arguments, reply)
    assert await all_of_theirs(store) == before


@pytest.mark.parametrize("kind", ["test-client", "claude-ai", "codex-mcp-client"])
async def test_the_same_calls_find_it_for_a_caller_that_reaches_everything(world, store, kind, monkeypatch):
    if kind in CODING_CLIENTS:
        monkeypatch.setenv("RETHREAD_PRIVACY_REACH", "all")
    async with calling_as(kind, world, store) as call:
        replies = [(tool, await call(tool, given)) for tool, given in calls_to_try(world) if not TOOLS[tool].writes]
    finders = {tool for tool, reply in replies if PRIVATE in reply}
    assert finders >= {"read_note", "search_history", "read_history", "list_history"}
    assert not any(ONLY_PROJECT in reply for _, reply in replies)


@pytest.mark.parametrize("kind", [*CODING_CLIENTS, "library"])
async def test_a_narrowed_reply_says_how_to_widen_it_and_others_do_not(world, store, kind):
    advice = ONLY_THREAD if kind == "library" else ONLY_PROJECT
    async with calling_as(kind, world, store) as call:
        found = await call("search_history", {"query": "draft", "scope": "all"})
        assert hit_ids(found) == [world.own_id]
        assert advice in found
        assert advice in await call("list_history", {"scope": "all"})
        assert advice in await call("read_history", {"id": world.their_id})
        assert advice in await call("read_note", {"thread": "theirs"})
        assert advice in await call("thread_hint", {"continue_from": "theirs"})
        assert (advice in await call("list_history", {"scope": "project"})) == (kind == "library")
        assert advice not in await call("read_note", {"thread": "mine", "path": "memo.md"})


async def test_a_coding_client_reaches_its_project_and_its_past_wherever_its_server_runs(world, monkeypatch):
    own, unread = CodexRollout(world.home, cwd=world.shop), ClaudeSession(world.home, cwd=world.shop)
    unread.user("Feed the ibex.")
    monkeypatch.chdir(world.home)
    async with connect("codex-mcp-client") as agent:
        codex = agent.given(own.meta)
        assert "Feed the ibex." in await codex.thread_hint(continue_from=unread.name)
        await codex.write_note(thread="scratch", path="a.md", text="kept")
        assert "kept" in await codex.read_note(thread="scratch", path="a.md")
        async with connect() as user:
            await user.thread_hint(thread="scratch", continue_from="theirs")
        assert "CANCELLED" in await codex.thread_hint(thread="scratch")


async def test_a_cancellation_in_reach_is_marked_although_a_later_one_is_out_of_reach(world, monkeypatch):
    async with connect() as anyone:
        await anyone.given(thread="plan").say("Build the heron exporter")
        for name, folder, goal in (("near", world.shop, "heron exporter"), ("far", world.home, "invoices")):
            monkeypatch.chdir(folder)
            await anyone.thread_hint(thread=name, continue_from="plan")
            await anyone.record_decision(thread=name, kind="cancel_goal", target=goal)
    monkeypatch.chdir(world.shop)
    async with connect(GEMINI) as agent:
        assert "CANCELLED" in await agent.search_history(query="heron", scope="project")


async def test_a_model_cannot_pose_as_another_projects_thread_by_relayed_meta(world, store):
    before, pi_session = await all_of_theirs(store), world.unread[1]
    claims = {
        "pi": [relayed(pi_session), relayed(pi_session, "new"), relayed(pi_session, "theirs")],
        "opencode": [{"ai.opencode/sessionID": name} for name in world.names],
        "codex-mcp-client": [{"threadId": name} for name in world.names],
    }
    for client, metas in claims.items():
        async with connect(client) as agent:
            for meta in metas:
                assert ONLY_PROJECT in await agent.refused("thread_hint", _meta=meta)
    assert await all_of_theirs(store) == before


@pytest.mark.parametrize("kind", CODING_CLIENTS)
async def test_a_model_cannot_call_the_hook_tool(world, kind):
    payload = {"moment": "new_window", "thread": "theirs"}
    async with connect(kind) as agent:
        assert "no tool" in await identified(agent, kind, world).refused("hook", client="pi", payload=payload)


async def test_resources_and_prompts_keep_to_the_project(world):
    async with connect("claude-code") as agent:
        assert [note.uri for note in (await agent.client.list_resources()).resources] == [
            "rethread://notes/mine/memo.md"
        ]
        assert (await agent.client.read_resource("rethread://notes/mine/memo.md")).contents[0].text == "the merger memo"
        for name in world.names:
            with pytest.raises(MCPError, match="out of reach"):
                await agent.client.read_resource(f"rethread://notes/{name}/checkpoint.md")
        for prompt in (await agent.client.list_prompts()).prompts:
            assert PRIVATE not in str(await agent.client.get_prompt(prompt.name, {"thread": "theirs"}))


async def test_a_thread_of_the_library_cannot_tell_which_others_exist_nor_make_one():
    async with Rethread.open() as library:
        await library.thread("customer-1").append([{"role": "user", "content": PRIVATE}])
        await library.thread("customer-1").call_tool("write_note", {"path": "a.md", "text": PRIVATE})
        call = library.thread("customer-2").call_tool
        write = partial(dict, path="checkpoint.md", text="planted")
        known, unknown = [await call("write_note", write(thread=f"customer-{number}")) for number in (1, 3)]
        assert known.startswith("Error:")
        assert known.replace("-1", "-3") == unknown
        assert "customer-1" not in await call("read_note", {"path": "a.md"})
        assert "Other threads" not in await call("search_history", {"query": PRIVATE})


async def test_threads_that_continue_one_template_learn_nothing_of_each_other():
    async with Rethread.open() as library:
        await library.thread("template").append([{"role": "user", "content": "Draft the merger memo"}])
        for name in ("customer-1", "customer-2"):
            await library.thread(name, reach="all").call_tool("thread_hint", {"continue_from": "template"})
            call = library.thread(name).call_tool
            replies = [
                await call("thread_hint"),
                await call("read_history", {"id": 1}),
                await call("list_history", {"role": "decision"}),
                await call("list_history", {"thread": "template"}),
            ]
            assert "Draft the merger memo" in replies[1]
            assert not re.search(f"{PRIVATE}|CANCELLED|customer-(?!{name[-1]})", "\n".join(replies))
            await library.thread(name).append([{"role": "user", "content": "Cancel the merger memo"}])
            cancelling = {"kind": "cancel_goal", "target": "merger memo", "text": PRIVATE}
            assert "CANCELLED" in await call("record_decision", cancelling)


async def test_reach_all_covers_one_owners_threads_and_what_it_continued_stays_in_reach():
    async with Rethread.open() as library:
        for owner in ("ada", "bob"):
            await library.thread("monday", owner=owner).append([{"role": "user", "content": f"{owner} likes figs"}])
        wide = library.thread("tuesday", owner="ada", reach="all")
        found = await wide.call_tool("search_history", {"query": "figs", "scope": "all"})
        assert re.findall(r"\w+ likes", found) == ["ada likes"]
        await wide.call_tool("thread_hint", {"continue_from": "monday"})
        assert "ada likes" in await library.thread("tuesday", owner="ada").call_tool("read_history", {"id": 1})
        for options in ({"reach": "project"}, {"owner": ""}, {"owner": None}):
            with pytest.raises(RethreadError):
                library.thread("t", **options)


def test_no_operation_can_go_round_the_check_of_reach():
    package = Path(api.__file__).parent
    files = [path for folder in ("tools", "history", "window") for path in (package / folder).glob("*.py")]
    with_whole_store = [path.name for path in files if re.search(r"\b_?[Ss]ervice\b", path.read_text(encoding="utf-8"))]
    assert with_whole_store == ["running.py"]  # which narrows it for each tool
