"""What was made from forgotten text, and so goes with it."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from ...clients import client_named
from ...compaction.text import inert
from ...storage.forgetting.removal import Removal, without_words
from ...storage.forgetting.tombstones import summaries_key
from ...storage.records import CITED_ID, LARGEST_ID, Decision, Item, Note, Span, Thread, record_key
from ...storage.store import Store
from ...storage.threads import title_from
from .quotes import CLEAR, Quotes

_CITED_THREAD = re.compile(r'thread[= ]\\?"([^"\\\n]+)|^(?:thread|continue_from): (.+)', re.MULTILINE)


class Traces:
    """Is told what each thread loses, and adds the rest to the removal."""

    def __init__(self, store: Store, threads: dict[int, Thread], quotes: Quotes, now: float) -> None:
        self.removal = Removal()
        self.quotes = quotes
        self._now = now  # the logical time
        self._store = store
        self._rows = store.forgetting
        self._threads = threads
        self._children: defaultdict[int | None, list[Thread]] = defaultdict(list)
        for thread in threads.values():
            self._children[thread.parent_id].append(thread)
        # For each thread that loses something: the id of the first item that could know of it,
        self.since: dict[int, int] = {}
        # and the id of the first lost item and the logical time of the first lost note or decision.
        self._first_lost: dict[int, tuple[float, float]] = {}
        # By path, and then by thread and base version: the parts that were appended to one another.
        self._note_texts: defaultdict[str, dict[tuple[int, int], list[str]]] = defaultdict(dict)
        # The text of a whole scope is too much to compare, so there every nearby reply counts as a quotation.
        self.is_scope = False

    def loses(self, thread_id: int, since: int, first_item: float = math.inf, first_written: float = math.inf) -> None:
        self.since[thread_id] = min(since, self.since.get(thread_id, since))
        item, written = self._first_lost.get(thread_id, (first_item, first_written))
        self._first_lost[thread_id] = min(item, first_item), min(written, first_written)

    def loses_item(self, thread_id: int, item_id: int) -> None:
        self.loses(thread_id, item_id, first_item=item_id)

    def loses_written(self, lost: Note | Decision) -> None:
        self.loses(lost.thread_id, lost.after_item + 1, first_written=lost.logical_time)

    def take_note_part(self, note: Note, part: str) -> None:
        self.loses_written(note)
        if note.scope == "thread":
            self._note_texts[note.path].setdefault((note.thread_id, note.base), []).append(part)
        self.quotes.add(part)

    def descendants(self, ids: Iterable[int]) -> set[int]:
        """These threads, and all that came from them."""
        found = set(ids)
        for thread_id in (queue := list(found)):
            children = {child.id for child in self._children[thread_id]} - found
            found |= children
            queue += children
        return found

    async def take(self) -> None:
        removal = self.removal
        gone = {thread.id for thread in removal.threads}
        exposed = self._exposed()
        family = self.descendants(self.since) - gone
        owners = {self._threads[thread_id].owner for thread_id in self.since}
        removal.losing = [self._threads[thread_id] for thread_id in self.since]
        removal.owner = min(owners) if len(owners) == 1 else None
        staying = [thread.id for thread in self._threads.values() if thread.owner in owners and thread.id not in gone]
        # Other clients' keys can be the same in conversations that have nothing to do with each other.
        copying = [one for one in staying if client_named(self._threads[one].client).reader.forks_by_copying]
        removal.quoting_items += await self._rows.later_copies(removal.items, copying)
        await self._take_titles(gone, family)
        await self._take_derived(staying, family, exposed)
        removal.quoting_items = sorted({*removal.quoting_items} - {*removal.items})
        await self._cut_copied_notes(family)
        decisions = sorted(await self._rows.decisions(family), key=lambda decision: decision.order)
        self._cut_decisions(decisions)
        await self._keep_rewound(decisions)
        forgotten_at = await self._store.tombstones.next_forgetting()
        for thread in (*map(self._threads.__getitem__, exposed), *removal.titled):
            removal.tombstones[summaries_key(thread.owner, thread.name)] = forgotten_at

    def _exposed(self) -> dict[int, int]:
        """Each thread that has had the text in its window, and from which item on."""
        since, lost = dict(self.since), dict(self._first_lost)
        for thread_id in (queue := list(since)):
            first_item, first_written = lost[thread_id]
            for child in self._children[thread_id]:
                last_item = LARGEST_ID if child.parent_last_item is None else child.parent_last_item
                inherits = last_item >= first_item or (child.branched_at or self._now) >= first_written
                if inherits and child.relation in ("fork", "continued") and lost.get(child.id) != (0, 0):
                    start = last_item + 1 if child.relation == "continued" else 0
                    since[child.id], lost[child.id] = min(start, since.get(child.id, start)), (0, 0)
                    queue.append(child.id)
        return since

    async def _take_titles(self, gone: set[int], family: set[int]) -> None:
        """A title is made from a thread's first request or note, and handed down to the threads that carry it on."""
        items = {*self.removal.items, *self.removal.quoting_items}
        titles: set[str | None] = {note.path for note in self.removal.notes if note.scope == "project"}
        for thread in map(self._threads.__getitem__, self.since):
            request = await self._rows.first_request(thread.id)
            is_from_start = request.id in items if request else self.is_scope or bool(self._note_texts)
            if request and is_from_start:  # unless a decision had given it a title by then
                earlier = (one for one in await self._rows.decisions([thread.id]) if one.after_item < request.id)
                is_from_start = thread.title not in (title_from(one.target) for one in earlier)
            if thread.id in gone or (is_from_start and thread.renamed_at is None):
                titles.add(thread.title)
        for thread in map(self._threads.__getitem__, family):
            if thread.title and (thread.title in titles or self.quotes.overlap(thread.title)):
                self.removal.titled.append(thread)
        for thread in self.removal.titled:
            self.quotes.add(thread.title or "")

    async def _take_derived(self, thread_ids: list[int], family: set[int], exposed: dict[int, int]) -> None:
        ids = {*self.removal.items, *self.removal.quoting_items}
        names = {thread.name for thread in self.removal.threads}
        lost = [*self.removal.decisions, *(one for one in await self._rows.decisions(family) if one.source_item in ids)]
        # Every conversation of the project was told these, and a rule can be too short for `quotes` to be sure of.
        rules = {f'"{inert(one.text)}"' for one in lost if one.scope == "project" and one.text}

        def may_quote(item: Item) -> bool:
            is_later = item.id >= exposed.get(item.thread_id, math.inf)
            if item.kind == "summary":  # it retells in its own words, and is the only copy of them
                return is_later or (item.thread_id in family and self.quotes.overlap(item.text) >= CLEAR)
            if is_later and item.kind != "call" and (self.is_scope or item.kind != "result"):
                return True
            if any(int(cited) in ids for cited in CITED_ID.findall(item.text)):
                return True
            if any("".join(cited) in names for cited in _CITED_THREAD.findall(item.text)):
                return True
            if any(rule in item.text for rule in rules):
                return True
            if item.thread_id in family:
                return self.quotes.overlap(item.text) > 0
            return item.kind != "call" and self.quotes.overlap(item.text) >= CLEAR

        self.removal.quoting_items += await self._with_their_pairs(
            await self._rows.derived_items(thread_ids), may_quote
        )

    async def _with_their_pairs(self, ids: list[int], is_taken: Callable[[Item], bool]) -> list[int]:
        """A search's query quotes what its reply found, and a reply shows what its call named."""
        pairs: defaultdict[object, list[int]] = defaultdict(list)
        latest_call: dict[tuple[int, str | None], int] = {}
        taken = set()
        async for item in self._rows.each_item(ids):
            if item.kind == "call":
                latest_call[item.thread_id, item.call_id] = item.id
            pair = latest_call.get((item.thread_id, item.call_id), item.id) if item.call_id else item.id
            pairs[pair].append(item.id)
            if is_taken(item):
                taken.add(pair)
        return [item_id for pair in taken for item_id in pairs[pair]]

    async def _cut_copied_notes(self, family: set[int]) -> None:
        """Appending to an inherited note copied it into the first version of the later thread's own.

        So did renaming or restoring a note.
        """
        taken = {*self.removal.notes, *self.removal.cut_notes}
        for note, part in await self._rows.note_parts(family) if self._note_texts else ():
            is_copy = note.scope == "thread" and (note.version == 1 or note.action in ("rename", "restore"))
            if is_copy and note not in taken:
                texts = self._note_texts.get(note.renamed_from or note.path, {}).values()
                if copied := max((_length_copied(parts, part) for parts in texts), default=0):
                    self.removal.cut_notes[note] = part[copied:]

    def _cut_decisions(self, decisions: list[Decision]) -> None:
        """The events stay, so that cancelled work stays cancelled, but not their words."""
        ids = {*self.removal.items, *self.removal.quoting_items}
        taken = {decision.id for decision in (*self.removal.decisions, *self.removal.cut_decisions)}
        compares = not self.is_scope and not self._note_texts
        names: dict[str, str] = {}
        for decision in (decision for decision in decisions if decision.id not in taken):
            cut = decision
            words = (decision.text, decision.source_words or "")
            if decision.source_item in ids or (compares and any(map(self.quotes.overlap, words))):
                cut = without_words(cut)
            if compares and decision.scope == "thread" and self.quotes.overlap(decision.target):
                # Not by its id, since every machine must arrive at the same name.
                name = f"forgotten {record_key(decision.logical_time, decision.at, len(names)) % 10**6}"
                cut = replace(cut, target=names.setdefault(decision.target, name), short_name="")
            if cut != decision:
                self.removal.cut_decisions.append(cut)

    async def _keep_rewound(self, decisions: list[Decision]) -> None:
        """What a rewind took back stays so when its item goes, or the event that it depended on."""
        named = {item_id for one in decisions for item_id in (one.source_item, one.turn_item)}
        items = self._rows.each_item(sorted({*self.removal.items, *self.removal.quoting_items} & named))
        rewound = {item.id async for item in items if item.rewound}
        self.removal.rewound_decisions = [
            replace(one, source_was_rewound=one.source_item in rewound, turn_was_rewound=one.turn_item in rewound)
            for one in decisions
            if rewound & {one.source_item, one.turn_item}
        ]
        lost = {one.id for one in self.removal.decisions}
        for thread_id in {one.thread_id for one in self.removal.decisions} & {one.thread_id for one in decisions}:
            revived = await self._store.decisions.revived_without(Span(self._threads[thread_id]), lost)
            self.removal.rewound_decisions += (replace(one, source_was_rewound=True) for one in revived)


def _length_copied(parts: Iterable[str], text: str) -> int:
    """How much of the text's start is the first of these parts, joined."""
    length = 0
    for part in parts:
        if not text.startswith(part, length):
            break
        length += len(part)
    return length
