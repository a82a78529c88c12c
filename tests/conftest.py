import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from rethread.storage.store import open_store

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

KEPT_VARIABLES = ("PATH", "SYSTEMROOT", "PATHEXT", "COMSPEC", "TEMP", "TMP", "CI")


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
