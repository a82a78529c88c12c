"""Creating and upgrading the store in PostgreSQL, from the same schema and migrations as in SQLite."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from sqlglot import exp

from ...errors import RethreadError
from ..schema import FORMAT, migrations_after, read_schema, statements_in
from .sessions import Session
from .translation import generate, parse

_LEADING_COMMENTS = re.compile(r"\A(?:\s|--.*)*+")
_TRIGGER = re.compile(r"CREATE TRIGGER (\w+) (AFTER .*? ON \w+)\s+(?:WHEN (.*?))?\s*BEGIN(.*);\s*END", re.DOTALL)
_LOCK_THE_STORE = "SELECT pg_advisory_xact_lock(1381255236, 0)"
_QUOTED_IN_STATISTICS = ("body", "provider_fields", "title", "text", "target", "source_words", "short_name", "path")


def bring_up_to_date(session: Session) -> None:
    """In one transaction, after the writes under way. Of hosts that start at once, one does it and the others wait."""
    if _format(session) < FORMAT:
        with session.atomically():
            session.run(f"SET LOCAL statement_timeout = 0; {_LOCK_THE_STORE}")
            if not (version := _format(session)):
                _check_usable(session)
            if version < FORMAT:
                session.run(";\n".join(_statements_after(version)))


def definitions(kind: str) -> dict[str, str]:
    """Today's statement for each table, index or trigger, by name and in the order in which they were made."""
    with closing(sqlite3.connect(":memory:")) as model:
        model.executescript(read_schema() + migrations_after(0))
        sql = "SELECT name, sql FROM sqlite_master WHERE type = ? AND name NOT GLOB 'sqlite_*' ORDER BY rowid"
        return dict(model.execute(sql, (kind,)))


def _format(session: Session) -> int:
    """0 for an empty database. One that this code must not touch is an error."""
    # Not `to_regclass`, which may answer from a cache that the wait for the lock has made stale.
    if not session.run("SELECT 1 FROM pg_class WHERE relname = 'rethread_format' AND pg_table_is_visible(oid)"):
        return 0
    [(version,)] = session.run("SELECT format FROM rethread_format")
    if version > FORMAT:
        raise RethreadError(
            f"The PostgreSQL store has format {version}, from a newer Rethread; this one reads up to {FORMAT}. "
            "Upgrade Rethread. The store was not changed."
        )
    return version


def _check_usable(session: Session) -> None:
    [(encoding, may_create, taken)] = session.run(
        """SELECT current_setting('server_encoding'), has_schema_privilege(current_schema(), 'CREATE'),
        (SELECT min(relname::text) FROM pg_class WHERE relname::text = ANY($1) AND pg_table_is_visible(oid))""",
        [list(definitions("table"))],
    )
    for is_faulty, fault in (
        (encoding != "UTF8", f"has the encoding {encoding}"),
        (not may_create, "does not let this user create tables"),
        (taken, f'already has a table "{taken}" that is not Rethread\'s'),
    ):
        if is_faulty:
            raise RethreadError(
                f"The database that RETHREAD_DATABASE_URL names {fault}. Give Rethread one of its own: "
                "CREATE DATABASE name OWNER user ENCODING 'UTF8' TEMPLATE template0"
            )


def _statements_after(version: int) -> Iterator[str]:
    if not version:
        yield Path(__file__).with_name("before_tables.sql").read_text(encoding="utf-8")
        yield from _translated(read_schema())
        yield Path(__file__).with_name("after_tables.sql").read_text(encoding="utf-8")
    yield from _translated(migrations_after(version))
    yield f"DELETE FROM rethread_format; INSERT INTO rethread_format VALUES ({FORMAT})"


def _translated(script: str) -> Iterator[str]:
    with_ids = {name for name, sql in definitions("table").items() if "id INTEGER PRIMARY KEY AUTOINCREMENT" in sql}
    for sql in filter(None, (_LEADING_COMMENTS.sub("", statement) for statement in statements_in(script))):
        if sql.startswith("CREATE TRIGGER"):
            yield _trigger(sql)
        elif sql.startswith("DROP TRIGGER"):
            yield f"DROP FUNCTION {sql.split()[-1]} CASCADE"
        else:
            tree = parse(sql)
            columns = {_widened(column).name for column in tree.find_all(exp.ColumnDef)}
            if isinstance(index := tree.this, exp.Index) and not tree.args["unique"]:
                parameters = index.args["params"]
                if index.args["table"].name in with_ids and parameters.args["columns"][-1].this.name != "id":
                    parameters.append("columns", exp.column("id"))  # as every index of SQLite's ends
            yield generate(tree)
            for column in columns.intersection(_QUOTED_IN_STATISTICS):  # samples of them would outlast a forgetting
                yield f'ALTER TABLE "{next(tree.find_all(exp.Table)).name}" ALTER "{column}" SET STATISTICS 0'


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
