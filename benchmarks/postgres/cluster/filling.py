"""A large store, made quickly: Rethread writes one owner's history, and SQL repeats it for all.

The rows lie as if the owners had taken turns, a call each. All have the same words and the same names for their
threads, so a search that crossed to another owner would find something.
"""

import json
import random
import string
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import psycopg
from msgspec import Struct, msgpack
from psycopg.rows import dict_row

from rethread.api.calls.request import Request
from rethread.api.service import open_service
from rethread.api.tools.running import run_tool
from rethread.storage.database.postgres.schema import definitions
from rethread.storage.records import thread_key
from tests.postgres import Postgres

from ...speed.http_load import WORDS

BATCH = 10  # items
THREADS = 10
LAST_THREAD = f"thread{THREADS - 1}"
NEEDLE = "quillwort"  # only in a history's last item
LARGE_OWNER = "large"

_VOCABULARY = 30_000
_NEVER_THE_SAME = {"at", "created_at", "updated_at", "stored_at", "logical_time", "replaced_at", "replaces", "key"}


class Layout(Struct, frozen=True):
    owners: int
    items_each: int
    large: int = 0  # how many more copies of the history `LARGE_OWNER` has

    @property
    def copies(self) -> int:
        return self.owners + self.large

    @property
    def items(self) -> int:
        return self.copies * self.items_each

    def name(self, copy: int) -> str:
        return f"owner{copy}" if copy < self.owners else LARGE_OWNER

    def last_item(self, copy: int) -> int:
        return self.items - (self.copies - 1 - copy) * BATCH

    def owner_of(self, item_id: int) -> str:
        return self.name((item_id - 1) // BATCH % self.copies)


def history(items: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """An agent's calls. Its words are invented, and as unevenly common as real ones."""
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9))) for _ in range(_VOCABULARY)]
    words[50:50] = [*WORDS, "buffer"]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def text(usual_words: int) -> str:
        return " ".join(chance.choices(words, cum_weights=weights, k=1 + int(chance.expovariate(1 / usual_words))))

    batches = items // BATCH // THREADS
    for thread in (f"thread{number}" for number in range(THREADS)):
        for batch in range(batches):
            messages: list[dict[str, Any]] = [{"role": "user", "content": text(20)}]
            for call in (f"call{batch}x{number}" for number in range(BATCH // 2 - 1)):
                function = {"name": "shell", "arguments": json.dumps({"command": text(6)})}
                messages.append(
                    {"role": "assistant", "tool_calls": [{"id": call, "type": "function", "function": function}]}
                )
                messages.append({"role": "tool", "tool_call_id": call, "content": text(60)})
            is_last = (thread, batch) == (LAST_THREAD, batches - 1)
            messages.append({"role": "assistant", "content": f"{NEEDLE} " * is_last + text(40)})
            yield "append_history", {"thread": thread, "messages": messages, "key": str(batch)}
            if batch % 10 == 0:
                yield "write_note", {"thread": thread, "path": "checkpoint.md", "text": text(100)}
                yield "record_decision", {"thread": thread, "kind": "add_goal", "target": f"step {batch} of {thread}"}


async def write(folder: Path, url: str, owners: Sequence[str], items_each: int) -> None:
    async with open_service(folder, database_url=url) as service:
        for tool, arguments in history(items_each):
            for owner in owners:
                await run_tool(service, Request(owner=owner, remote=True), tool, arguments)


def repeated(postgres: Postgres, model_url: str, layout: Layout) -> str:
    """The URL of a new store, in which every owner has the history of the model's one."""
    model = model_url.rpartition("/")[2]
    postgres.run(f"CREATE DATABASE {model}_repeated TEMPLATE {model}")
    with psycopg.connect(url := postgres.url(f"{model}_repeated")) as database:
        database.execute("SET session_replication_role = replica; SET maintenance_work_mem = '512MB'")  # no triggers
        tables = _new_values(layout.copies)
        indexes = database.execute(
            "SELECT indexname, indexdef FROM pg_indexes WHERE indexname = ANY(%s)", [list(definitions("index"))]
        ).fetchall()
        database.execute(f"DROP INDEX {', '.join(name for name, _ in indexes)}")
        for table in tables:
            database.execute(f"CREATE TEMPORARY TABLE model_{table} AS TABLE {table}")
        database.execute(f"TRUNCATE {', '.join(tables)} CASCADE")
        for table, values in tables.items():
            names = [column.name for column in database.execute(f"TABLE {table}").description or ()]
            selected = ", ".join(values.get(name, f'"{name}"') for name in names)
            copies = f"generate_series(0, {layout.copies - 1}) AS copy"
            database.execute(f"INSERT INTO {table} SELECT {selected} FROM model_{table}, {copies} ORDER BY 1")
            if "id" in names:
                database.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")
        for _, definition in indexes:
            database.execute(definition)
        if layout.large:
            _merge(database, [f"owner{copy}" for copy in range(layout.owners, layout.copies)])
    postgres.run("VACUUM ANALYZE", url)
    postgres.run("CHECKPOINT")
    return url


async def differences_from_written(postgres: Postgres, folder: Path) -> list[str]:
    """The tables in which three owners' repeated rows differ from those that Rethread writes for them."""
    layout, model, written = Layout(3, 2 * BATCH * THREADS), postgres.new_store(), postgres.new_store()
    await write(folder, model, ["model"], layout.items_each)
    await write(folder, written, list(map(layout.name, range(layout.owners))), layout.items_each)
    made = repeated(postgres, model, layout)
    return [table for table in definitions("table") if table != "state" and _rows(made, table) != _rows(written, table)]


def _rows(url: str, table: str) -> list[str]:
    """Without times and random keys. Only the order of an owner's entries in the log counts, and not their ids."""
    with psycopg.connect(url, row_factory=dict_row) as database:
        is_log, rows = table == "changes", []
        for row in database.execute(f"TABLE {table}" + " ORDER BY owner, id" * is_log):
            if shape := row.get("provider_fields"):
                row["provider_fields"] = msgpack.encode(msgpack.decode(shape)[2:])  # after its key
            left_out = _NEVER_THE_SAME | ({"id"} if is_log else set())
            rows.append(repr({name: value for name, value in row.items() if name not in left_out}))
    return rows if is_log else sorted(rows)


def _new_values(copies: int) -> dict[str, dict[str, str]]:
    """The SQL for each column that differs between the copies."""

    def row(column: str) -> str:
        return f"({column} - 1) * {copies} + copy + 1"

    def item(column: str) -> str:
        moved = f"{column} + (({column} - 1) / {BATCH} * {copies - 1} + copy) * {BATCH}"
        return f"CASE {column} WHEN 0 THEN 0 ELSE {moved} END"

    def items(*columns: str) -> dict[str, str]:
        return {column: item(column) for column in columns}

    owner, own, in_thread = "'owner' || copy", {"id": row("id")}, {"thread_id": row("thread_id")}
    pointers = {one: f"CASE kind WHEN 'items' THEN {item(one)} ELSE {row(one)} END" for one in ("first_id", "last_id")}
    return {
        "owners": {"name": owner},
        "quotas": {"owner": owner, "counted_through": row("counted_through")},
        "threads": own | {"owner": owner} | items("last_item", "counted_through"),
        "items": in_thread | items("id") | {"key": "abs(hashint8extended(key, copy))"},
        "notes": own | in_thread | items("after_item"),
        "decisions": own | in_thread | {"after_item": f"after_item * {copies}"} | items("turn_item"),
        "batches": in_thread | items("first_item", "last_item"),
        "changes": own | in_thread | {"owner": owner} | pointers,
    }


def _merge(database: psycopg.Connection[Any], owners: list[str]) -> None:
    """Give their histories to `LARGE_OWNER`."""
    threads = database.execute("SELECT id, created_at FROM threads WHERE owner = ANY(%s)", [owners]).fetchall()
    database.cursor().executemany(
        "UPDATE threads SET owner = %s, name = %s, key = %s WHERE id = %s",
        [(LARGE_OWNER, f"thread{one}", thread_key(f"thread{one}", "fed", at), one) for one, at in threads],
    )
    database.execute("UPDATE changes SET owner = %s WHERE owner = ANY(%s)", [LARGE_OWNER, owners])
    database.execute("UPDATE owners SET name = %s WHERE name = %s", [LARGE_OWNER, owners[0]])
    database.execute("DELETE FROM owners WHERE name = ANY(%s)", [owners])
    database.execute("DELETE FROM quotas WHERE owner = ANY(%s)", [owners])  # its next write counts them
