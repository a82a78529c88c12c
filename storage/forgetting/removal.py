"""Deleting for good: the rows, and then every trace of them in the database's files."""

import secrets
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ..bodies import pack, unpack
from ..database import IN_LIST, NO_OWNER, Database, as_json
from ..decisions import Decisions
from ..projects.endings import keep_endings
from ..records import Decision, Item, Note, Thread, columns
from ..threads import title_from
from .copies import has_no_id, said_key, said_last_key, words_key
from .tombstones import LAST_FORGETTING, Tombstones, item_keys

FORGOTTEN = "[forgotten]"

_ITEMS_AT_ONCE = 200


class Removal(Struct, kw_only=True):
    """Everything that one forgetting changes."""

    threads: list[Thread] = []  # those left with nothing
    items: list[int] = []
    quoting_items: list[int] = []  # copies, hints, summaries and Rethread's own calls and replies
    notes: list[Note] = []  # versions, of notes that go whole
    cut_notes: dict[Note, str] = {}  # what is left of a version's own part, in a note that stays
    renamings: list[Note] = []  # versions that stay, without the former path of a note that goes
    decisions: list[Decision] = []
    cut_decisions: list[Decision] = []
    rewound_decisions: list[Decision] = []  # those that stay, and must remember a rewind whose traces go
    titled: list[Thread] = []  # those whose title goes
    tombstones: dict[int, float] = {}
    hashed_items: set[int] = set()  # those whose tombstones have been worked out
    owner: str | None = None  # if it is all of one owner's
    synced_for: str = ""  # that owner, if their other machines are told
    losing: list[Thread] = []  # those that lose something of what was named

    @property
    def is_empty(self) -> bool:
        named = (self.threads, self.items, self.notes, self.decisions)
        return not any(named) and not self.cut_notes and not self.cut_decisions


def without_words(decision: Decision) -> Decision:
    # A constraint with no wording would fall back on the one that it superseded.
    is_wording = decision.text and decision.kind == "update_constraint"
    short_name = decision.short_name if decision.scope == "thread" else ""  # a rule goes by its id
    return replace(decision, text=FORGOTTEN if is_wording else "", source_words=None, short_name=short_name)


