"""Every tool, argument, resource and sync request, as the author, a member, a former member and a stranger."""

import re
from itertools import product
from typing import get_args

import msgspec
import pytest
from msgspec.structs import replace

from rethread.api.calls.access import Access
from rethread.api.calls.request import Request as Caller
from rethread.api.data.forget_requests import ForgetRequest
from rethread.api.projects.project import Project
from rethread.api.projects.rules import add_rule
from rethread.api.sync.messages import Request
from rethread.api.sync.teammates import TeamPlace
from rethread.api.teams.catching_up import with_teams
from rethread.api.teams.sharing import Wish
from rethread.api.tools.catalogue import TOOLS
from rethread.api.tools.chat.catalogue import CHAT_TOOLS
from rethread.clients import CLIENTS, UNKNOWN_CLIENT
from rethread.server import resources
from rethread.storage.archive.lines import ItemLine, ThreadLine
from rethread.storage.errors import RethreadError
from rethread.storage.forgetting.tombstones import scope_key
from rethread.storage.records import NewItem

from .conftest import REMOTE

SHARED = {f"shared{place}" for place in ("message", "note", "projectnote", "rule", "goal")}
PRIVATE = {
    f"private{place}" for place in ("message", "note", "projectnote", "rule", "goal", "child", "echo", "context")
}
PRIVATE |= {"privatesummary", "privatefolder", "adahomedir"}
CHAT = next(client for client in CLIENTS if client.is_chat)
REQUIRED = {"query": "needle", "path": "plan.md", "kind": "add_goal", "target": "needle", "text": "mine"}
REQUIRED["messages"] = [{"role": "user", "content": "mine"}]


def canaries(text):
    return {word for word in SHARED | PRIVATE | {"privatesignature"} if re.search(rf"{word}\b", text)}


@pytest.fixture
async def planted(team):
    """A shared thread continues a private one, and a private one continues that."""
    ada = team.ada
    diary = ada.clone("privatefolder", "example.com/ada/diary")
    for name, folder, kind in (("diary", diary, "private"), ("checkout", ada.shop, "shared")):
        await ada.write(name, folder, f"needle {kind}message")
        await ada.call("write_note", name, path=f"{name}.md", text=f"needle {kind}note")
        await ada.call("write_note", name, path="plan.md", text=f"needle {kind}projectnote", scope="project")
        await ada.call("record_decision", name, kind="add_goal", target=f"needle {kind}goal")
        await add_rule(Project(Access(ada.service), folder), f"Never touch the needle {kind}rule")
    await ada.call("thread_hint", "checkout", continue_from="diary")
    await ada.write("later", diary, "needle privatechild")
    await ada.call("thread_hint", "later", continue_from="checkout")
    await ada.write(
        "checkout",
        ada.shop,
        NewItem("tool", "result", "needle privateecho", from_rethread=True),
        NewItem("system", "context", "needle privatecontext"),
        NewItem("system", "summary", "needle privatesummary"),
    )
    signed = msgspec.msgpack.encode("privatesignature")
    await ada.store.database.write("UPDATE items SET provider_fields = ? WHERE kind = 'message'", signed)
    for member in (ada, team.bob, team.cy, team.eve):  # each claims the same remote
        await member.write("mine", member.shop, "my own needle")
        await member.sync()
    await team.cy.wish("leave")
    await team.eve.wish("share", team="rivals")
    return team


def calls(tool, ids):
    """Each argument in turn, with each value that could lead elsewhere."""
    properties = tool.schema["properties"]
    values = {
        "string": ["diary", "teammate:ada/checkout", "teammate:ada/plan.md", "privatemessag", "needle", REMOTE],
        "integer": [1, ids[-1]],
        "boolean": [True],
        "array": [REQUIRED["messages"]],
    }
    base = {name: REQUIRED[name] for name in (*tool.schema.get("required", ()), *{"text"} & properties.keys())}
    widest = {"scope": properties["scope"]["enum"][-1]} if "scope" in properties else {}
    for thread in ("mine", "diary", "teammate:ada/checkout"):
        yield base | {"thread": thread}
        for name, schema in properties.items():
            for value in ids if name == "id" else schema.get("enum") or values[schema["type"]]:
                if thread != "diary" or name in ("scope", "role", "path"):
                    yield base | widest | {"thread": thread, name: value}
    for thread, path in product(("mine", "diary", "teammate:ada/checkout"), ("plan.md", "diary.md", "checkout.md")):
        yield from [base | {"thread": thread, "path": path}] * ("path" in properties)
    if "role" in properties:
        yield base | {"thread": "mine", "role": "decision", "scope": "project"}


async def item_ids(store):
    return [item_id for (item_id,) in await store.database.rows("SELECT id FROM items ORDER BY id")]


async def sweep(member, ask, store, *, writes):
    tools = [(UNKNOWN_CLIENT, tool) for tool in TOOLS.values()]
    tools += [(CHAT, tool) for tool in CHAT_TOOLS.values() if tool.schema != TOOLS[tool.name].schema]
    ids, replies = await item_ids(store), []
    for client, tool in sorted(tools, key=lambda pair: pair[1].writes):
        if (writes or not tool.writes) and (ask == member.there or client is UNKNOWN_CLIENT):
            chosen = {"client": client} if ask == member.there else {}
            replies += [await ask(tool.name, **chosen, **arguments) for arguments in calls(tool, ids)]
    return "\n".join(replies)


