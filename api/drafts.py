"""Replacing a file in one step, and deleting the drafts of processes that were killed on the way."""

import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def replacing(path: Path, store_folder: Path) -> Iterator[Path]:
    """A file that only the user can read, which takes the path's place once it is whole and on disk."""
    draft = path.with_name(f".rethread-{secrets.token_hex(4)}.part")
    with _registered(draft, store_folder):
        draft.touch(mode=0o600, exist_ok=False)
        try:
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _registered(draft: Path, store_folder: Path) -> Iterator[None]:
    """Note in the store where a draft is, so that it can be found if this process is killed."""
    entry = store_folder / "drafts" / draft.name
    with ExitStack() as stack:
        with suppress(OSError):  # a store on a full or read-only disk is the one that most needs exporting
            store_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            delete_abandoned_drafts(store_folder)
            stack.enter_context(_drafts_lock(store_folder))
            entry.parent.mkdir(mode=0o700, exist_ok=True)
            entry.touch(mode=0o600)
            stack.callback(entry.unlink, missing_ok=True)
            entry.write_bytes(os.fsencode(draft.parent.absolute()))
        yield


def abandoned_drafts(store_folder: Path) -> list[Path]:
    """The files of killed processes, with those that SQLite keeps beside a backup."""
    with _abandoned(store_folder) as drafts:
        return [file for files in drafts.values() for file in files]


def delete_abandoned_drafts(store_folder: Path) -> None:
    with _abandoned(store_folder) as drafts:
        for entry, files in drafts.items():
            for file in (*files, entry):
                file.unlink()


@contextmanager
def _abandoned(store_folder: Path) -> Iterator[dict[Path, list[Path]]]:
    """Each entry and its files. None while one is being written, and none on a disk that is unplugged."""
    entries = store_folder / "drafts"
    with ExitStack() as stack:
        folders = {}
        if any(entries.glob("*.part")):
            with suppress(Timeout):
                stack.enter_context(_drafts_lock(store_folder).acquire(blocking=False))
                folders = {entry: Path(os.fsdecode(entry.read_bytes())) for entry in entries.glob("*.part")}
        yield {entry: sorted(folder.glob(f"{entry.name}*")) for entry, folder in folders.items() if folder.is_dir()}


def _drafts_lock(store_folder: Path) -> FileLock:
    return FileLock(store_folder / "export.lock", mode=0o600)
