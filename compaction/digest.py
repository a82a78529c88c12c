"""A hand-off made with no model: the window's turns in brief, each with the id that opens it."""

from collections.abc import Sequence

from msgspec import Struct

from ..storage.records import Item
from .gist import command_of, gist_of
from .hint import HintFacts, file_section, user_line
from .layout import Filler, Line, Section, lay_out
from .text import both_ends, byte_length, inert, show_call

DIGEST_LABEL = "A digest extracted with no model: excerpts only, newest first."

_CHARACTERS_READ = 600
_MOST_CALLS = 14


class Turns(Struct, frozen=True):
    """The latest items of a window, each kind newest first."""

    window: int
    asked: Sequence[Item] = ()
    said: Sequence[Item] = ()
    calls: Sequence[Item] = ()
    previous_summary: Item | None = None


def build_digest(turns: Turns, facts: HintFacts, limit: int) -> str:
    """At most `limit` bytes, if the first line fits."""

    def said_line(item: Item) -> Line:
        text = both_ends(item.text, _CHARACTERS_READ)
        return Line(f"- #{item.id}{facts.flag(text, item)}: ", text, 120, 200, tail_share=0.3)

    def call_line(item: Item) -> Line:
        return Line(f"- #{item.id} {inert(item.tool or '')[:40]}: ", inert(_brief(item)), 70, 70)

    distinct: dict[str, Item] = {}
    for call in turns.calls:
        if len(distinct) < _MOST_CALLS and not _is_told_elsewhere(call):
            distinct.setdefault(_brief(call), call)
    asked = [user_line(facts, item, "", 80, 160) for item in turns.asked]
    sections = [
        Section("The user wrote:\n", asked, limit // 5, rest=None),
        Section("The assistant wrote:\n", list(map(said_line, turns.said)), limit // 5, rest=None),
        file_section("Changed: ", facts.state.changed, 12, limit // 10),
        Section("Calls:\n", list(map(call_line, distinct.values())), limit // 5, rest=None),
    ]
    opening = f"{DIGEST_LABEL} {show_call('list_history', window=turns.window)} has the rest.\n"
    if turns.previous_summary:
        opening += f"The summary before this one is #{turns.previous_summary.id}.\n"
    names = Filler("Other files seen: ", facts.state.seen)
    return (opening + lay_out(sections, limit - byte_length(opening), names)).rstrip()


def _brief(call: Item) -> str:
    return (command_of(call.arguments) or call.text)[:_CHARACTERS_READ]


def _is_told_elsewhere(call: Item) -> bool:
    """A to-do list, or a plain read or edit of a file."""
    gist = gist_of(call)
    is_search = isinstance(call.arguments, dict) and "pattern" in call.arguments
    return bool(call.cues or ((gist.changed or gist.read) and not is_search))
