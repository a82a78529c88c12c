"""Several hosts, each with a folder of its own, and one database."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from itertools import cycle

import httpx2
import psycopg
import pytest
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client

from rethread.api.admin import grants
from rethread.api.admin.quotas import set_quota
from rethread.api.admin.tokens import create_first_token
from rethread.api.data.exporting import plan_export
from rethread.api.data.forgetting import forget
from rethread.api.data.targets import Target
from rethread.api.service import open_service
from rethread.api.sync.news import News
from rethread.api.teams.sharing import Wish, add_member, grant
from rethread.storage.changes import START
from rethread.storage.errors import BusyError
from rethread.storage.owners.grants import Consent
from rethread.storage.owners.quotas import QuotaError
from rethread.storage.records import Decision, ReadPosition
from rethread.storage.search.folder import open_index
from rethread.storage.search.parts import part_folder
from rethread.storage.store import open_store
from tests.agents import Agent, hit_ids, rethread
from tests.hosting import hosted
from tests.storage.search.searching import History


async def add(store, owner, *texts):
    return await History(store.of_owner(owner)).add(*texts, owner=owner)


@asynccontextmanager
async def uncommitted(store, owner):
    """A write of every kind that is under way until the block ends. It gives the items' ids."""
    written, may_commit = asyncio.Future(), asyncio.Event()

    async def write():
        async with store.of_owner(owner).transaction():
            written.set_result(await write_everything(store, owner))
            await may_commit.wait()

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(write())
        yield await written
        may_commit.set()


async def write_everything(store, owner):
    store = store.of_owner(owner)
    ids = await add(store, owner, "first", "second")
    thread = await store.threads.named(owner, "main")
    await store.notes.write(await store.threads.lineage(thread), "plan.md", "text", append=False)
    await store.decisions.add(Decision(0, thread.id, "add_goal", "fence"))
    await store.log.tick()
    return ids


def entries(store, position=START, owner=None):
    with store.changes.reading(owner) as changes:
        return list(changes.after(position, ["items"]))


def indexed(folder, owner, word):
    """Deleted documents count, since their words stay in the files."""
    paths = part_folder(folder, owner).glob("index/*")
    return sum(open_index(path).searcher().doc_freq("words", word) for path in paths)


async def test_only_writers_of_the_same_owner_wait_for_one_another(store, impatient):
    async with uncommitted(store, "ada"):
        assert await write_everything(impatient, "bob") == [3, 4]
        await impatient.tokens.create("carol", "")
        with pytest.raises(BusyError, match="another write is taking long"):
            await add(impatient, "ada", "too soon")
    assert await add(impatient, "ada", "now") == [5]


async def test_no_reader_of_the_log_passes_an_entry_that_commits_late(store, other):
    async with uncommitted(store, "ada"):
        await add(other, "bob", "quick")
        assert entries(other) == []
        assert [entry.first_id for entry in entries(other, owner="bob")] == [3]
        assert await History(other).ids("quick", owner="bob") == [3]
    assert [entry.owner for entry in entries(other)] == ["ada", "bob"]


async def test_a_server_starts_and_finishes_a_forgetting_while_an_owner_writes(store, url, tmp_path):
    [gone] = await add(store, "bob", "heron")
    async with (
        uncommitted(store, "ada"),
        open_service(tmp_path / "new host", database_url=url) as service,
    ):
        assert await create_first_token(service)
        await forget(service, Target(items=(gone,)))
        await service.store.forgetting.mark_wiped("as another host does")


async def test_a_member_is_added_shares_and_stops_while_another_owner_writes(store, url, tmp_path):
    async with open_service(tmp_path / "new host", database_url=url) as service:
        await store.threads.ensure("bob", "cart", mode="fed", client="", project="/shop")
        async with uncommitted(store, "ada"):
            await add_member(service, "acme", "bob")
            await set_quota(service, "bob", "1GB")
            for action, shares in (("share", 1), ("unshare", 0), ("leave", 0)):
                await grant(service, "bob", Wish(action, "acme", "/shop"))
                assert len(await store.teams.shares(["team:acme"])) == shares


