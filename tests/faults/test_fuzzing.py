from tests.clients.imported import imported
from tests.clients.samples import GeminiLog
from tests.faults.fuzzing import fuzz_calls, fuzz_readers


async def test_no_mutant_of_a_transcript_crashes_an_import_or_a_later_call(tmp_path):
    assert await fuzz_readers(tmp_path, rounds=3) == {}


async def test_no_odd_argument_crashes_a_tool(tmp_path):
    assert await fuzz_calls(tmp_path, trials=150) == {}


async def test_a_result_whose_id_is_no_text_is_kept(home):
    log = GeminiLog(home)
    log.user("Count the rows.")
    log.message("user", [{"functionResponse": {"id": ["a"], "name": "query", "response": {"output": "14 rows"}}}])
    assert (await imported(log.path)).texts(kind="result") == ["14 rows"]
