"""Copying a whole store between SQLite and PostgreSQL: every table of the schema, with its ids."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from ...errors import RethreadError
from ..copies import writing_copy
from ..faults import explained
from ..schema import APPLICATION_ID, FORMAT, migrations_after, read_schema
from .schema import definitions
from .sessions import Session
from .values import escaped

_HOLDS_ANYTHING = "SELECT 1 FROM changes UNION ALL SELECT 1 FROM tokens LIMIT 1"
_FROM_SQLITE = {
    "BOOLEAN": bool,
    "TEXT": escaped,
    "BLOB": lambda value: value.encode() if isinstance(value, str) else value,
}


def copy_in(session: Session, file: Path) -> None:
    """In the session's transaction. Nobody can write to the file meanwhile."""
    if session.run(_HOLDS_ANYTHING):
        raise RethreadError(
            "The PostgreSQL store already holds threads or tokens. Move into an empty database, or add to this one "
            "with `rethread export` and `rethread import`."
        )
    session.run("SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL statement_timeout = 0")
    with explained(file), closing(sqlite3.connect(file, isolation_level=None)) as source:
        source.execute("BEGIN IMMEDIATE")
        for table in definitions("table"):
            types = dict(source.execute("SELECT name, type FROM pragma_table_info(?)", (table,)))
            converters, names = [_FROM_SQLITE.get(kind) for kind in types.values()], _quoted(types)
            session.run(f'ALTER TABLE "{table}" DISABLE TRIGGER USER; DELETE FROM "{table}"')  # the log is copied too
            with session.cursor() as cursor, cursor.copy(f'COPY "{table}" ({names}) FROM STDIN'.encode()) as copy:
                for row in source.execute(f'SELECT {names} FROM "{table}"'):
                    pairs = zip(converters, row, strict=True)
                    copy.write_row([convert(one) if convert and one is not None else one for convert, one in pairs])
            session.run(f'ALTER TABLE "{table}" ENABLE TRIGGER USER; ANALYZE "{table}"')
        for table, newest in source.execute("SELECT name, seq FROM sqlite_sequence WHERE seq > 0"):
            session.run("SELECT setval(pg_get_serial_sequence($1, 'id'), $2)", [table, newest])


def copy_out(session: Session, file: Path) -> None:
    """From the session's snapshot."""
    triggers = definitions("trigger")
    with writing_copy(file) as target:
        target.executescript(f"BEGIN; {read_schema()} {migrations_after(0)}")
        for name in triggers:
            target.execute(f"DROP TRIGGER {name}")
        for table, definition in definitions("table").items():
            names = [name for (name,) in target.execute("SELECT name FROM pragma_table_info(?)", (table,))]
            target.execute(f'DELETE FROM "{table}"')
            target.executemany(
                f'INSERT INTO "{table}" VALUES ({", ".join("?" * len(names))})',
                session.stream(f'SELECT {_quoted(names)} FROM "{table}"'),
            )
            if "AUTOINCREMENT" in definition:  # the ids of forgotten rows stay unused
                [(newest,)] = session.run(f"SELECT last_value - (NOT is_called)::integer FROM {table}_id_seq")
                target.execute("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
                target.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, newest))
        for definition in triggers.values():
            target.execute(definition)
        target.execute("COMMIT")
        target.executescript(
            f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}; PRAGMA journal_mode = WAL"
        )


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