async def test_an_open_transaction_of_another_program_holds_back_no_reader_of_the_log(store, url):
    with psycopg.connect(url) as program:
        program.execute("CREATE TABLE its_own AS SELECT * FROM changes; SELECT pg_advisory_xact_lock(1)")
        await add(store, "ada", "heron")
        assert [entry.owner for entry in entries(store)] == ["ada"]


async def test_news_wakes_only_its_owner_even_if_it_commits_late(store, other):
    news = News(other.changes)

    async def woken(event):
        await asyncio.wait_for(event.wait(), 10)
        event.clear()

    with news.of(["ada"]) as ada, news.of(["bob"]) as bob, news.of(["carol"]) as carol:
        carol.clear()
        await woken(carol)  # by the first look
        ada.clear()
        bob.clear()
        async with uncommitted(store, "ada"):
            await add(store, "bob", "quick")
            await woken(bob)
            assert not ada.is_set()
        await woken(ada)
        assert not bob.is_set()
        assert not carol.is_set()
        async with store.transaction():
            await store.log.add_forgetting(None)
        await woken(carol)


async def test_of_two_hosts_given_one_code_or_refresh_token_only_one_issues_tokens(store, url, tmp_path):
    _, secret = await store.tokens.create("ada", "")
    consent = Consent("client", "A client", "https://example.com/mcp", "", "https://example.com/back", True, "x")
    async with (
        open_service(tmp_path / "a", database_url=url) as one,
        open_service(tmp_path / "b", database_url=url) as two,
    ):

        async def on_both(step, given):
            results = await asyncio.gather(step(one, given), step(two, given), return_exceptions=True)
            assert {type(result) for result in results} == {grants.Issued, grants.DeadGrant}
            return next(result for result in results if isinstance(result, grants.Issued))

        copied = await on_both(grants.exchange_code, await grants.sign_in(one, secret, consent))
        assert not await grants.access_given(one, copied.access_token)
        issued = await grants.exchange_code(two, await grants.sign_in(one, secret, consent))
        for _ in range(10):
            issued = await on_both(grants.refresh, issued.refresh_token)
        assert await grants.access_given(two, issued.access_token)


async def test_hosts_that_write_at_once_keep_to_one_quota(store, other):
    async def write(host):
        with suppress(QuotaError, BusyError):
            async with (own := host.of_owner("ada")).transaction():
                await add(host, "ada", "x" * 10_000)
                await own.quotas.enforce("ada")

    await store.quotas.allow("ada", 35_000)
    await asyncio.gather(*map(write, [store, other] * 5))
    assert len(entries(store)) == 3


async def test_among_many_writers_a_follower_gets_every_batch_and_an_export_restores(store, other, url, tmp_path):
    async def write(host, owner):
        return [await add(host, owner, "a", "b", "c") for _ in range(12)]

    writing = asyncio.gather(*(write(host, owner) for host, owner in zip(cycle([store, other]), "abcdefgh")))
    followed, is_last_look = [], False
    while not is_last_look:
        is_last_look = writing.done()
        followed += await asyncio.to_thread(entries, store, followed[-1].id if followed else START)
    batches = sorted(ids for of_owner in await writing for ids in of_owner)
    assert sorted(list(range(entry.first_id, entry.last_id + 1)) for entry in followed) == batches
    assert sum(batches, []) == list(range(1, 289))  # noqa: RUF017
    async with open_service(store.folder, database_url=url) as service:
        (await plan_export(service, Target())).save(tmp_path / "all.jsonl", "jsonl")
    assert "288 new items" in rethread("import", tmp_path / "all.jsonl").stdout


async def test_a_new_host_indexes_only_the_owner_who_asks_and_says_what_it_lacks(store, other, monkeypatch):
    [wanted] = await add(store, "ada", "heron")
    await add(store, "bob", *["heron"] * 300)
    history = History(other)
    assert await history.ids("heron", owner="ada") == [wanted]
    assert (indexed(other.folder, "ada", "heron"), indexed(other.folder, "bob", "heron")) == (1, 0)
    monkeypatch.setattr("rethread.storage.search.index._CATCH_UP_SECONDS", -1)
    assert (await history.search("heron", owner="bob")).unindexed == 300
    await history.index.keep_up(60)
    assert (await history.search("heron", owner="bob")).unindexed == 0


