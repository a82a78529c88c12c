"""Moving a whole store between a data folder's own file and a database that hosts share."""

import asyncio
import shutil
from pathlib import Path

from ..database import DATABASE_FILE
from ..database.copies import writing_copy
from ..read_positions import host_prefix
from ..search.parts import OWNERS_FOLDER
from ..semantic import VECTORS_FILE
from ..store import Store, open_store


async def move_in(shared: Store) -> None:
    """All or nothing."""
    async with open_store(shared.folder) as own:  # which brings its format up to date
        await own.database.verify()
    async with shared.transaction():
        await shared.database.fill_from(shared.folder / DATABASE_FILE)
        await shared.database.write("UPDATE read_positions SET path = ? || path", host_prefix())
    _delete_derived(shared.folder)


async def move_out(shared: Store, file: Path) -> None:
    await asyncio.to_thread(shared.database.copy_to, file)
    with writing_copy(file) as copy:
        copy.execute("DELETE FROM read_positions WHERE substr(path, 1, length(?1)) != ?1", (host_prefix(),))
        copy.execute("UPDATE read_positions SET path = substr(path, length(?) + 1)", (host_prefix(),))
    _delete_derived(shared.folder)


def _delete_derived(folder: Path) -> None:
    """They may be of a store that was here before, and `forget` would miss them."""
    for name in ("index", OWNERS_FOLDER):
        shutil.rmtree(folder / name, ignore_errors=True)
    (folder / VECTORS_FILE).unlink(missing_ok=True)
