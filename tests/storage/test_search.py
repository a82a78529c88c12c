from rethread.storage.ingest import prepare
from rethread.storage.records import NewItem
from rethread.storage.search.index import SearchIndex
from rethread.storage.search.query import Search


async def test_items_and_notes_are_found(store):
    index = SearchIndex(store)
    assert (await index.search(Search(text="x", owner="local"))).hits == []
    async with index.feeding() as step:
        async with store.transaction():
            thread = await store.threads.ensure("local", "t", mode="fed", client="", project="")
            events = [NewItem("user", "message", f"the port is {n} café") for n in range(600)]
            await store.ingest.append(thread, prepare(events, str))
        await step()
    await store.notes.write(await store.threads.lineage(thread), "a.md", "port 77", append=False)
    found = await index.search(Search(text="port 77", owner="local"))
    assert {hit.snippet for hit in found.hits[:2]} == {"port 77", "the port is 77 café"}
    found = await index.search(Search(text="s 59", owner="local", exact=True))
    rest = await index.search(Search(text="s 59", owner="local", exact=True, cursor=found.hits[-1].cursor))
    assert len(found.hits + rest.hits) == 11
