"""`rethread database`: moving a store to the database that RETHREAD_DATABASE_URL names, and back."""

from pathlib import Path

from ...storage.archive import moving
from ...storage.database import DATABASE_FILE
from ...storage.errors import RethreadError
from ..drafts import replacing
from ..service import DATABASE_VARIABLE, Service
from ..wording import plural


async def move_in(service: Service) -> str:
    """Says what was done, and what is left to do."""
    if not (file := _own_file(service)).exists():
        raise RethreadError(f"There is no store at {file}. Set RETHREAD_HOME to the folder that holds it.")
    await moving.move_in(service.store)
    return (
        f"{service.store.database.location} now holds {await _contents(service)}.\n"
        f"Set {DATABASE_VARIABLE} for every server. Once they work, delete {file}: `forget` no longer reaches it."
    )


async def move_out(service: Service) -> str:
    if any((file := _own_file(service)).parent.glob(f"{DATABASE_FILE}*")):
        raise RethreadError(f"{file} exists. Move it and its side files aside, or set RETHREAD_HOME to another folder.")
    with replacing(file, service.folder) as draft:
        await moving.move_out(service.store, draft)
    return (
        f"{file} now holds {await _contents(service)}.\n"
        f"Unset {DATABASE_VARIABLE} to use it. Once that works, drop the database: `forget` no longer reaches it."
    )


def _own_file(service: Service) -> Path:
    if not service.store.database.is_shared:
        raise RethreadError(f"Set {DATABASE_VARIABLE} to the database, as in postgresql://USER:PASSWORD@HOST/DATABASE.")
    return service.folder / DATABASE_FILE


async def _contents(service: Service) -> str:
    threads, tokens = await service.store.threads.all(), await service.store.tokens.all()
    return f"{plural(len(threads), 'thread')} and {plural(len(tokens), 'token')}"
