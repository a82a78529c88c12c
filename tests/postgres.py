"""Real PostgreSQL and PgBouncer servers for tests. Each listens only on a socket in a folder of its own."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import quote

import pytest

PASSWORD = "hunter2-not-for-logs"
STORES = {}  # with `--postgres`, the URL of each data folder whose store is there

_QUICK = "-c fsync=off -c shared_buffers=32MB -c autovacuum=off"
_BOUNCER = """[databases]
* = host={folder} user=test password={password}
[pgbouncer]
unix_socket_dir = {folder}
listen_port = 6432
auth_type = any
pool_mode = transaction
default_pool_size = 3
"""


def url_for(folder):
    return STORES.get(Path(folder).resolve(), "")


def sqlite_file(folder):
    """For a test that looks into a store's rows: its own file, or else a copy of what PostgreSQL holds."""
    if not (url := url_for(folder)):
        return folder / "rethread.db"
    from rethread.storage.database.postgres import Address, PostgresDatabase

    (copy := folder.with_name("rows.db")).unlink(missing_ok=True)
    with closing(PostgresDatabase(Address(url), 5)) as database:
        database.copy_to(copy)
    return copy


def _environment():
    libraries = Path(os.environ.get("TEST_POSTGRES_FILES", "missing")).glob("usr/lib/*-linux-*")
    return {"LD_LIBRARY_PATH": os.pathsep.join(map(str, libraries)), "PATH": os.defpath}


class Postgres:
    def __init__(self, folder, settings, replica_of=None):
        self.folder = folder
        self._settings = settings
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        self._numbers = count()
        self._has_template = False
        (folder / "password").write_text(PASSWORD, encoding="utf-8")
        for path in (folder, folder / "password") if self._user else ():
            shutil.chown(path, self._user)
        if replica_of:
            self._run(
                "pg_basebackup", "-d", replica_of.url(), "--write-recovery-conf", "--checkpoint=fast", "--no-sync"
            )
        else:
            self._run("initdb", "-U", "test", "-A", "password", "--pwfile=password", "-E", "UTF8", "--no-sync")

    def start(self):
        self._run("pg_ctl", "-l", "log", "-o", f"-k {self.folder} -c listen_addresses= {self._settings}", "start")

    def stop(self, mode="immediate"):
        """By default as in a crash."""
        self._run("pg_ctl", "-m", mode, "stop")

    def promote(self):
        self._run("pg_ctl", "promote")

    def url(self, database="postgres", port=5432):
        return f"postgresql://test:{PASSWORD}@{quote(str(self.folder), safe='')}:{port}/{database}"

    def run(self, sql, url=None):
        import psycopg

        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else []

    def empty_database(self):
        """As an administrator would hand it out: owned by a user who has no other rights."""
        self.run(f"CREATE USER {(name := f'test_{next(self._numbers)}')} PASSWORD '{PASSWORD}'")
        self.run(f"CREATE DATABASE {name} OWNER {name}")
        return self.url(name).replace("//test:", f"//{name}:")

    def new_store(self):
        """The URL of a database that has the tables already, which is quicker than making them."""
        from rethread.storage.database.postgres.address import Address
        from rethread.storage.database.postgres.schema import bring_up_to_date
        from rethread.storage.database.postgres.sessions import Session

        if not self._has_template:
            self.run("CREATE DATABASE store")
            bring_up_to_date(session := Session(Address(self.url("store"))))
            session.close()
            self._has_template = True
        self.run(f"CREATE DATABASE {(name := f'test_{next(self._numbers)}')} TEMPLATE store")
        return self.url(name)

    def drop(self, url):
        self.run(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    @contextmanager
    def bouncer(self, url):
        """The same database behind PgBouncer, with fewer connections to it than its clients have."""
        settings = self.folder / "pgbouncer.ini"
        settings.write_text(_BOUNCER.format(folder=self.folder, password=PASSWORD), encoding="utf-8")
        command = [os.environ["TEST_PGBOUNCER"], "-q", settings]
        with subprocess.Popen(command, env=_environment(), user=self._user, cwd=self.folder) as process:
            try:
                while not (self.folder / ".s.PGSQL.6432").exists():
                    assert process.poll() is None
                    time.sleep(0.01)
                yield url.replace(":5432/", ":6432/")
            finally:
                process.kill()
                (self.folder / ".s.PGSQL.6432").unlink(missing_ok=True)

    def _run(self, program, *arguments):
        command = [Path(os.environ["TEST_POSTGRES"], program), "-D", self.folder / "data", *arguments]
        done = subprocess.run(command, env=_environment(), user=self._user, cwd=self.folder, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()


@contextmanager
def running_postgres(settings=_QUICK, replica_of=None):
    if not os.environ.get("TEST_POSTGRES"):
        pytest.skip("needs PostgreSQL: source .ci/postgres")
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        server = Postgres(Path(folder), settings, replica_of)
        server.start()
        try:
            yield server
        finally:
            server.stop()
