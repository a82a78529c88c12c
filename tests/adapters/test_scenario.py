"""What must hold in every framework, however the agent is run."""

import re

import pytest

from rethread.api import BlockingRethread
from tests.adapters.drivers import DRIVERS
from tests.adapters.scenario import FACT, THREAD, Call, ModelDownError, Script

CANCELLATION = "Drop the billing export. Read the remaining logs."
CANCELLED = r"billing export[^\n\\]*CANCELLED|CANCELLED[^\n\\]*billing export"
QUESTION = "What was the rollback token?"


def window_of(request):
    return int(found[1]) if (found := re.search(r"\[Rethread hint\].*?window (\d+)", request)) else 1


def starting():
    yield
    yield [Call("record_decision", {"kind": "add_goal", "target": "billing export"}), Call("read_log", {"number": 0})]
    yield "Started."


def reading(way, driver):
    """It reads logs until its fourth window. Its mishap comes with the first request after a compaction."""
    yield
    request = yield [Call("record_decision", {"kind": "cancel_goal", "target": "billing export"})]
    number, has_had_mishap = 1, False
    while window_of(request) < 4:
        if window_of(request) == 2 and not has_had_mishap:
            has_had_mishap, before = True, request
            if way == "retried" or "failed" in way:
                request = yield ModelDownError()
                assert request.startswith(before[:-1])
            elif way == "hand-off":
                request = yield [Call(driver.HAND_OFF, {})]
        numbers = range(number, number := number + (2 if way == "parallel" else 1))
        request = yield [Call("read_log", {"number": one}) for one in numbers]
        assert all(f"log {one} line 0" in request for one in numbers)  # even if it was compacted meanwhile
    yield "Read."


def recalling():
    request = yield
    assert FACT not in request
    assert re.search(CANCELLED, request)
    request = yield [Call("record_decision", {"kind": "restore_goal", "target": "billing export"})]
    request = yield [Call("search_history", {"query": "rollback token"})]
    yield re.search(r"rollback token zx-\d+", request)[0]


@pytest.mark.parametrize(("name", "way"), [(name, way) for name, driver in DRIVERS.items() for way in driver.WAYS])
def test_a_fact_and_a_cancellation_outlast_three_compactions_and_a_restart(name, way):
    driver, saved = DRIVERS[name], {}
    models = starting(), reading(way, driver), recalling()
    start, work, recall = (Script(model, driver.REQUEST_TYPE, saved) for model in models)
    with BlockingRethread() as rethread:
        assert driver.run(start, "Build the billing export from log 0.", way, rethread=rethread) == "Started."
        if "failed" in way:
            with pytest.raises(ModelDownError):
                driver.run(work, CANCELLATION, way, rethread=rethread)
        assert driver.run(work, "Go on." if "failed" in way else CANCELLATION, way, rethread=rethread) == "Read."
    assert any("[Rethread] About" in request for request in work.requests)

    with BlockingRethread() as rethread:
        assert driver.run(recall, QUESTION, way, rethread=rethread) == FACT
        assert recall.requests[0].startswith(
            re.sub(r', \{"role": "user", "content": "\[Rethread\] .*|\]$', "", work.requests[-1])
        )
        thread = rethread.thread(THREAD)
        assert re.search(CANCELLED, rethread.wait(thread.call_tool("thread_hint")))
        for text in (CANCELLATION, QUESTION, "log 1 line 0:"):
            hits = rethread.wait(thread.search(text, exact=True, role="tool" if "line" in text else "user")).hits
            assert [hit.copies for hit in hits if hit.id] == [1]


@pytest.mark.parametrize("name", DRIVERS)
def test_results_that_overfill_the_window_at_once_all_reach_the_model_cut(name):
    def reading_at_once():
        yield
        request = yield [Call("read_log", {"number": number}) for number in range(30)]
        assert all(f"log {number} line 0" in request for number in range(30))
        yield "Read."

    with BlockingRethread() as rethread:
        script = Script(reading_at_once(), DRIVERS[name].REQUEST_TYPE)
        assert DRIVERS[name].run(script, "Read the logs.", "plain", rethread=rethread) == "Read."
