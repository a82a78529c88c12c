"""`rethread export`: Markdown to read, JSON Lines to import, or a copy of the database."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from ...compaction.text import one_line
from ...storage.archive.snapshot import Snapshot, open_snapshot
from ...storage.database.copies import back_up
from ...storage.errors import RethreadError
from ...storage.records import LOCAL_OWNER, Decision, Span
from ...storage.store import Store
from ...storage.threads import inherited
from ..drafts import replacing
from ..service import Service
from ..wording import when, who
from .targets import Target, threads_in

Format = Literal["markdown", "jsonl", "backup"]
Write = Callable[[bytes], object]

_BACKTICKS = re.compile("`{3,}")
_MARKUP = re.compile(r"[\\`*_\[\]<>&~|$]")


async def spans_of(store: Store, target: Target) -> list[Span]:
    """The target's threads, and of their ancestors what they inherit."""
    threads = await store.threads.get_many(await threads_in(store, target))
    spans = {thread_id: Span(thread) for thread_id, thread in threads.items()}
    for thread in threads.values():
        if thread.parent_id is not None and thread.parent_id not in threads:
            for span in inherited(await store.threads.lineage(thread))[1:]:
                known = spans.get(span.thread.id, span)
                spans[span.thread.id] = Span(
                    span.thread, max(span.last_item, known.last_item), max(span.until, known.until)
                )
    return sorted(spans.values(), key=lambda span: (span.thread.created_at, span.thread.id))


class Export(Struct, frozen=True):
    store: Store
    target: Target
    spans: Sequence[Span]

    def write(self, format: Format, write: Write) -> None:
        with open_snapshot(self.store.database) as snapshot:
            if format == "jsonl":
                for line in snapshot.lines(self.spans, is_whole=self.target == Target()):
                    write(msgspec.json.encode(line) + b"\n")
            else:
                for span in self.spans:
                    for block in _markdown(snapshot, span):
                        write(f"{block}\n\n".encode())

    def save(self, path: Path, format: Format) -> None:
        if path.resolve().is_relative_to(self.store.folder.resolve()):
            raise RethreadError("That is inside the store, where `forget` would miss it. Export to another folder.")
        try:
            with replacing(path, self.store.folder) as draft:
                if format == "backup":
                    back_up(self.store.database, draft)
                else:
                    with draft.open("wb") as file:
                        self.write(format, file.write)
        except OSError as error:
            raise RethreadError(
                f"Cannot write {path}: {error.strerror}. Choose another place, or make room."
            ) from error


async def plan_export(service: Service, target: Target) -> Export:
    return Export(service.store, target, await spans_of(service.store, target))


def _markdown(snapshot: Snapshot, span: Span) -> Iterator[str]:
    thread = span.thread
    yield f"# {_escaped(thread.title or 'Untitled')}"
    facts = {
        "Thread": thread.name,
        "Owner": "" if thread.owner == LOCAL_OWNER else thread.owner,
        "Client": thread.client,
        "Project": thread.project,
        "Started": when(thread.created_at),
        "Relation": f"{thread.relation}, from {snapshot.name_of(thread.parent_id)}" if thread.parent_id else "",
    }
    yield "\n".join(f"- {name}: {_escaped(value)}" for name, value in facts.items() if value)
    if decisions := [one for one in snapshot.records([span], "decision") if one.scope != "pin"]:
        yield "## Decisions"
        rewound = {one.id for one in snapshot.rewound_decisions(thread.id)}
        yield "\n".join(_decision_line(one, is_rewound=one.id in rewound) for one in decisions)
    notes = list(snapshot.records([span], "note"))
    for note in {note.path: note for note in notes if note.scope == "thread"}.values():
        if note.action != "delete":
            yield f"## Note {_escaped(note.path)} (version {note.version}, {when(note.at)})"
            yield _fenced(snapshot.text(note))
    for note in (note for note in notes if note.scope == "project" and note.size):  # others may have written the rest
        yield f"## Written to the project's note {_escaped(note.path)} ({when(note.at)})"
        yield _fenced(snapshot.text(note))
    window = None
    for item in snapshot.records([span], "items"):
        if item.window != window:
            yield f"## Window {(window := item.window)}"
        yield f"### #{item.id} {_escaped(who(item))}, {when(item.at)}"
        yield _fenced(item.text)


def _decision_line(decision: Decision, *, is_rewound: bool) -> str:
    source = f"#{decision.source_item}" if decision.source_item else decision.source_words
    said = decision.target + (f": {decision.text}" if decision.text else "") + (f" ({source})" if source else "")
    return f"- {when(decision.at)}, `{decision.kind}`{' (rewound by the user)' * is_rewound}: {_escaped(said)}"


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


def _fenced(text: str) -> str:
    """Stored text stays text: a renderer loads none of its images, and it cannot pose as a heading."""
    fence = "`" * max((len(run) + 1 for run in _BACKTICKS.findall(text)), default=3)
    return f"{fence}text\n{text.removesuffix(chr(10))}\n{fence}"
