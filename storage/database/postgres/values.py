"""Values as SQLite would give them back. PostgreSQL's text cannot hold NUL, nor a column two types."""

import re
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.types.numeric import Int8BinaryDumper

from ...bodies import Body, from_bytes

BODY = "body"  # the name of each column that holds a `Body`

_ESCAPES = {"\1\1": "\0", "\1\2": "\1"}  # which keep the order of texts, and their prefixes
_ESCAPE = re.compile("|".join(_ESCAPES))


def escaped(text: str) -> str:
    return text.replace("\1", "\1\2").replace("\0", "\1\1")


def adapt(connection: psycopg.Connection[Any]) -> None:
    connection.adapters.register_dumper(int, Int8BinaryDumper)  # or a statement would be prepared for each width
    connection.adapters.register_loader("text", _TextLoader)
    connection.adapters.register_loader("numeric", _SumLoader)


def with_bodies(rows: list[Any], cursor: psycopg.Cursor[Any]) -> list[Any]:
    result = cursor.pgresult
    for place in range(result.nfields if rows and result else 0):
        if result and result.fname(place) == BODY.encode():
            return [(*row[:place], _body(row[place]), *row[place + 1 :]) for row in rows]
    return rows


def _body(data: bytes | None) -> Body | None:
    return None if data is None else from_bytes(data)


class _TextLoader(Loader):
    def load(self, data: Buffer) -> str:
        text = str(data, "utf-8")
        return _ESCAPE.sub(lambda escape: _ESCAPES[escape[0]], text) if "\1" in text else text


class _SumLoader(Loader):
    def load(self, data: Buffer) -> int | float:
        digits = bytes(data)
        return float(digits) if b"." in digits else int(digits)
