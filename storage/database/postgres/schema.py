"""Creating the store in PostgreSQL, from the same `schema.sql` as in SQLite."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from sqlglot import exp

from ...errors import RethreadError
from ..schema import FORMAT, read_schema
from .sessions import Session
from .translation import generate, parse

_TRIGGER = re.compile(r"CREATE TRIGGER (\w+) (AFTER .*? ON \w+)\s+(?:WHEN (.*?))?\s*BEGIN(.*);\s*END", re.DOTALL)
_LOCK_FOR_CREATING = "SELECT pg_advisory_xact_lock(1381255236, 1)"
_QUOTED_IN_STATISTICS = ("body", "provider_fields", "title", "text", "target", "source_words", "short_name", "path")


def create_if_missing(session: Session) -> None:
    """In one transaction, and under a lock: of hosts that start at once, one does it and the others wait."""
    if (found := _format(session)) is None:
        with session.atomically():
            session.run(_LOCK_FOR_CREATING)
            if (found := _format(session)) is None:
                session.run(";\n".join(_statements()))
    if found not in (None, FORMAT):
        raise RethreadError(
            f"The PostgreSQL store has format {found}, from a newer Rethread; this one reads up to {FORMAT}. "
            "Upgrade Rethread. The store was not changed."
        )


def definitions(kind: str) -> dict[str, str]:
    """The schema's statement for each table, index or trigger, by name and in the order of the file."""
    with closing(sqlite3.connect(":memory:")) as model:
        model.executescript(read_schema())
        sql = "SELECT name, sql FROM sqlite_master WHERE type = ? AND name NOT GLOB 'sqlite_*' ORDER BY rowid"
        return dict(model.execute(sql, (kind,)))


def _format(session: Session) -> int | None:
    # Not `to_regclass`, which may answer from a cache that the wait for the lock has made stale.
    if not session.run("SELECT 1 FROM pg_class WHERE relname = 'rethread_format' AND pg_table_is_visible(oid)"):
        return None
    return session.run("SELECT format FROM rethread_format")[0][0]


def _statements() -> Iterator[str]:
    yield Path(__file__).with_name("before_tables.sql").read_text(encoding="utf-8")
    with_ids = set()
    for name, sql in definitions("table").items():
        table = parse(sql)
        columns = {column.name: _widened(column) for column in table.find_all(exp.ColumnDef)}
        with_ids |= {name} if "id" in columns else set()
        yield generate(table)
        for column in columns.keys() & _QUOTED_IN_STATISTICS:  # samples of them would outlast a forgetting
            yield f'ALTER TABLE "{name}" ALTER "{column}" SET STATISTICS 0'
    for sql in definitions("index").values():
        index = parse(sql)
        parameters = index.this.args["params"]
        has_id = parameters.args["columns"][-1].this.name == "id"
        if index.this.args["table"].name in with_ids and not has_id and not index.args["unique"]:
            parameters.append("columns", exp.column("id"))  # as every index of SQLite's ends
        yield generate(index)
    yield from map(_trigger, definitions("trigger").values())
    yield from (generate(parse(sql)) for sql in re.findall(r"^INSERT [^;]*", read_schema(), re.MULTILINE))
    yield Path(__file__).with_name("after_tables.sql").read_text(encoding="utf-8")
    yield f"INSERT INTO rethread_format VALUES ({FORMAT})"


def _widened(column: exp.ColumnDef) -> exp.ColumnDef:
    """To SQLite's meaning of its type: integers have 64 bits, and texts compare by their bytes."""
    if column.kind and column.kind.is_type("INT"):
        column.set("kind", exp.DataType.build("BIGINT"))
    elif column.kind and column.kind.is_type("TEXT"):
        collation = exp.CollateColumnConstraint(this=exp.to_identifier("C", quoted=True))
        column.set("constraints", [exp.ColumnConstraint(kind=collation), *column.constraints])
    return column


def _trigger(sql: str) -> str:
    parts = _TRIGGER.fullmatch(sql)
    assert parts, sql
    name, event, condition, body = parts.groups()
    statements = "".join(f"{generate(parse(statement))};" for statement in body.split(";"))
    when = f"WHEN ({generate(parse(condition))})" if condition else ""
    return f"""CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {statements} RETURN NULL; END $$;
        CREATE TRIGGER {name} {event} FOR EACH ROW {when} EXECUTE FUNCTION {name}()"""