@pytest.mark.parametrize("other_host", ["serves", "searches for someone else"])
async def test_forgetting_clears_that_owners_index_on_every_host_and_leaves_the_others(store, other, url, other_host):
    gone, _ = await add(store, "ada", "heron", "egret")
    await add(store, "bob", "heron")
    hosts = [History(store).index, History(other).index]
    for index in hosts:
        await index.update()
    untouched = {path: path.stat().st_mtime_ns for path in part_folder(other.folder, "bob").rglob("*")}
    async with open_service(store.folder, database_url=url) as service:
        await forget(service, Target(items=(gone,)))
    assert [indexed(host.folder, "ada", "heron") for host in (store, other)] == [0, 1]
    await (hosts[1].keep_up(0) if other_host == "serves" else History(other).search("heron", owner="carol"))
    assert indexed(other.folder, "ada", "heron") == 0
    assert await History(other).snippets("egret", owner="ada") == ["egret"]
    assert [indexed(other.folder, "ada", word) for word in ("heron", "egret")] == [0, 1]
    assert {path: path.stat().st_mtime_ns for path in part_folder(other.folder, "bob").rglob("*")} == untouched


async def test_hosts_that_start_at_once_create_the_store_once(postgres, url, tmp_path):
    empty = postgres.empty_database()
    async with AsyncExitStack() as stack:
        opening = (stack.enter_async_context(open_store(tmp_path / name, empty)) for name in "abcd")
        stores = await asyncio.gather(*opening)
        assert [await add(store, "ada", "hello") for store in stores] == [[1], [2], [3], [4]]
    assert postgres.run("SELECT count(*) FROM state", empty) == [(1,)]


async def test_the_same_path_on_another_host_is_another_transcript(store, url, tmp_path, monkeypatch):
    thread = await History(store).thread()
    await store.read_positions.save(read := ReadPosition("/logs/a.jsonl", thread.id, None, b"9", 0))
    monkeypatch.setattr("socket.gethostname", lambda: "elsewhere")
    async with open_store(tmp_path / "elsewhere", url) as other:
        assert await other.read_positions.get(read.path) is None
        assert await other.read_positions.of_threads([thread.id]) == []
    assert await store.read_positions.of_threads([thread.id]) == [read]


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_each_request_of_a_client_may_reach_another_server(store, url, tmp_path, mode):
    token, secret = await store.tokens.create("ada", "")
    one, two = ({"RETHREAD_HOME": str(tmp_path / name), "RETHREAD_DATABASE_URL": url} for name in "ab")
    with hosted(env=one) as first, hosted(env=two) as second:
        addresses = cycle(httpx2.URL(server.url) for server in (first, second))

        async def take_turns(request):
            request.url = next(addresses)

        headers, chat = {"Authorization": f"Bearer {secret}"}, types.Implementation(name="claude-ai", version="1")
        async with (
            httpx2.AsyncClient(headers=headers, event_hooks={"request": [take_turns]}, trust_env=False) as http,
            Client(streamable_http_client(first.url, http_client=http), mode=mode, client_info=chat) as client,
        ):
            await Agent(client).write_note(path="plan.md", text="first")
            [thread] = await store.threads.all()
            assert thread.mode == "chat"  # so the client's name reached the server that it never greeted
            agent = Agent(client, thread=thread.name)
            for word in ("heron", "egret", "crane"):
                ids = await agent.say(word)
                assert hit_ids(await agent.search_history(query=word)) == ids
                await agent.record_decision(kind="add_goal", target=f"draw the {word}")
                assert f"draw the {word}" in await agent.thread_hint()
                await agent.write_note(path="plan.md", text=word)
            await store.tokens.revoke(token)
            assert [(await http.post(first.url)).status_code for _ in range(2)] == [401, 401]


async def test_an_owner_with_nothing_to_find_gets_no_index_for_a_clearing_to_delete(store):
    assert not (await History(store).search("heron", owner="newcomer")).hits
    assert not part_folder(store.folder, "newcomer").exists()
