import json
import re

import pytest

from benchmarks.exam.__main__ import QUESTIONS, main
from benchmarks.exam.cuts import Cut

REQUEST = "Größe first.\r\nMove the orchard ledger to the new shed."
EVIDENCE = "Move the orchard ledger to the new shed"
LATER = "Now paint the gate."
SUMMARY = "A ledger is being moved."
SESSION = "11111111-2222-4333-8444-555555555555"
AT = "2026-01-01T10:00:00Z"


def lines(*records):
    return "".join(json.dumps({"timestamp": AT, **record}) + "\n" for record in records)


def claude_code():
    def said(role, content, **more):
        return {"type": role, "message": {"role": role, "content": content}, **more}

    records = [
        said("user", REQUEST),
        said("assistant", [{"type": "tool_use", "id": "c", "name": "shell", "input": {"command": "ls"}}]),
        said("user", [{"type": "tool_result", "tool_use_id": "c", "content": "shed"}]),
        {"type": "system", "subtype": "compact_boundary"},
        said("user", SUMMARY, isCompactSummary=True),
        said("user", LATER),
    ]
    chain = [{"uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n else None} for n in range(len(records))]
    return lines(*({"sessionId": SESSION, **link, **record} for link, record in zip(chain, records, strict=True)))


def codex():
    def item(kind, **fields):
        return {"type": "response_item", "payload": {"type": kind, **fields}}

    return lines(
        {"type": "session_meta", "payload": {"id": SESSION, "cwd": "/orchard"}},
        item("message", role="user", content=[{"type": "input_text", "text": REQUEST}]),
        item("function_call", name="shell", arguments='{"command": "ls"}', call_id="c"),
        item("function_call_output", output="shed", call_id="c"),
        {"type": "compacted", "payload": {"message": ""}},
        item("message", role="user", content=[{"type": "input_text", "text": LATER}]),
    )


def pi():
    def said(role, content, **more):
        return {"type": "message", "message": {"role": role, "content": content, **more}}

    return lines(
        {"type": "session", "id": SESSION, "cwd": "/orchard"},
        said("user", REQUEST),
        said("assistant", [{"type": "toolCall", "id": "c", "name": "shell", "arguments": {"command": "ls"}}]),
        said("toolResult", [{"type": "text", "text": "shed"}], toolCallId="c"),
        {"type": "compaction", "summary": SUMMARY},
        said("user", LATER),
    )


def opencode():
    state = {"status": "completed", "input": {"command": "ls"}, "output": "shed"}
    said = [
        ({"role": "user"}, {"type": "text", "text": REQUEST}),
        ({"role": "assistant"}, {"type": "tool", "tool": "shell", "callID": "c", "state": state}),
        ({"role": "user"}, {"type": "compaction"}),
        ({"role": "assistant", "summary": True}, {"type": "text", "text": SUMMARY}),
        ({"role": "user"}, {"type": "text", "text": LATER}),
    ]
    messages = [
        {"info": {"id": f"msg_{n}", "time": {"created": 1, "completed": 2}, **info}, "parts": [{"id": f"p{n}", **part}]}
        for n, (info, part) in enumerate(said)
    ]
    return json.dumps({"info": {"id": "ses_1", "projectID": "p", "directory": "/orchard"}, "messages": messages})


def chat():
    turns = [{"speaker": speaker, "text": text} for speaker, text in (("A", REQUEST), ("B", "Gladly."), ("A", LATER))]
    sessions = {"speaker_a": "A", "session_1": turns, "session_1_date_time": "1:56 pm on 8 May, 2023"}
    return json.dumps([{"conversation": sessions}])


SOURCES = {"claude-code": claude_code, "codex": codex, "pi": pi, "opencode": opencode, "chat": chat}


@pytest.fixture
def work(tmp_path):
    return tmp_path / "work"


@pytest.fixture
def exam(tmp_path, work, capsys):
    """Runs a step on a set with a cut of each kind, and returns what it printed."""

    def run(step, *arguments):
        main([step, "trial", str(work), *map(str, arguments)], tmp_path / "questions")
        return capsys.readouterr().out

    (tmp_path / "questions" / "trial").mkdir(parents=True)
    for kind, source in SOURCES.items():
        (tmp_path / kind).write_text(source(), "utf-8")
        place = {"records": 2} if kind == "chat" else {"compaction": 1}
        save(tmp_path / "questions" / "trial" / f"{kind}.json", {"kind": kind, "source": kind, **place})
    run("cut", tmp_path)
    for kind in SOURCES:
        ask(work / kind, EVIDENCE)
    run("adopt")
    return run


def save(path, value):
    path.write_text(json.dumps(value), "utf-8")


def ask(folder, passage):
    question = {"type": "value", "question": "Where does the ledger go?", "answer": "Outside.", "evidence": [passage]}
    save(folder / "written.json", [question])


def shares(printed, arm):
    """An arm's row in each table, without its size."""
    return [[*map(float, line.split()[2:])] for line in printed.splitlines() if line.startswith(f"{arm} ")]


@pytest.mark.parametrize("kind", SOURCES)
def test_a_cut_parts_what_came_before_from_what_came_after(exam, work, kind):
    reply = "[ASSISTANT] Gladly." if kind == "chat" else "[CALL shell] ls\n[RESULT] shed"
    assert (work / kind / "before.txt").read_bytes().decode() == f"[USER] {REQUEST}\n{reply}"
    assert (work / kind / "after.txt").read_text("utf-8") == f"[USER] {LATER}"
    summaries = [path.read_text("utf-8") for path in (work / kind / "arms").iterdir()]
    assert summaries == ([] if kind in ("codex", "chat") else [SUMMARY])


def test_evidence_is_saved_as_offsets_and_only_if_it_occurs(exam, work, tmp_path):
    path = tmp_path / "questions" / "trial" / "pi.json"
    ask(work / "pi", LATER)
    with pytest.raises(SystemExit, match="pi/0: does not occur: 'Now paint"):
        exam("adopt")
    assert EVIDENCE not in path.read_text("utf-8")
    assert Cut(path, work).evidence() == [[EVIDENCE]]


def test_offsets_into_another_text_are_refused(exam, work):
    (work / "pi" / "before.txt").write_text("Something else.", "utf-8")
    with pytest.raises(SystemExit, match="not the text that was asked about"):
        exam("coverage")


def test_the_hint_and_search_see_what_came_before_the_cut_only(exam, work, home):
    exam("collect")
    printed = exam("coverage", "--missed", "summary")
    assert shares(printed, "hint") == [[1] * 7, [1] * 5]
    assert shares(printed, "summary") == [[0] * 5]
    assert f"pi/0 (value) Where does the ledger go?\n    {EVIDENCE}" in printed
    assert shares(exam("search"), "search") == [[1] * 7, [1] * 5]
    assert not any(LATER in path.read_text("utf-8") for path in work.glob("*/arms/*"))
    assert not list(home.iterdir())


def test_marks_given_in_parts_return_to_their_arms_and_cuts(exam, work):
    exam("collect")
    exam("sheets", "hint", "summary", "--parts", 2)
    for sheet in work.glob("sheets/*/*.md"):
        asked = re.findall(r"^([\w-]+/0): ", sheet.read_text("utf-8"), re.MULTILINE)
        right = {"hint": ("pi/0", "chat/0", "codex/0"), "summary": ("claude-code/0", "pi/0")}[sheet.parent.name]
        save(sheet.with_suffix(".json"), {name: "Outside." if name in right else "unknown" for name in asked})
    for sheet in exam("mix", "hint", "summary", "--parts", 3).splitlines():
        text = (work / sheet).read_text("utf-8")
        assert "hint" not in text
        answers = re.findall(r"^  (\d+): (.*)", text, re.MULTILINE)
        save((work / sheet).with_suffix(".json"), {number: int(answer == "Outside.") for number, answer in answers})
    printed = exam("score")
    assert shares(printed, "hint") == [[0.6, 0.6, 0, 1, 1, 0, 1], [0.333, 0.333, 0, 1, 0]]
    assert shares(printed, "summary") == [[0.667, 0.667, 1, 1, 0]]


def test_answers_count_only_while_their_sheet_is_unchanged(exam, work):
    exam("sheets", "summary")
    save(work / "sheets" / "summary" / "1.json", {f"{kind}/0": "unknown" for kind in SOURCES})
    exam("sheets", "summary")
    exam("mix", "summary")
    (work / "pi" / "arms" / "summary.txt").write_text("Another summary.", "utf-8")
    exam("sheets", "summary")
    with pytest.raises(SystemExit, match="Nothing in sheets/summary/ replies"):
        exam("mix", "summary")


def test_no_conversation_is_in_both_sets(work):
    def conversations(name):
        definitions = [Cut(path, work).definition for path in (QUESTIONS / name).iterdir()]
        return {(definition.source.rpartition("/")[2], definition.conversation) for definition in definitions}

    assert conversations("development").isdisjoint(conversations("held_out"))


def test_each_frameworks_trimming_gets_the_same_messages_as_the_adapter(exam, work):
    exam("trim")
    arms = {path.stem: path.read_bytes().decode() for path in (work / "codex" / "arms").iterdir()}
    whole = f'[user] {REQUEST}\n[call] shell {{"command": "ls"}}\n[result] shed'
    assert arms["langchain-trim"] == arms["agents-sdk-trim"] == whole
    assert arms["adapter"].startswith("[user] [Rethread hint]")
    assert arms["adapter"].endswith(whole)
