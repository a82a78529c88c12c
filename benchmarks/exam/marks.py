"""Marks, and the tables that sum them up."""

from collections.abc import Callable
from statistics import mean
from typing import get_args

from msgspec import Struct

from .cuts import Cut, QuestionType
from .formats import FORMATS


class Mark(Struct):
    """How one arm did on one question."""

    arm: str
    cut: str
    question: int
    size: int  # of the arm, in bytes
    value: float = 0


def report(cuts: list[Cut], marks: list[Mark]) -> str:
    """The arms of a table are all measured on the same cuts, so those that need a summary have their own."""
    summarised = {cut.name for cut in cuts if "summary" in cut.arms()}
    marked = {mark.cut for mark in marks}
    subsets = {"All cuts": marked} if marked - summarised else {}
    subsets["Cuts with the client's summary"] = marked & summarised
    tables = []
    for title, names in subsets.items():
        arms = {arm: [m for m in marks if m.arm == arm and m.cut in names] for arm in sorted({m.arm for m in marks})}
        complete = {arm: own for arm, own in arms.items() if own and {mark.cut for mark in own} == names}
        if complete:
            tables.append(f"{title} ({len(names)})\n\n{_table(cuts, complete)}")
    return "\n\n".join(tables) or "No arm has marks for every cut."


def _table(cuts: list[Cut], arms: dict[str, list[Mark]]) -> str:
    definitions = {cut.name: cut.definition for cut in cuts}

    def groups(mark: Mark) -> tuple[str, ...]:
        return "all", definitions[mark.cut].questions[mark.question].type, definitions[mark.cut].kind

    first = next(iter(arms.values()))
    present = {group for mark in first for group in groups(mark)}
    columns = [group for group in ("all", *get_args(QuestionType), *FORMATS) if group in present]

    def cells(marks: list[Mark], show: Callable[[list[float]], str]) -> list[str]:
        return [show([mark.value for mark in marks if column in groups(mark)]) for column in columns]

    rows = [["", "bytes", *columns], ["questions", "", *cells(first, lambda values: str(len(values)))]]
    for arm, own in arms.items():
        rows.append([arm, f"{mean(mark.size for mark in own):.0f}", *cells(own, lambda values: f"{mean(values):.3f}")])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)
