"""A hand-off made with no model: the window's turns in brief, each with the id that opens it."""

from collections.abc import Sequence

from ..storage.records import Item
from .layout import Line, Section, lay_out
from .text import inert
from .working_state import WorkingState

DIGEST_LABEL = "A digest extracted with no model: excerpts only, newest first."

_CHARACTERS_READ = 1200


def build_digest(newest_first: Sequence[Item], previous: Item | None, state: WorkingState, limit: int) -> str:
    """At most `limit` bytes."""

    def line(item: Item, least: int, usual: int) -> Line:
        tool = f" {inert(item.tool)}" if item.tool else ""
        return Line(f"- #{item.id}{tool}: ", inert(item.head(_CHARACTERS_READ)), least, usual)

    said = [item for item in newest_first if item.kind == "message"]
    asked = [line(item, 100, 400) for item in said if item.role == "user"]
    answered = [line(item, 140, 500) for item in said if item.role == "assistant"]
    calls = [line(item, 70, 120) for item in newest_first if item.kind == "call"]
    files = [Line(inert(path)) for path in (*state.changed, *state.read)]
    earlier = [line(previous, 200, 600)] if previous else []
    sections = [
        Section("The user wrote:\n", asked, limit // 5),
        Section("The summary before this one:\n", earlier, limit // 10),
        Section("Files: ", files, limit // 6, separator=", "),
        Section("The assistant wrote:\n", answered, limit // 4),
        Section("Calls:\n", calls, limit // 4),
    ]
    return f"{DIGEST_LABEL}\n{lay_out(sections, limit - len(DIGEST_LABEL) - 1)}".rstrip()
