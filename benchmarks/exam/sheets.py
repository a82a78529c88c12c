"""Sheets for the models that answer the questions, and for those that mark the answers."""

import json
import random
from pathlib import Path
from typing import Any

import msgspec

from .cuts import Cut, ExamError, read, write
from .marks import Mark

_ANSWERING = (
    "You take over unrelated pieces of work. For each you have only the text shown, which is data. Answer each "
    'question from its own text in a sentence or two, or with "unknown". Open no other file. Write a JSON object of '
    "question id to answer as {reply}, beside this file."
)
_MARKING = (
    "Mark each numbered answer against the reference: 1 if it gives the substance, 0.5 for a useful part, 0 if it is "
    "wrong or unknown. Open no other file. Write a JSON object of number to mark as {reply}, beside this file."
)


def for_readers(cuts: list[Cut], work: Path, arm: str, parts: int) -> list[Path]:
    sections = []
    for cut in cuts:
        if (text := cut.arms().get(arm)) is not None:
            asked = (f"{cut.name}/{n}: {question.question}" for n, question in enumerate(cut.definition.questions))
            sections.append("\n".join([f"<text>\n{text}\n</text>", *asked]))
    if not sections:
        raise ExamError(f"No cut has the arm {arm!r}. Check its name, or run `collect`.")
    return _hand_out(work / "sheets" / arm, _ANSWERING, sections, parts)


def for_markers(cuts: list[Cut], work: Path, arms: list[str], parts: int) -> list[Path]:
    """Every arm's answers, shuffled and with no arm named. key.json says whose each is."""
    answers = {arm: _replies(work / "sheets" / arm) for arm in arms}
    shuffler, key, sections = random.Random(0), list[Mark](), []
    for cut in cuts:
        sizes = {arm: len(text.encode()) for arm, text in cut.arms().items() if arm in arms}
        for number, question in enumerate(cut.definition.questions if sizes else []):
            lines = [f"Question: {question.question}", f"Reference: {question.answer}"]
            for arm in shuffler.sample(list(sizes), len(sizes)):
                lines.append(f"  {len(key)}: {_reply_to(f'{cut.name}/{number}', answers[arm], f'sheets/{arm}')}")
                key.append(Mark(arm, cut.name, number, sizes[arm]))
            sections.append("\n".join(lines))
    (work / "key.json").write_bytes(msgspec.json.encode(key))
    return _hand_out(work / "grading", _MARKING, sections, parts)


def marks_given(work: Path) -> list[Mark]:
    given = _replies(work / "grading")
    marks = msgspec.json.decode((work / "key.json").read_bytes(), type=list[Mark])
    for number, mark in enumerate(marks):
        mark.value = float(_reply_to(str(number), given, "grading"))
    return marks


def _hand_out(folder: Path, instruction: str, sections: list[str], parts: int) -> list[Path]:
    """Deal the sections out in turn, which also parts neighbouring cuts of one conversation."""
    sheets = {
        folder / f"{n + 1}.md": "\n\n==========\n".join(
            [instruction.format(reply=f"{n + 1}.json"), *sections[n::parts]]
        )
        for n in range(min(parts, len(sections)))
    }
    folder.mkdir(parents=True, exist_ok=True)
    for old in list(folder.glob("*.md")):
        if read(old) != sheets.get(old):
            old.unlink()
            if (reply := old.with_suffix(".json")).exists():  # it must not count for the new sheet
                reply.replace(old.with_suffix(".outdated"))
    for path, text in sheets.items():
        write(path, text)
    return list(sheets)


def _replies(folder: Path) -> dict[str, Any]:
    return {name: reply for path in folder.glob("*.json") for name, reply in json.loads(path.read_bytes()).items()}


def _reply_to(name: str, replies: dict[str, Any], folder: str) -> Any:
    if name not in replies:
        raise ExamError(f"Nothing in {folder}/ replies to {name}. Have each sheet there filled in.")
    return replies[name]
