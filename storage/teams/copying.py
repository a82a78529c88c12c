"""Copying a shared project for its team. What `_Copier` lets through is all that a teammate can ever see."""

import asyncio
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ..archive.lines import (
    Citations,
    DecisionLine,
    ItemLine,
    Line,
    NoteLine,
    Reference,
    RewindLine,
    ThreadLine,
    WindowLine,
    redacted,
)
from ..archive.outgoing import Outbox
from ..archive.restoring import Restorer
from ..archive.snapshot import open_snapshot
from ..changes import Position
from ..records import Thread, record_key
from ..store import Store
from ..threads import title_from
from .names import attributed, author_called, folder_name
from .rows import Share

NO_LINK = -1  # so that the outbox leaves out no change for having come by sync

# The rest may retell other projects, or describe the author's machine.
_SHARED_KINDS = ("message", "thinking", "call", "result", "task")


async def copy_batch(store: Store, share: Share) -> None:
    """Bring the copies nearer to their originals. Any number of processes may try at once."""
    store = store.of_owner(share.team)
    losses = await store.teams.losses(share.author)  # first, so that no text is older than the count that it gets
    copier, start = _Copier(share, losses), share.position
    outbox = Outbox(store, share.author, NO_LINK, copier.admits)
    while True:
        outgoing = await asyncio.to_thread(outbox.batch_after, start)
        first = await store.teams.first_uncopied(share, outgoing.thread_ids)
        if first is None or first > start:
            break
        start = Position(first - 1)  # a thread that came into the project late is copied from its beginning
    lines = await _without_proposals(store, share.author, outbox, outgoing.lines)
    threads = [line for line in lines if isinstance(line, ThreadLine)]
    for line in threads:
        line.title = await _title(store, copier, line.id)
    restorer = Restorer(store, synced_past=store.tombstones.none())
    batch = await asyncio.to_thread(lambda: restorer.prepare(copier.copies(lines, _rewound_reports(store, lines))))
    async with store.transaction():
        # Of all the author's shares, since a thread that has changed project would be taken for its old copy.
        if await store.teams.drop_stale(share.team, share.author) or await store.teams.losses(share.author) != losses:
            return
        if await store.teams.advance(share, outgoing.end):
            await restorer.apply(batch)
            for line in threads:
                await store.teams.add_copy(share, attributed(share.author, line.name), line.id, losses.get(line.id, 0))


async def _without_proposals(store: Store, author: str, outbox: Outbox, lines: list[Line]) -> list[Line]:
    """A proposed rule's words wait until it is accepted. They stay in their own thread, to be forgotten with it."""
    events = [line for line in lines if isinstance(line, DecisionLine) and line.scope == "project"]
    accepted = [one.target for one in events if one.kind == "update_constraint" and not (one.proposed or one.text)]
    wordings: list[Line] = []
    for position in await store.teams.wordings(author, accepted) if accepted else ():
        wordings += (await asyncio.to_thread(outbox.batch_after, Position(position - 1), position)).lines
    return wordings + [line for line in lines if not (isinstance(line, DecisionLine) and line.proposed and line.text)]


async def _title(store: Store, copier: "_Copier", thread_id: int) -> str | None:
    """A thread that carries another on has its title, which may be of another project."""
    if not (thread := await store.threads.get(thread_id)):
        return None
    if thread.renamed_at or all(copier.admits(span.thread) for span in await store.threads.lineage(thread)):
        return thread.title
    request = await store.forgetting.first_request(thread.id)
    return request and title_from(request.head(1000))


def _rewound_reports(store: Store, lines: Sequence[Line]) -> dict[int, set[int]]:
    """The keys, by thread. They depend on earlier events, which a batch may not hold."""
    thread_ids = {line.thread_id for line in lines if isinstance(line, DecisionLine | RewindLine)}
    with open_snapshot(store.database) as snapshot:
        line_of = snapshot.line_writer().decision_line
        return {one: set(map(_report_key, map(line_of, snapshot.rewound_decisions(one)))) for one in thread_ids}


def _report_key(line: DecisionLine) -> int:
    return record_key(line.logical_time, line.at, line.twins)


