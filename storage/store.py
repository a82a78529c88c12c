"""One folder of data, shared by any number of processes."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from copy import copy
from functools import partial
from pathlib import Path

from .archive.links import Links
from .changes import LogReaders, LogWriter
from .database import NO_OWNER, Database, open_database
from .decisions import Decisions
from .forgetting.removal import Forgetting
from .forgetting.tombstones import Tombstones
from .ingest import Ingest
from .items import Items
from .notes import Notes
from .owners.grants import Grants
from .owners.quotas import Quotas
from .owners.tokens import Tokens
from .packing import Packer
from .projects.rows import Projects
from .reach import Reach
from .read_positions import ReadPositions
from .teams.rows import Teams
from .threads import Threads

Opener = Callable[..., AbstractAsyncContextManager["Store"]]


class Store:
    def __init__(self, folder: Path, database: Database, redacts: bool, open_again: Opener) -> None:
        self.open_again = open_again
        self.folder = folder
        self.database = database
        self.changes = LogReaders(database.readers)
        self.log = LogWriter(database)
        self.packer = Packer(redacts)
        self.transaction = database.transaction
        self.threads = Threads(database)
        self.items = Items(database)
        self.notes = Notes(database)
        self.decisions = Decisions(database)
        self.projects = Projects(database)
        self.read_positions = ReadPositions(database)
        accounts = database.of_owner(NO_OWNER)
        self.accounts_transaction = accounts.transaction  # for tokens and grants alone
        self.tokens = Tokens(accounts)
        self.grants = Grants(accounts)
        self.links = Links(database)
        self.teams = Teams(database)
        self.quotas = Quotas(database)
        self.tombstones = Tombstones(database, self.log)
        self.forgetting = Forgetting(database, self.tombstones)
        self.ingest = Ingest(database, self.log, self.threads, self.items)

    async def mark_holding_secrets(self) -> None:
        """For good, since a piece of one cannot be told later."""
        if not await self.database.value("SELECT holds_secrets FROM state"):
            await self.database.write("UPDATE state SET holds_secrets = TRUE")

    def of_owner(self, owner: str) -> "Store":
        """The same store, whose transactions must write no other owner's rows, and may then run beside others'."""
        if (database := self.database.of_owner(owner)) is self.database:
            return self
        return Store(self.folder, database, self.packer.redacts, self.open_again)

    def within(self, reach: Reach) -> "Store":
        """The same store, in which no thread, and nothing of a thread, can be found outside a reach."""
        store = copy(self.of_owner(reach.owner))
        database, threads = store.database, reach.threads
        store.threads, store.items = Threads(database, reach), Items(database, threads)
        store.projects = Projects(database, reach.copies)
        store.notes, store.decisions = Notes(database, threads), Decisions(database, threads)
        return store


@asynccontextmanager
async def open_store(
    folder: Path, url: str = "", *, busy_timeout: float = 60, redacts: bool = True
) -> AsyncIterator[Store]:
    """With a `url`, the folder holds only what is derived from the database there."""
    async with open_database(folder, url, busy_timeout) as database:
        store = Store(folder, database, redacts, partial(open_store, folder, url, redacts=redacts))
        if not redacts:
            await store.of_owner(NO_OWNER).mark_holding_secrets()
        yield store
