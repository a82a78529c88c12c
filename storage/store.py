"""One folder of data, shared by any number of processes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from copy import copy
from pathlib import Path

from .archive.links import Links
from .changes import LogReaders, LogWriter
from .database import Database, open_database
from .decisions import Decisions
from .forgetting.removal import Forgetting
from .forgetting.tombstones import Tombstones
from .grants import Grants
from .ingest import Ingest
from .items import Items
from .notes import Notes
from .packing import Packer
from .projects.rows import Projects
from .reach import Reach
from .read_positions import ReadPositions
from .threads import Threads
from .tokens import Tokens

DATABASE_FILE = "rethread.db"


class Store:
    def __init__(self, folder: Path, database: Database, redacts: bool) -> None:
        self.folder = folder
        self.database = database
        self.changes = LogReaders(database.path)
        self.log = LogWriter(database)
        self.packer = Packer(redacts)
        self.transaction = database.transaction
        self.threads = Threads(database)
        self.items = Items(database)
        self.notes = Notes(database)
        self.decisions = Decisions(database)
        self.projects = Projects(database)
        self.read_positions = ReadPositions(database)
        self.tokens = Tokens(database)
        self.grants = Grants(database)
        self.links = Links(database)
        self.tombstones = Tombstones(database, self.log)
        self.forgetting = Forgetting(database, self.tombstones)
        self.ingest = Ingest(database, self.log, self.threads, self.items)

    def within(self, reach: Reach) -> "Store":
        """The same store, in which no thread, and nothing of a thread, can be found outside a reach."""
        store, database, threads = copy(self), self.database, reach.threads
        store.threads, store.items = Threads(database, threads), Items(database, threads)
        store.notes, store.decisions = Notes(database, threads), Decisions(database, threads)
        return store


@asynccontextmanager
async def open_store(folder: Path, *, busy_timeout: float = 60, redacts: bool = True) -> AsyncIterator[Store]:
    async with open_database(folder / DATABASE_FILE, busy_timeout) as database:
        store = Store(folder, database, redacts)
        with closing(store.changes):
            yield store
