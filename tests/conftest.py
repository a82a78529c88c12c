import os
import sqlite3
from functools import partial
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from rethread.storage.database import open_database
from rethread.storage.store import open_store
from tests.postgres import STORES, running_postgres, url_for

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

KEPT_VARIABLES = ("PATH", "SYSTEMROOT", "PATHEXT", "COMSPEC", "TEMP", "TMP", "CI")


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="Keep the store in PostgreSQL. Source .ci/postgres first.")


def pytest_configure(config):
    config.addinivalue_line("markers", "sqlite: it is about SQLite or a single server, so --postgres skips it")


def pytest_xdist_auto_num_workers(config):
    """A folder is shared among the cores. Named files run in this process, where a debugger works."""
    return None if any(Path(argument).is_dir() for argument in config.args) else 0


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test gets an empty HOME and environment, so none can touch real logs or settings."""
    for name in list(os.environ):
        if name not in KEPT_VARIABLES and not name.startswith(("PYTEST_", "TEST_")):
            monkeypatch.delenv(name)
    folder = tmp_path / "my home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    monkeypatch.setenv("RETHREAD_HOME", str(folder / "store"))
    return folder


@pytest.fixture
async def store(home):
    async with open_store(home / "store") as store:
        yield store


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(autouse=True)
def chosen_database(request, home, monkeypatch):
    """With `--postgres`, the default store is there, as is any in a folder called `server`.

    A test that opens such a store's SQLite file is skipped.
    """
    if not request.config.getoption("postgres"):
        yield
        return
    if request.node.get_closest_marker("sqlite"):
        _skip_as_sqlite()
    server = request.getfixturevalue("postgres")

    def open_chosen(folder, _, busy_timeout):
        if folder.name == "server" and not url_for(folder):
            STORES[folder.resolve()] = server.new_store()
        return open_database(folder, url_for(folder), busy_timeout)

    STORES[(home / "store").resolve()] = url = server.new_store()
    monkeypatch.setenv("RETHREAD_DATABASE_URL", url)
    monkeypatch.setattr("rethread.storage.store.open_database", open_chosen)
    monkeypatch.setattr(sqlite3, "connect", partial(_connect_unless_to_a_store, sqlite3.connect))
    for name in ("path", "files", "maintain"):
        target = f"rethread.storage.database.postgres.PostgresDatabase.{name}"
        monkeypatch.setattr(target, property(_skip_as_sqlite), raising=False)
    yield
    while STORES:
        server.drop(STORES.popitem()[1])


def _skip_as_sqlite(*_):
    pytest.skip("it is about SQLite")


def _connect_unless_to_a_store(connect, path, *arguments, **options):
    if Path(path).name == "rethread.db" and url_for(Path(path).parent):
        _skip_as_sqlite()
    return connect(path, *arguments, **options)
