"""Checking an installation, and mending what is safe to mend."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

from msgspec import Struct

from ...clients.base import Client, Reader
from ...clients.config.files import Installation
from ...clients.reading.jsonl import UNREADABLE_FILE
from ...compaction.text import age
from ...compaction.tokens import has_vocabulary
from ...storage.database import DATABASE_FILE
from ...storage.errors import RethreadError
from ...storage.records import NewItem, ReadPosition
from ...storage.semantic import model
from ..data.leftovers import finish_wipe, is_wipe_due
from ..data.merging import merge
from ..drafts import abandoned_drafts, delete_abandoned_drafts
from ..folders import left_in_app_data, names_for
from ..service import Service, open_service
from ..sync.membership import has_joined
from ..wording import plural
from .downloads import fetch_model, fetch_vocabulary, wants_model
from .setup import Change, apply, check_lasting, configurable_clients, configured_as, read_config

FIX = "Run `rethread doctor --fix`."

_SECONDS_FOR_A_BUSY_STORE = 5
_SECONDS_TO_EMBED = 60  # a long history is left to the server


class Finding(Struct, frozen=True):
    subject: str
    state: Literal["ok", "note", "broken"]
    text: str
    advice: str = ""
    repair: Callable[[], Awaitable[object]] | None = None  # to be called before the next finding is asked for


async def examine(home: Path) -> AsyncIterator[Finding]:
    for client in configurable_clients():
        for finding in _client(client):
            yield finding
    if has_vocabulary(home):
        yield Finding("vocabulary", "ok", "Tokens are counted by o200k_base.")
    else:
        text = "It is missing or damaged, so tokens are only estimated."
        yield Finding("vocabulary", "note", text, FIX, lambda: asyncio.to_thread(fetch_vocabulary, home))
    try:
        async with open_service(home, busy_timeout=_SECONDS_FOR_A_BUSY_STORE) as service:
            database = service.store.database
            name, version = await database.engine()
            yield Finding(name, "ok", version)
            await database.verify()
            yield Finding("store", "ok", f"{database.location} is sound and writable.")
            async for finding in _leftovers(service):
                yield finding
            async for finding in _other_stores(service):
                yield finding
            for client in configurable_clients():
                async for finding in _capture(service, client):
                    yield finding
            if has_joined(service.folder):
                yield await _sync(service)
            yield await _index(service)
            async for finding in _meaning(service):
                yield finding
    except RethreadError as error:
        yield Finding("store", "broken", str(error))


async def _leftovers(service: Service) -> AsyncIterator[Finding]:
    store = service.store
    if await is_wipe_due(store):
        text = "It was cut short, so what it removed may still be in the store's files."
        yield Finding("forget", "broken", text, FIX, lambda: finish_wipe(store, service.index))
    if store.database.is_shared:  # another host may have been told to forget something
        await service.index.clear_forgotten()
    if drafts := abandoned_drafts(store.folder):
        text = f"An export or a set-up was cut short, and left its copy of your data in {drafts[0]}."
        yield Finding("draft", "broken", text, FIX, lambda: asyncio.to_thread(delete_abandoned_drafts, store.folder))


async def _other_stores(service: Service) -> AsyncIterator[Finding]:
    if service.store.database.is_shared and (own := service.folder / DATABASE_FILE).exists():
        text = f"{own} is a separate store, which `forget` does not reach from here."
        yield Finding("earlier store", "note", text, "If it was moved in and no client uses it, delete it.")
    for folder in left_in_app_data(service.store.folder):
        text = f"{folder} could not be moved out of AppData, where Claude Desktop may see other files than you do."
        yield Finding("earlier store", "note", text, "Quit every client that uses Rethread, and run this again.")
    for folder in service.earlier_stores():
        try:
            await merge(service, folder)
        except (RethreadError, OSError) as error:
            yield Finding("earlier store", "broken", f"{folder} is not merged into this one yet: {error}")


def _client(client: Client) -> Iterator[Finding]:
    try:
        configured = configured_as(client)
    except RethreadError as error:
        yield Finding(client.label, "broken", str(error))
        return
    if not configured:
        if client.setup.is_installed():
            yield Finding(client.label, "note", "Set-up has not configured it.", f"Run `rethread setup {client.name}`.")
        return
    installation, changes = configured
    obstacles = client.setup.obstacles()
    if changes:
        yield _outdated(client, installation, changes)
    elif not obstacles:
        yield Finding(client.label, "ok", f"It is set up{', with --reset' * installation.reset}.")
    for obstacle in obstacles:
        yield Finding(client.label, "broken", obstacle)


def _outdated(client: Client, installation: Installation, changes: list[Change]) -> Finding:
    async def repair() -> None:
        check_lasting(Path(sys.prefix))
        apply(changes)

    # Pointing a client at another store would cut it off from its history, so that is left to the user.
    homes = [json.dumps(str(home), ensure_ascii=False) for home in names_for(installation.home)]
    if any(home in (read_config(planned.path) or "") for planned in client.setup.plan(installation) for home in homes):
        paths = ", ".join(str(change.path) for change in changes)
        return Finding(client.label, "broken", f"Its settings are out of date: {paths}.", FIX, repair)
    command = f"rethread setup {client.name}{' --reset' * installation.reset}"
    advice = f"Set RETHREAD_HOME to the store that it uses, or run `{command}` to give it this one."
    return Finding(client.label, "broken", f"Its settings do not lead to the store in {installation.home}.", advice)


async def _capture(service: Service, client: Client) -> AsyncIterator[Finding]:
    subject, known, unknown = f"{client.label} capture", {}, 0
    for path in _transcripts(client.reader):
        if read_so_far := await service.store.read_positions.get(str(path)):
            known[path] = read_so_far
        else:
            unknown += 1
    behind = {
        path: item for path, read_so_far in known.items() if (item := _first_unread(client.reader, path, read_so_far))
    }

    async def catch_up() -> None:
        for path in behind:
            with suppress(*UNREADABLE_FILE):
                await service.capture.read(client, path)

    if behind:
        times = [item.at for item in behind.values() if item.at]
        oldest = f"; the oldest unread turn is from {age(min(times))}" if times else ""
        yield Finding(subject, "note", f"It is behind on {plural(len(behind), 'transcript')}{oldest}.", FIX, catch_up)
    elif known:
        yield Finding(subject, "ok", f"It is level with {plural(len(known), 'transcript')}.")
    if unknown:
        text = f"It has not read {plural(unknown, 'transcript')}: from before set-up, excluded, forgotten or missed."
        yield Finding(subject, "note", text, "Run `rethread import` to store any but the excluded and forgotten.")
    if unreadable := sum(read_so_far.unreadable for read_so_far in known.values()):
        text = f"It skipped {plural(unreadable, 'record')} that made no sense."
        yield Finding(subject, "note", text, "The client's format may have changed: upgrade Rethread.")


def _transcripts(reader: Reader) -> Iterator[Path]:
    for path in reader.transcripts():
        with suppress(*UNREADABLE_FILE):
            yield from reader.contents(path)


def _first_unread(reader: Reader, path: Path, read_so_far: ReadPosition) -> NewItem | None:
    """A client also writes records that hold no item, some of them as it exits."""
    with suppress(*UNREADABLE_FILE):
        if reader.stamp(path) != read_so_far.stamp:
            events = (event for batch in reader.read(path, read_so_far.position) for event in batch.events)
            return next((event for event in events if isinstance(event, NewItem)), None)
    return None


async def _sync(service: Service) -> Finding:
    from ..sync.status import sync_status
    from ..teams.remotes import OUTGROWN

    try:
        status = await sync_status(service)
    except RethreadError as error:
        return Finding("sync", "broken", str(error))
    if status.attempt.fault and not status.attempt.is_offline:
        return Finding("sync", "broken", status.progress)
    if status.outgrown_shares:
        return Finding("sync", "note", OUTGROWN, "`rethread sync --status` says how to share them.")
    if status.is_behind:
        return Finding("sync", "note", status.progress, "Run `rethread sync`.")
    if status.edited_twice:
        text = f"Two machines edited {plural(len(status.edited_twice), 'note')} at once."
        return Finding("sync", "note", text, "`rethread sync --status` says which.")
    return Finding("sync", "ok", status.progress)


async def _index(service: Service) -> Finding:
    if pending := await service.index.update(0):
        text = f"It lacks {plural(pending, 'record')}, which the next searches will have to add."
        return Finding("index", "note", text, FIX, service.index.update)
    return Finding("index", "ok", "It is level with the store.")


async def _meaning(service: Service) -> AsyncIterator[Finding]:
    index, folder = service.index, service.folder
    if wants_model(folder):
        text = "It is missing or damaged, so search goes by words alone."
        yield Finding("model", "note", text, FIX, lambda: asyncio.to_thread(fetch_model, folder))
    if not index.embedder or wants_model(folder):  # the repair may have just fetched it
        return
    embed = partial(index.embed, _SECONDS_TO_EMBED)
    try:
        waiting = await index.embed(1)
    except RethreadError as error:
        yield Finding("vectors", "note", f"Search goes by words alone. {error}", repair=embed)
        return
    if waiting:
        text = f"Search by meaning lacks {plural(waiting, 'record')}, which a running server will add."
        yield Finding("vectors", "note", text, FIX, embed)
    else:
        yield Finding("vectors", "ok", f"Questions are also searched by meaning, with {model.NAME}.")
