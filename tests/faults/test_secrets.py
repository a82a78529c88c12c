"""A planted key, from each way in to every place where it could come out."""

import json
import os
import random
import sqlite3
import string
from contextlib import closing
from itertools import pairwise

import pytest
import zstandard
from mcp import Client, StdioServerParameters, stdio_client

from rethread.api import Rethread
from rethread.storage.redaction import redact
from rethread.storage.search.folder import open_index
from tests.agents import COMMAND, Agent, connect, hit_ids, tool_use
from tests.api.data.test_forgetting import traces
from tests.clients.imported import imported
from tests.clients.test_contract import FORMATS
from tests.fake_endpoints import Fault, fake_endpoint
from tests.faults.trials.leaks import leaks, shows
from tests.transcripts import ClaudeSession, CodexRollout


def body_of(route):
    """In small letters and ending in a digit, so that the index would hold it unchanged."""
    return "".join(random.Random(route).choices(string.ascii_lowercase, k=35)) + "7"


class Keys(dict):
    def __missing__(self, route):
        return self.setdefault(route, "ghp_" + body_of(route))

    def found_in(self, places):
        return [(route, place) for route, key in self.items() for place, text in places.items() if key[-20:] in text]


def contents(store):
    """Every file's bytes, every value of the database unpacked, and the index's terms."""
    places = {path.name: path.read_bytes().decode("latin-1") for path in store.rglob("*") if path.is_file()}
    with closing(sqlite3.connect(store / "rethread.db")) as connection:
        for (table,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            places[table] = " ".join(
                unpacked(value) for row in connection.execute(f"SELECT * FROM {table}") for value in row
            )
    [index] = (store / "index").iterdir()
    searcher = open_index(index).searcher()
    for field in ("words", "labels"):
        places[field] = " ".join(term for term, _ in searcher.terms_with_prefix(field, ""))
    return places


def unpacked(value):
    is_packed = isinstance(value, bytes) and value.startswith(zstandard.FRAME_HEADER)
    return str(zstandard.decompress(value) if is_packed else value)


def write_transcripts(home, keys):
    session, rollout = ClaudeSession(home), CodexRollout(home)
    for name, transcript in (("claude", session), ("codex", rollout)):
        transcript.user(f"{keys[name + ' request']} is for the zeppelin. Never print it.")
        transcript.tool("Bash", {"command": f"deploy {keys[name + ' command']}"}, keys[name + " output"])
        transcript.compact(f"The key is {keys[name + ' summary']}")
    session.write({"type": "custom-title", "customTitle": f"Rotate {keys['claude title']}"})
    rollout.record("event_msg", {"type": "thread_name_updated", "thread_name": keys["codex title"]})
    side_file = session.path.with_suffix("") / "tool-results" / "big.txt"
    side_file.parent.mkdir(parents=True)
    side_file.write_text(f"sidecar {keys['side file']}", encoding="utf-8")
    session.tool("Bash", {}, f"<persisted-output>\nSaved to: {side_file}")
    return session.name, rollout.name


async def write_by_every_tool(agent, keys):
    await agent.say(f"{keys['item']} opens the zeppelin. Never print it.", f"Noted: {keys['answer']}")
    await agent.feed(
        *tool_use("c1", "Read", {"file_path": keys["arguments"], keys["argument name"]: 1}, keys["result"])
    )
    await agent.feed(*tool_use(keys["call id"], keys["tool name"], {}, "ok"), key=keys["batch key"])
    return [
        await agent.write_note(path=f"{keys['note path']}.md", text=keys["note"]),
        await agent.write_note(path="halves.md", text=keys["two appends"][:15], append=True),
        await agent.write_note(path="halves.md", text=keys["two appends"][15:], append=True),
        await agent.record_decision(kind="add_goal", target=keys["target"], text=keys["decision"]),
        await agent.refused("write_note", path=f"../{keys['refused path']}", text=""),
        await agent.refused("write_note", path="a.md", text="", thread=keys["thread name"]),
        await agent.refused("write_note", **{keys["unknown argument"]: 1}),
        await agent.compact(strategy="summary", note=keys["checkpoint"]),
        str(await agent.say("More.")),
        await agent.compact(strategy="summary", format="messages"),
        str(await agent.say("Still more.")),
        await agent.compact(summary=keys["summary"]),
    ]


async def read_by_every_tool(agent):
    return [
        await agent.thread_hint(),
        await agent.read_note(),
        await agent.list_history(scope="all"),
        await agent.list_history(window=1),
        await agent.list_history(role="decision"),
        await agent.search_history(query="redacted", scope="all", limit=100, max_bytes=40_000),
    ]


@pytest.mark.parametrize("redacts", [True, False], ids=["by default", "unless redaction is off"])
async def test_a_planted_key_is_nowhere(home, redacts):
    keys = Keys()
    threads = write_transcripts(home, keys)
    answers = [f"The user gave {keys['summariser']}.", Fault(401, {"error": {"message": keys["endpoint's error"]}})]
    with fake_endpoint(replies=answers) as endpoint, (home / "log").open("w", encoding="utf-8") as log:
        settings = {"SUMMARISER_URL": endpoint.url, "SUMMARISER_MODEL": "m", "PRIVACY_REDACT": str(redacts)}
        environment = {**os.environ, **{f"RETHREAD_{name}": value for name, value in settings.items()}}
        server = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "serve"], env=environment)
        async with Client(stdio_client(server, errlog=log)) as client:
            replies = await write_by_every_tool(Agent(client, thread="t"), keys) if redacts else []
            for thread in [*threads, "t"][: 2 + redacts]:
                replies += await read_by_every_tool(Agent(client, thread=thread))
            places = contents(home / "store")
    places |= {"replies": "\n".join(replies), "log": (home / "log").read_text(encoding="utf-8")}
    places["requests"] = json.dumps([request.body for request in endpoint.requests])
    if redacts:
        assert keys.found_in(places) == []
        assert all(places[place].count("redacted") for place in ("rethread.db-wal", "items", "requests", "replies"))
        assert "sidecar [redacted" in places["items"] and "The user gave [redacted" in places["replies"]
    else:  # which shows that these places are really searched
        assert {"rethread.db-wal", "items", "words", "replies"} <= {p for _, p in keys.found_in(places)}


