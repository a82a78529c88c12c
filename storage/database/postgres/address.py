"""The database's URL. Its password goes to the driver and nowhere else."""

import re

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ...errors import RethreadError

# With a bare @ or / in the password, part of it would be taken for a host's name, and quoted in errors.
_URL = re.compile(r"postgres(ql)?://([^@/?]*@)?[^@]*")
_DEFAULTS = {
    "application_name": "rethread",
    "connect_timeout": "5",
    "target_session_attrs": "read-write",  # a replica may lack what was just acknowledged
    # So that a server which vanished is noticed in half a minute, not in hours.
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "tcp_user_timeout": "30000",
}


class Address:
    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(url) if _URL.fullmatch(url) else None
        except (psycopg.Error, UnicodeError):  # its message may quote the password
            given = None
        if given is None or not re.fullmatch(r"[\d,]*", str(given.get("port", ""))):
            raise RethreadError(
                "RETHREAD_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST:5432/DATABASE. "
                "In a password, write @ as %40, / as %2F, ? as %3F and % as %25."
            )
        self._options = {**_DEFAULTS, **given, "client_encoding": "UTF8"}

    def __str__(self) -> str:
        name, host = self._options.get("dbname", "of the user's name"), self._options.get("host") or "this machine"
        return f"The PostgreSQL database {name} on {host}"

    def connect(self) -> psycopg.Connection:
        return psycopg.connect(autocommit=True, cursor_factory=psycopg.RawCursor, **self._options)  # pyright: ignore
