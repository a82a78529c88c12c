"""What the lines of a hint point at.

Quoted text cannot start a line, so only a line's label is read, and the store must bear out what that names. A "#12"
in somebody's words is never a link.
"""

import math
import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from ...compaction.hint import HINT_MARK
from ...compaction.recap.conversation import RECAP_MARK
from ...compaction.text import inert
from ...storage.records import CITED_ID, Item
from ..calls.call import Call
from ..history.notes import notes_in, versions_of
from ..projects.notes import project_note_paths
from ..projects.project import Project

_EXCERPT = re.compile(r"#(\d{1,18})( [^:]*: )(.*)")
_ENTRY = re.compile(r'(- (?:[^"]*: )?)(".*)')
_SOURCE = re.compile(r"(#\d{1,18}|decision \d{1,18})")
_WORD = re.compile(r"\w+")
_CHECKPOINT, _OTHER_NOTES, _PROJECT_NOTES = "Checkpoint ", "Other notes: ", 'Project notes (scope="project"): '
_SPEAKERS = {" user: ": "user", " you: ": "assistant"}
_WORDS_COMPARED = 3


class Part(Struct, frozen=True, omit_defaults=True):
    text: str
    is_quoted: bool = False  # somebody's words, in whatever script
    item: int | None = None
    thread: str | None = None  # in which the note is read, or whose ledger it is
    project: str | None = None  # that shares the note
    note: str | None = None
    version: int | None = None
    decision: int | None = None


class LinkedLine(Struct, frozen=True):
    kind: Literal["excerpt", "entry", "note", "heading", "own", "prose"]
    parts: list[Part]
    excerpt_of: int | None = None
    is_users: bool = False


async def linked_lines(call: Call, text: str, project: str = "", given_at: float = math.inf) -> list[LinkedLine]:
    """Of a hint, a recap or an opener, now or as it was given. A model's summary has no links."""
    lines = text.split("\n")
    if given_at < math.inf and not text.startswith((HINT_MARK, RECAP_MARK)):
        return [LinkedLine("prose", [Part(line, is_quoted=True)]) for line in lines]
    items = await _cited_items(call, lines)
    if given_at < math.inf and not _is_of_this_store(call, lines, items):
        items = {}
    return [await _linked(call, line, items, project or call.project, given_at) for line in lines]


async def _cited_items(call: Call, lines: Sequence[str]) -> dict[int, Item]:
    labels = " ".join(found[1] for line in lines if (found := _ENTRY.fullmatch(line)))
    excerpts = [found[1] for line in lines if (found := _EXCERPT.fullmatch(line))]
    return await call.store.items.get_many(map(int, {*excerpts, *CITED_ID.findall(labels)}))


def _is_of_this_store(call: Call, lines: Sequence[str], items: dict[int, Item]) -> bool:
    """In the store where an imported or synced hint was written, the same ids meant other items."""
    family = {span.thread.id for span in call.lineage}
    excerpts = [(items.get(int(found[1])), found) for line in lines if (found := _EXCERPT.fullmatch(line))]
    fits = [item.thread_id in family and _is_excerpt_of(item, found[2], found[3]) for item, found in excerpts if item]
    return all(fits) and bool(fits or (not excerpts and all(item.thread_id in family for item in items.values())))


def _is_excerpt_of(item: Item, label: str, words: str) -> bool:
    if label not in _SPEAKERS:
        return item.kind != "result"
    # Not the last word, which may have been cut short, nor a notice that follows.
    opening = _WORD.findall(words.partition(" [")[0])[:-1][:_WORDS_COMPARED]
    return (item.role, item.kind) == (_SPEAKERS[label], "message") and all(word in item.text for word in opening)


async def _linked(call: Call, line: str, items: dict[int, Item], project: str, given_at: float) -> LinkedLine:
    async def source(text: str) -> Part:
        if text.startswith("#"):
            return Part(text, item=int(text[1:]) if int(text[1:]) in items else None)
        decision = int(text.split()[1])
        thread = call.name or (await call.store.decisions.thread_names([decision])).get(decision)  # as in an opener
        return Part(text, thread=thread, decision=decision if thread and (items or given_at == math.inf) else None)

    if found := _EXCERPT.fullmatch(line):
        cited = await source(f"#{found[1]}")
        parts = [cited, Part(found[2]), Part(found[3], is_quoted=True)]
        return LinkedLine("excerpt", parts, cited.item, is_users=_SPEAKERS.get(found[2]) == "user")
    if found := _ENTRY.fullmatch(line):
        pieces = enumerate(_SOURCE.split(found[1]))
        parts = [await source(text) if place % 2 else Part(text) for place, text in pieces]
        return LinkedLine("entry", [*parts, Part(found[2], is_quoted=True)])
    if line.startswith(_PROJECT_NOTES):
        paths = await project_note_paths(Project(call.access, project))
        return _note_line(line, _PROJECT_NOTES, [Part(inert(path), project=project, note=path) for path in paths])
    if label := next(filter(line.startswith, (_CHECKPOINT, _OTHER_NOTES)), None):
        return _note_line(line, label, await _own_notes(call, line, given_at))
    return LinkedLine("heading" if line.endswith(":") else "own", [Part(line)])


async def _own_notes(call: Call, line: str, given_at: float) -> list[Part]:
    """Each that the line may name, at the version that stood when it was given."""
    parts = []
    for note in [*await notes_in(call), *await notes_in(call, deleted=True)] if call.thread else ():
        if inert(note.path) in line:
            versions = await versions_of(call, note.path) if given_at < math.inf else []
            version = sum(one.at <= given_at for one in versions) or None
            parts.append(Part(inert(note.path), thread=call.name, note=note.path, version=version))
    return parts


def _note_line(line: str, label: str, notes: list[Part]) -> LinkedLine:
    """A path may hold any mark, so the line is matched against the paths that there are, longest first."""
    notes = sorted(notes, key=lambda note: -len(note.text))
    parts, rest, gap = [Part(label)], line.removeprefix(label), " (" if label == _CHECKPOINT else ", "
    while note := next((note for note in notes if (rest + gap).startswith(note.text + gap)), None):
        parts, rest = [*parts, note], rest.removeprefix(note.text)
        if label == _CHECKPOINT or not rest:
            break
        parts, rest = [*parts, Part(gap)], rest.removeprefix(gap)
    details, quote, words = rest.partition(': "')
    return LinkedLine("note", [*parts, Part(details + quote[:2]), Part(quote[2:] + words, is_quoted=True)])