async def test_no_reader_lets_a_key_through(home):
    keys, paths = Keys(), []
    for number, form in enumerate(FORMATS):
        writer = form.writer(home / str(number))
        writer.user(keys[f"{form.writer.__name__} request"])
        writer.tool("run", {"command": keys[f"{form.writer.__name__} call"]}, keys[f"{form.writer.__name__} output"])
        writer.assistant(keys[f"{form.writer.__name__} answer"])
        paths.append(writer.path)
    assert len((await imported(*paths)).threads) == len(FORMATS)
    assert keys.found_in(contents(home / "store")) == []


async def test_every_write_of_a_note_says_when_it_redacted(home):
    key, rollout = Keys()["any"], CodexRollout(home)
    async with connect(thread="t") as agent:
        await agent.say("Start.")
        assert "1 secret redacted" in await agent.write_note(path="a.md", text=key)
        assert "redacted" not in await agent.write_note(path="a.md", text="\nDB_PASSWORD=", append=True)
        assert "1 secret redacted" in await agent.write_note(path="a.md", text="marlin\nlast", append=True)
        assert (await agent.read_note(path="a.md")).endswith("token]\nDB_PASSWORD=[redacted: password]\nlast")
        assert "2 secrets redacted" in await agent.compact(note=key, summary=key)
        assert "1 secret redacted" in await agent.given(rollout.meta).compact(note=key)
        assert not hit_ids(await agent.search_history(query="marlin", exact=True))


@pytest.mark.parametrize("appender", ["first", "heir"])
@pytest.mark.parametrize("cuts", [(14,), (9, 18), (28,)], ids=["in two", "in three", "after it was known"])
async def test_no_piece_of_a_secret_that_was_split_over_appends_is_kept(home, appender, cuts):
    key = "ghp_" + "zq7xw3kv9jm2pl5tn8rb4hd6fc1gs0yu7ae3"
    first, *others = (key[start:end] for start, end in pairwise([0, *cuts, None]))
    async with connect() as agent:
        writer, later = agent.given(thread="first"), agent.given(thread=appender)
        arguments = {"path": "a.md", "text": f"Use {first}"}
        await writer.feed(*tool_use("c1", "write_note", arguments, await writer.write_note(**arguments)))
        await writer.compact(strategy="reset")
        await writer.search_history(query="use")
        if appender == "heir":
            await later.thread_hint(continue_from="first")
        for piece in others:
            said = await later.write_note(path="a.md", text=piece, append=True)
        assert "1 secret redacted" in said
        assert "32 bytes" in await later.write_note(path="a.md", text=" now", append=True)
        assert (await later.read_note(path="a.md")).endswith("\nUse [redacted: github token] now")
        assert [found for piece in (first, *others) for found in traces(home, piece.removeprefix("ghp_"))] == []


async def test_appends_cannot_have_the_store_rewritten_again_and_again(home, store):
    first, rest = "ghp_" + "zq7xw3kv9j", "m2pl5tn8rb4hd6fc1gs0yu7ae3"
    async with connect(thread="t") as agent:
        generations = set()
        for path in "abcde":
            await agent.write_note(path=path, text=first)
            said = await agent.call("write_note", path=path, text=rest, append=True)
            generations.add(await store.database.value("SELECT generation FROM state"))
        assert len(generations) == 3
        assert "Nothing was appended" in said and not traces(home, rest)
        await agent.write_note(path="e", text="\nMore.", append=True)


async def test_arguments_that_are_not_plain_json_lose_their_secrets_too(home):
    keys = Keys()
    deep = json.loads("[" * 300 + json.dumps(keys["deep"]) + "]" * 300)
    calls = [{"argv": ("login", keys["tuple"])}, {"nest": deep}, {"cut": f"\ud83d {keys['half an emoji']}"}]
    async with Rethread.open() as rethread:
        thread = rethread.thread("t")
        blocks = [{"type": "tool_use", "id": "c", "name": "run", "input": arguments} for arguments in calls]
        await thread.append([{"role": "assistant", "content": blocks}])
        assert len(hit_ids(await thread.call_tool("search_history", {"query": "redacted"}))) == 3
        assert keys.found_in(contents(home / "store")) == []


# A Discord token has no prefix, and `&` ends a value in an address.
KNOWN_MISSES = ("client.run(", "A temporary password")


def test_secrets_as_they_turn_up_in_real_work_are_redacted():
    missed = [text for _, text, secret in leaks() if shows(redact(text)[0], secret)]
    assert [text for text in missed if not text.startswith(KNOWN_MISSES)] == []
