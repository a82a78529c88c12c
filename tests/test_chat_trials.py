"""The harness in benchmarks/chats, with a script in the model's place."""

import json
import re
import sys

import pytest

from benchmarks.chats.marks import missing, unsaved
from benchmarks.chats.trial import scenarios

WITH_TWO_CHATS = {name: scenario for name, scenario in scenarios().items() if "later" in scenario}


def test_a_scenarios_facts_come_from_its_first_chat_and_from_nowhere_else():
    for name, scenario in WITH_TWO_CHATS.items():
        said, reversal = "\n".join(scenario["first"]), scenario["reversal"]
        assert not missing([*scenario["facts"], *reversal.values()], said), name
        others = [text for _, text in (*scenario.get("before", ()), *scenario.get("between", ()))]
        assert missing(scenario["recall"], "\n".join([scenario["later"], *others])) == scenario["recall"], name


def test_a_reversed_choice_that_reads_as_current_is_not_saved():
    scenario = {"facts": ["260"], "reversal": {"old": "fountain"}}
    assert unsaved(scenario, "Budget 260. Wants a fountain.") == ["the reversal"]
    assert unsaved(scenario, "No fountain.") == ["260"]


@pytest.mark.skipif(sys.platform == "win32", reason="the harness forks")
def test_only_a_model_that_saves_the_last_turn_too_is_marked_as_in_time(tmp_path):
    from benchmarks.chats.__main__ import call, mark, reply, start

    folder, messages, thread = tmp_path / "trial", scenarios()["d1"]["first"], None
    assert start(folder, "d1", no_instructions=False).endswith(messages[0])
    for turn in range(1, len(messages) + 1):
        if turn < len(messages):
            saved = call(folder, "write_note", json.dumps({"text": " ".join(messages[:turn]), "thread": thread}))
            thread = re.search(r'thread="(.*?)"', saved)[1]
        reply(folder, "Noted.")
    start(folder, "d1", no_instructions=True)
    reply(folder, call(folder, "thread_hint", '{"continue_from": "latest"}'))
    assert mark([folder]).startswith("d1: NOT saved in time (HX-7741), NOT recovered (HX-7741); calls 4 + 1, errors 0")
