"""A store with an index, for tests."""

from msgspec.structs import replace

from rethread.storage.records import NewItem
from rethread.storage.search.index import SearchIndex
from rethread.storage.search.query import Search


class History:
    def __init__(self, store):
        self.store, self.index = store, SearchIndex(store)

    async def thread(self, name="main", owner="local"):
        return await self.store.threads.ensure(owner, name, mode="fed", client="", project="")

    async def add(self, *events, **thread):
        """Append events, of which a string is a user's message, and return the items' ids."""
        events = [NewItem("user", "message", event) if isinstance(event, str) else event for event in events]
        async with self.store.transaction():
            added = await self.store.ingest.append(await self.thread(**thread), self.store.packer.prepare(events))
        return [item.id for item in added]

    async def note(self, path, text, append=False):
        past = await self.store.threads.lineage(await self.thread())
        return await self.store.notes.write(past, path, text, append=append)

    async def search(self, text, **options):
        return await self.index.search(Search(text=text, **{"owner": "local", **options}))

    async def ids(self, text, **options):
        return [hit.found.id for hit in (await self.search(text, **options)).hits]

    async def snippets(self, text, **options):
        return [hit.snippet for hit in (await self.search(text, **options)).hits]

    async def pages(self, text, between_pages=None, **options):
        """The hits of every page."""
        search, hits = Search(text=text, owner="local", **options), []
        while True:
            results = await self.index.search(search)
            hits += results.hits
            if not results.more:
                return hits
            search = replace(search, cursor=hits[-1].cursor)
            if between_pages:
                await between_pages()
