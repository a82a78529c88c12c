import time

import psutil
import pytest

from tests.faults.trials.processes import crowd, importer, kill_import, kill_imports, kill_workers
from tests.faults.trials.worker import WORK
from tests.transcripts import ClaudeSession


@pytest.fixture
def transcripts(home):
    for _ in range(8):
        session = ClaudeSession(home)
        for turn in range(80):
            session.user(f"Step {turn} of {session.name}.")
            session.tool("Bash", {"command": f"make {turn}"}, f"built {turn} " * 100)
        session.compact()
    return home / ".claude"


async def test_writers_beside_an_import_lose_nothing_and_meet_no_lock(tmp_path, transcripts):
    await crowd(tmp_path, transcripts, writers=4, rounds=25)


@pytest.mark.parametrize("work", WORK)
async def test_a_kill_neither_loses_nor_doubles_what_was_acknowledged(tmp_path, work):
    assert await kill_workers(tmp_path / "store", work, kills=2) >= 2


def test_a_killed_import_is_finished_by_the_next(tmp_path, transcripts):
    kill_imports(tmp_path, transcripts, kills=2)


def test_the_indexing_helper_leaves_when_its_import_is_killed(tmp_path, transcripts):
    with importer(tmp_path / "store", transcripts) as process:
        while process.poll() is None and not psutil.Process(process.pid).children():
            time.sleep(0.001)
        assert kill_import(process) == 1