async def resources_of(member):
    service = member.server.service
    access = Access(service, await with_teams(service, Caller(owner=member.owner, remote=True)))
    said = [listed := await resources.list_notes(access)]
    names = product(("diary", "checkout", "teammate%3Aada%2Fdiary", "teammate%3Aada%2Fcheckout"), ("diary", "checkout"))
    for uri in [*(str(one.uri) for one in listed.resources), *(f"rethread://notes/{a}/{b}.md" for a, b in names)]:
        try:
            said.append(await resources.read_note(access, uri))
        except RethreadError as error:
            said.append(error)
    return str(said)


async def sync_requests_of(member):
    """Each field of a request in turn. A new field fails here until it has values."""
    threads = [one for one in await member.server.store.threads.all() if one.owner == "ada"]
    keys = [key for (key,) in await member.server.store.database.rows("SELECT key FROM threads WHERE name != 'mine'")]
    forged = [ThreadLine(**msgspec.structs.asdict(one) | {"owner": "team:acme"}) for one in threads]
    item = ItemLine(id=1, thread_id=forged[0].id, window=1, role="user", kind="message", at=1, key=1, text="forged")
    wishes = product(get_args(Wish.__annotations__["action"]), ("acme", ""), (REMOTE, "example.com/ada/diary"))
    values = {
        "protocol": [],
        "link": [-1, *[key for (key,) in await member.server.store.database.rows("SELECT key FROM sync_links")]],
        "received": ["0", "1"],
        "follows": ["x"],
        "mark": ["x"],
        "wants_count": [True],
        "team_place": [TeamPlace({name: 0}, 1) for name in ("team:acme", "team:rivals", "team:", "ada")],
        "lines": [[replace(line, name=f"x{line.id}", title="x", project="x", remote="") for line in forged] + [item]],
        "wish": [Wish(*wish) for wish in wishes],
        "forget_keys": [keys],
        "forget": [[ForgetRequest(key=1, threads=keys, scope=scope_key("local", None), at=2**33)]],
    }
    assert values.keys() == set(Request.__struct_fields__)
    requests = (Request(**{"link": 7 * (name != "wish"), name: one}) for name in values for one in values[name])
    return b"".join([msgspec.json.encode(await member.exchange(request)) for request in requests]).decode()


async def test_the_sweep_finds_every_canary_for_its_author(planted):
    ada = planted.ada
    found = await sweep(ada, ada.there, planted.server.store, writes=False) + await resources_of(ada)
    assert canaries(found + str(await ada.exchange(Request(link=7)))) >= SHARED | PRIVATE | {"privatesignature"}
    assert canaries(found) >= SHARED | PRIVATE - {"privaterule"}


@pytest.mark.parametrize(("name", "allowed"), [("bob", SHARED), ("cy", set()), ("eve", set())])
async def test_a_member_gets_only_what_is_shared_and_others_nothing(planted, name, allowed):
    member, server = getattr(planted, name), planted.server
    await member.sync()
    before = await server.contents("ada")
    copies = "SELECT count(*) FROM changes JOIN threads ON threads.id = thread_id WHERE name LIKE 'teammate:ada/%'"
    copied = [await store.database.value(copies) for store in (server.store, member.store)]

    assert canaries(await resources_of(member)) == allowed & {"sharednote", "sharedmessage"}  # as the title
    assert canaries(said := await sweep(member, member.there, server.store, writes=True)) == allowed
    assert not re.search(r"\buser\b[^\n]*(\n  )?[^\n]*sharedmessage", re.sub(r'thread[= ]"\S+|\(this.*', "", said))
    assert canaries(await sweep(member, member.here, member.store, writes=bool(allowed))) == allowed
    assert copied == [await store.database.value(copies) for store in (server.store, member.store)]
    assert canaries(await sync_requests_of(member)) == allowed
    assert before == await server.contents("ada")
    assert [share.author for share in await server.store.teams.shares(["team:acme"])] == ["ada"]
    assert not [word for word in PRIVATE | SHARED - allowed if member.files_hold(word)]


async def test_nothing_tells_whether_an_id_or_a_name_exists(planted):
    bob, (private,) = planted.bob, await planted.server.store.database.row("SELECT min(id) FROM items")
    for name, real, absent in (("id", private, 99999), ("thread", "teammate:ada/diary", "teammate:ada/dairy")):
        replies = [(await bob.there("read_history", **{name: one})).replace(str(one), "") for one in (real, absent)]
        assert replies[0] == replies[1]
    assert (await bob.there("search_history", query="privatemessag", scope="all")).startswith("No match.")
    assert "sharedmessage" in await bob.there("search_history", query="sharedmessag", scope="all")


@pytest.mark.parametrize("name", ["bob", "eve"])
async def test_how_often_others_use_a_word_does_not_change_a_ranking(team, name):
    member = getattr(team, name)
    await member.write("mine", member.shop, "apple", "melon", "melon seeds", "apple trees", "apple pips")
    await member.sync()
    before = await member.there("search_history", query="apple melon", scope="all")
    await team.ada.write("diary", "/diary", *(f"melon {number}" for number in range(200)))
    await team.ada.sync()
    assert await member.there("search_history", query="apple melon", scope="all") == before
