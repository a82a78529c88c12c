import sqlite3
from contextlib import closing

from rethread.api import Rethread
from tests.clients.imported import imported
from tests.clients.opencode.samples import OpenCodeDatabase1
from tests.clients.samples import GeminiLog
from tests.faults.trials.fuzzing import fuzz_calls, fuzz_readers


async def test_no_mutant_of_a_transcript_crashes_an_import_or_a_later_call(tmp_path):
    assert await fuzz_readers(tmp_path, rounds=3) == {}


async def test_no_odd_argument_crashes_a_tool(tmp_path):
    assert await fuzz_calls(tmp_path, trials=150) == {}


async def test_a_database_with_a_garbled_schema_is_reported_as_unreadable(home):
    database = OpenCodeDatabase1(home)
    database.user("Count the rows.")
    with closing(sqlite3.connect(database.path, isolation_level=None)) as connection:
        connection.execute("PRAGMA writable_schema = ON")
        connection.execute("UPDATE sqlite_master SET sql = 'CREATE ' || x'fe' || sql WHERE name = 'part'")
    report = (await imported(database.path)).report
    assert len(report.failed | report.unknown) == 1


async def test_a_number_too_long_to_print_is_refused():
    async with Rethread.open() as library:
        thread = library.thread("t")
        await thread.call_tool("write_note", {"path": "a", "text": "b"})
        assert "only 1 line" in await thread.call_tool("read_note", {"path": "a", "start_line": 10**5000})


async def test_a_result_whose_id_is_no_text_is_kept(home):
    log = GeminiLog(home)
    log.user("Count the rows.")
    log.message("user", [{"functionResponse": {"id": ["a"], "name": "query", "response": {"output": "14 rows"}}}])
    assert (await imported(log.path)).texts(kind="result") == ["14 rows"]