class _Copier:
    """Each line is built afresh from named fields, so that a field which is added later stays private."""

    def __init__(self, share: Share, losses: dict[int, int]) -> None:
        self._share = share
        self._losses = losses
        self._author = author_called(share.author)
        self._keys: dict[int, int] = {}  # of the copies, by their originals'

    def admits(self, thread: Thread) -> bool:
        if is_shared := (thread.owner, thread.remote or thread.project) == (self._share.author, self._share.project):
            edition = (self._share.id, thread.id, thread.created_at, self._losses.get(thread.id, 0))
            self._keys[thread.key] = record_key(*edition)
        return is_shared

    def copies(self, lines: Sequence[Line], rewound_reports: dict[int, set[int]]) -> Iterator[Line]:
        for line in lines:
            match line:
                case ThreadLine():
                    yield redacted(self._thread(line))
                case ItemLine() if _is_conversation(line):
                    yield self._item(line)
                case NoteLine():
                    yield self._note(line)
                case DecisionLine(scope="project", kind="update_constraint" | "drop_constraint"):
                    yield self._rule(line)
                case DecisionLine(scope="thread"):
                    yield self._report(line, is_rewound=_report_key(line) in rewound_reports[line.thread_id])
                case WindowLine():
                    window = (line.thread_id, line.number, line.started_at, line.strategy, 0, None, None)
                    yield WindowLine(*window, after=self._reference(line.after))
                case RewindLine():
                    yield RewindLine(line.thread_id, [*line.keys, *rewound_reports[line.thread_id]], line.decisions)

    def _thread(self, line: ThreadLine) -> ThreadLine:
        """It is `fed`, since no transcript of it is ever read."""
        return ThreadLine(
            id=line.id,
            owner=self._share.team,
            name=attributed(self._share.author, line.name),
            mode="fed",
            client=line.client,
            project=line.remote or folder_name(line.project),
            remote=line.remote,
            branch=line.branch,
            created_at=line.created_at,
            updated_at=line.updated_at,
            title=line.title,
            is_described=True,
            key=self._keys[line.key],
            window=line.window,
            live_items_set_at=line.live_items_set_at,
            last=self._reference(line.last),
            parent_id=line.parent_id,
            relation=line.relation,
            parent_last_item=line.parent_last_item,
            branched_at=line.branched_at,
            left_parent_after=self._reference(line.left_parent_after),
        )

    def _item(self, line: ItemLine) -> ItemLine:
        """No copy has the role `user`, so nothing that reads it can take it for the user's word."""
        is_typed = line.role in ("user", "teammate")
        return ItemLine(
            id=line.id,
            thread_id=line.thread_id,
            window=line.window,
            role="teammate" if is_typed else line.role,
            kind=line.kind,
            at=line.at,
            tool=self._author if is_typed else line.tool,
            call_id=line.call_id,
            failed=line.failed,
            rewound=line.rewound,
            key=line.key,
            text=line.text,
            arguments=line.arguments,
        )

    def _note(self, line: NoteLine) -> NoteLine:
        """Each author's notes of the project stay apart, under paths of their own."""
        path, origin = line.path, line.renamed_from
        if line.scope == "project":
            path, origin = (one and attributed(self._share.author, one) for one in (path, origin))
        return NoteLine(
            *(line.thread_id, path, line.version, line.append, line.at, line.window, 0, line.text),
            logical_time=line.logical_time,
            after_item=0,
            after=self._reference(line.after),
            cites=self._citations(line.cites),
            scope=line.scope,
            action=line.action,
            replaces=line.replaces,
            renamed_from=origin,
        )

    def _rule(self, line: DecisionLine) -> DecisionLine:
        return DecisionLine(
            *(0, line.thread_id, line.kind, attributed(self._share.author, line.target), line.text, line.at),
            short_name=line.short_name,
            logical_time=line.logical_time,
            scope="project",
            proposed=line.proposed,
            source_was_rewound=line.source_was_rewound,
            source=self._reference(line.source),
            twins=line.twins,
        )

    def _report(self, line: DecisionLine, *, is_rewound: bool) -> ItemLine:
        """A ledger holds only this user's decisions, so a teammate's is told as a remark."""
        text = f"Recorded for {self._author}, {line.kind.replace('_', ' ')}: {line.target}. {line.text}".rstrip()
        return ItemLine(
            id=0,
            thread_id=line.thread_id,
            window=0,
            role="assistant",
            kind="message",
            at=line.at,
            rewound=is_rewound,
            key=_report_key(line),
            text=text,
        )

    def _citations(self, cites: Citations) -> Citations:
        return {number: self._reference(item) for number, item in cites.items()}

    def _reference(self, item: Reference | None) -> Reference | None:
        return item and replace(item, id=0, thread_key=self._keys[item.thread_key])


def _is_conversation(item: ItemLine) -> bool:
    is_instruction = item.kind == "message" and item.role in ("system", "developer")
    return item.kind in _SHARED_KINDS and not item.from_rethread and not is_instruction
