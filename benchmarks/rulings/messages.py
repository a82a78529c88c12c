"""Labelled messages. All labels are a model's.

A reversal withdraws, defers, replaces or undoes something that was asked for, proposed or done. A standing instruction
is a rule that outlasts the next step. A routine request with a one-off instruction in it is neither.
"""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from rethread.clients import client_named
from rethread.clients.base import Client
from rethread.storage.records import NewItem, Role

PHRASINGS = Path(__file__).with_name("phrasings")
REVERSAL, RULE, NEITHER = "reversal", "standing instruction", "neither"

Labelled = dict[str, list[str]]  # messages, under their label


def phrasings(name: str) -> dict[str, Labelled]:
    """Model-written, by language."""
    return msgspec.json.decode((PHRASINGS / f"{name}.json").read_bytes(), type=dict[str, Labelled])


def said_in(folder: Path, client: Client, role: Role) -> Iterator[str]:
    for path in sorted(folder.rglob("*.jsonl")):
        for batch in client.reader.read(path, None):
            for event in batch.events:
                if isinstance(event, NewItem) and (event.role, event.kind) == (role, "message"):
                    yield event.text


def real_messages(transcripts: Path) -> Labelled:
    """Each distinct message that has a label. The scripted recordings have none."""
    labels = msgspec.json.decode((PHRASINGS / "real_labels.json").read_bytes(), type=Labelled)
    said = (
        text
        for client in (client_named("claude-code"), client_named("codex"))
        for text in said_in(transcripts / client.name, client, "user")
    )
    messages = {hashlib.sha256(text.strip().encode()).hexdigest()[:12]: text for text in said}
    return {label: [messages[key] for key in keys if key in messages] for label, keys in labels.items()}
