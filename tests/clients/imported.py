"""Importing files, and looking at what was stored."""

from rethread.api.capture.importing import find_sources, import_sources
from rethread.api.service import open_service
from rethread.storage.items import Selection
from rethread.storage.records import LOCAL_OWNER, Span


class Imported:
    def __init__(self, report, threads, items):
        self.report, self.threads, self.items = report, threads, items

    @property
    def thread(self):
        [thread] = self.threads
        return thread

    def texts(self, role=None, kind="message", rewound=False):
        wanted = (item for item in self.items if role in (None, item.role) and item.kind == kind)
        return [item.text for item in wanted if item.rewound == rewound]


async def imported(*paths, **options):
    """Import as a new process would, and return all that the store then holds."""
    async with open_service(**options) as service:
        report = await import_sources(service, find_sources(paths))
        store = service.store
        threads = list((await store.threads.get_many(await store.threads.ids(LOCAL_OWNER))).values())
        items = [
            item for thread in threads for item in await store.items.select([Span(thread)], Selection(), limit=10**6)
        ]
    return Imported(report, threads, items)