class Forgetting:
    def __init__(self, database: Database, tombstones: Tombstones) -> None:
        self._db = database
        self._tombstones = tombstones

    async def item_ages(self, thread_ids: Iterable[int]) -> list[tuple[int, int, float]]:
        """The id, thread and time of each item. One dated later than it was stored, as in a wrong zone, is that old."""
        sql = f"""SELECT items.id, items.thread_id, min(at, stored_at) FROM changes
            JOIN items ON items.thread_id = changes.thread_id AND items.id BETWEEN first_id AND last_id
            WHERE changes.kind = 'items' AND changes.thread_id {IN_LIST}"""
        return await self._db.rows(sql, as_json(thread_ids))

    async def note_parts(self, thread_ids: Iterable[int]) -> list[tuple[Note, str]]:
        """Every version, oldest first, with the text that it added."""
        sql = f"SELECT {columns(Note)}, body FROM notes WHERE thread_id {IN_LIST} ORDER BY id"
        return [(Note(*row), unpack(body)) for *row, body in await self._db.rows(sql, as_json(thread_ids))]

    async def decisions(self, thread_ids: Iterable[int]) -> list[Decision]:
        sql = f"SELECT {columns(Decision)} FROM decisions WHERE thread_id {IN_LIST} ORDER BY id"
        return [Decision(*row) for row in await self._db.rows(sql, as_json(thread_ids))]

    async def derived_items(self, thread_ids: Iterable[int]) -> list[int]:
        """Those made from other items: summaries, and all that is from Rethread."""
        sql = f"""SELECT id FROM items WHERE thread_id {IN_LIST}
            AND (from_rethread OR kind IN ('hint', 'summary')) ORDER BY id"""
        return [item_id for (item_id,) in await self._db.rows(sql, as_json(thread_ids))]

    async def lookalikes(self, item: Item, thread_ids: Iterable[int]) -> list[int]:
        sql = f"SELECT id FROM items WHERE thread_id {IN_LIST} AND size = ? AND kind = ?"
        return [item_id for (item_id,) in await self._db.rows(sql, as_json(thread_ids), item.size, item.kind)]

    async def later_copies(self, ids: Iterable[int], thread_ids: Iterable[int]) -> list[int]:
        """The same transcript records, stored again by a fork that could not be linked to its original."""
        sql = f"""SELECT copy.id FROM items JOIN items AS copy ON copy.key = items.key AND copy.id > items.id
            WHERE items.id {IN_LIST} AND +copy.thread_id {IN_LIST}"""
        return [item_id for (item_id,) in await self._db.rows(sql, as_json(ids), as_json(thread_ids))]

    async def each_item(self, ids: Sequence[int]) -> AsyncIterator[Item]:
        for start in range(0, len(ids), _ITEMS_AT_ONCE):
            sql = f"SELECT {columns(Item)} FROM items WHERE id {IN_LIST} ORDER BY id"
            for row in await self._db.rows(sql, as_json(ids[start : start + _ITEMS_AT_ONCE])):
                yield Item(*row)

    async def first_request(self, thread_id: int) -> Item | None:
        requests = f"SELECT {columns(Item)} FROM items WHERE thread_id = ? AND (role = 'user' OR kind = 'task')"
        row = await self._db.row(f"{requests} ORDER BY id LIMIT 1", thread_id)
        return row and Item(*row)

    async def remove(self, removal: Removal) -> None:
        """Call it in the transaction in which the removal was worked out, and wipe the database afterwards."""
        write, items = self._db.write, [*removal.items, *removal.quoting_items]
        await self.hash_items(removal)
        now = await self._tombstones.next_forgetting()
        tombstones = {**removal.tombstones, LAST_FORGETTING: now}
        await self._tombstones.add(tombstones, removal.owner, synced_for=removal.synced_for)
        if removal.is_empty:
            return
        # What a provider encrypted may retell anything in its thread, and cannot be searched for it.
        await write(
            f"""UPDATE items SET provider_fields = NULL WHERE provider_fields IS NOT NULL
            AND thread_id IN (SELECT thread_id FROM items WHERE id {IN_LIST})""",
            as_json(items),
        )
        await self._new_generations(removal)
        await self._count_losses(removal)
        await keep_endings(self._db, list(map(without_words, removal.decisions)), removal.notes)
        await write(f"DELETE FROM items WHERE id {IN_LIST}", as_json(items))
        last = "(SELECT coalesce(max(id), 0) FROM items WHERE thread_id = threads.id)"
        await write(
            f"UPDATE threads SET last_item = {last}, counted_through = min(counted_through, {last})"
            f" WHERE last_item {IN_LIST}",
            as_json(items),
        )
        await write(f"DELETE FROM notes WHERE id {IN_LIST}", as_json(note.id for note in removal.notes))
        renamings = as_json(note.id for note in removal.renamings)
        await write(f"UPDATE notes SET renamed_from = '' WHERE id {IN_LIST}", renamings)
        await write(f"DELETE FROM decisions WHERE id {IN_LIST}", as_json(one.id for one in removal.decisions))
        await self._cut_notes(removal.cut_notes)
        await self._db.write_many(
            "UPDATE decisions SET target = ?, text = ?, source_words = ?, short_name = ? WHERE id = ?",
            [(one.target, one.text, one.source_words, one.short_name, one.id) for one in removal.cut_decisions],
        )
        for one in removal.rewound_decisions:
            await Decisions(self._db).mark_rewound(one.id, source=one.source_was_rewound, turn=one.turn_was_rewound)
        for thread in removal.titled:
            request = await self.first_request(thread.id)
            title = request and title_from(request.head(1000))
            await write("UPDATE threads SET title = ?, renamed_at = NULL WHERE id = ?", title, thread.id)
        threads = as_json(thread.id for thread in removal.threads)
        await write(
            f"""UPDATE threads SET relation = NULL, parent_last_item = NULL, branched_at = NULL
            WHERE parent_id {IN_LIST}""",
            threads,
        )
        await write(f"DELETE FROM threads WHERE id {IN_LIST}", threads)
        await write("UPDATE state SET generation = lower(hex(randomblob(8))), unwiped = TRUE")

    async def hash_items(self, removal: Removal) -> None:
        """Add the items' tombstones. That reads all their text, which is best done before the transaction."""
        names, without_ids = dict(await self._db.rows("SELECT id, name FROM threads")), set()
        async for item in self.each_item(sorted({*removal.items, *removal.quoting_items} - removal.hashed_items)):
            removal.tombstones |= dict.fromkeys(item_keys(item, names[item.thread_id]), item.at)
            removal.hashed_items.add(item.id)
            if has_no_id(item):
                without_ids.add(item.thread_id)
        for thread_id in without_ids:  # their copies are known by all that they said
            ids = await self._db.rows("SELECT id FROM items WHERE thread_id = ? ORDER BY id", thread_id)
            is_answered, last = False, {}
            async for item in self.each_item([item_id for (item_id,) in ids]):
                if has_no_id(item):
                    removal.tombstones[said_key(words := words_key(item))] = item.at
                    is_answered, last = is_answered or item.role == "assistant", {said_last_key(words): item.at}
            if is_answered:  # many go on from one opening, so that is no end
                removal.tombstones |= last

    async def _new_generations(self, removal: Removal) -> None:
        """For the owners whose text goes, which discards their parts of the index on every host."""
        notes = [*removal.notes, *removal.cut_notes]
        await self._db.write(
            f"""INSERT INTO owners SELECT DISTINCT owner, 0, ? FROM threads
            WHERE id {IN_LIST} OR id IN (SELECT thread_id FROM items WHERE id {IN_LIST})
            ON CONFLICT (name) DO UPDATE SET generation = excluded.generation""",
            secrets.token_hex(8),
            as_json([*(thread.id for thread in removal.threads), *(note.thread_id for note in notes)]),
            as_json([*removal.items, *removal.quoting_items]),
        )

    async def _count_losses(self, removal: Removal) -> None:
        """That ends a team's copies of these threads, and has their owners' use of the server counted anew."""
        written = (*removal.notes, *removal.cut_notes, *removal.renamings, *removal.decisions, *removal.cut_decisions)
        ids = [*(one.thread_id for one in written), *(one.id for one in (*removal.threads, *removal.titled))]
        losing = f"threads WHERE id {IN_LIST} OR id IN (SELECT thread_id FROM items WHERE id {IN_LIST})"
        for sql in (
            f"""INSERT INTO thread_losses SELECT id, 1 FROM {losing}
            ON CONFLICT (thread_id) DO UPDATE SET losses = thread_losses.losses + 1""",
            f"UPDATE quotas SET used = 0, counted_through = 0 WHERE owner IN (SELECT owner FROM {losing})",
        ):
            await self._db.write(sql, as_json(ids), as_json([*removal.items, *removal.quoting_items]))

    async def _cut_notes(self, parts: dict[Note, str]) -> None:
        bodies = [(pack(text.encode()), note.id) for note, text in parts.items()]
        await self._db.write_many("UPDATE notes SET body = ? WHERE id = ?", bodies)
        # A version's size includes the parts that it was appended to.
        sizes, changed = Counter[tuple[int, str, str, int]](), []
        for note, part in await self.note_parts({note.thread_id for note in parts}):
            sizes[whole := (note.thread_id, note.scope, note.path, note.base)] += len(part.encode())
            if (size := sizes[whole]) != note.size:
                changed.append((size, note.id))
        await self._db.write_many("UPDATE notes SET size = ? WHERE id = ?", changed)

    async def unwiped(self) -> str | None:
        """The store's generation, if a removal has not yet been followed through."""
        return await self._db.value("SELECT generation FROM state WHERE unwiped")

    async def mark_wiped(self, generation: str) -> None:
        await self._db.of_owner(NO_OWNER).write("UPDATE state SET unwiped = FALSE WHERE generation = ?", generation)
