"""Real transcripts, played into a scratch store a stretch at a time."""

import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from msgspec import Struct

from rethread.api.calls.request import Request
from rethread.api.capture.marking import mark_and_pack
from rethread.api.service import Service, open_service
from rethread.api.settings import Settings
from rethread.api.tools.running import run_tool
from rethread.clients import client_named
from rethread.clients.base import Conversation
from rethread.storage.records import LOCAL_OWNER, Event


class Transcript(Struct, frozen=True):
    client: str
    conversation: Conversation
    events: list[Event]


def real_transcripts(folder: Path) -> list[Transcript]:
    """Claude Code's and Codex's, in a fixed order, without those recorded from a scripted model."""
    transcripts = []
    for client in (client_named("claude-code"), client_named("codex")):
        for path in sorted((folder / client.name).rglob("*.jsonl")):
            if not any(part.startswith("recorded-") for part in path.parts) and (
                batches := list(client.reader.read(path, None))
            ):
                events = [event for batch in batches for event in batch.events]
                transcripts.append(Transcript(client.name, batches[-1].conversation, events))
    if not transcripts:
        raise SystemExit(f"There is no transcript in {folder}/claude-code or {folder}/codex.")
    return transcripts


@asynccontextmanager
async def scratch_service(settings: Settings | None = None) -> AsyncIterator[Service]:
    with tempfile.TemporaryDirectory() as folder:
        async with open_service(Path(folder), settings or Settings()) as service:
            yield service


class Replay(Struct, frozen=True):
    """A thread that grows as its transcript once did. It is fed, as a followed one would see past the cut."""

    service: Service
    transcript: Transcript

    async def store(self, events: Sequence[Event]) -> None:
        store, conversation = self.service.store, self.transcript.conversation
        prepared = mark_and_pack(store.packer, events, cut_oversized=True)
        async with store.transaction():
            thread = await store.threads.ensure(
                LOCAL_OWNER,
                conversation.name,
                mode="fed",
                client=self.transcript.client,
                project=conversation.folder,
            )
            await store.ingest.append(thread, prepared)

    async def run(self, tool: str, **arguments: object) -> str:
        return await run_tool(self.service, Request(default_name=self.transcript.conversation.name), tool, arguments)
