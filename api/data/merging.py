"""Taking a second store's contents into this one."""

import shutil
from pathlib import Path

from filelock import AsyncFileLock

from ...storage.database import DATABASE_FILE
from ...storage.store import open_store
from ..service import Service
from ..settings import SETTINGS_FILE
from .exporting import Export, spans_of
from .restoring import restore
from .targets import Target


async def merge(service: Service, other: Path) -> None:
    """The other folder is deleted once all of it is stored, or `forget` would miss it. A second try repeats nothing."""

    async def on_batch(_bytes_done: int) -> None:
        pass

    folder, export = service.store.folder, other / "export.jsonl"
    async with AsyncFileLock(folder / "merge.lock", mode=0o600, blocking=False):
        if not (other / DATABASE_FILE).exists():  # another process has just done it
            return
        async with open_store(other) as store:
            spans = await spans_of(store, Target())
            with export.open("wb") as file:
                Export(store, Target(), spans).write("jsonl", file.write)
        await restore(service, export, on_batch)
        if (settings := other / SETTINGS_FILE).exists():
            is_taken = (folder / SETTINGS_FILE).exists()
            settings.replace(folder / (f"earlier-{SETTINGS_FILE}" if is_taken else SETTINGS_FILE))
        shutil.rmtree(other)
