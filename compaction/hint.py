"""The hint: what an agent most needs in a window that starts empty."""

import re
from collections.abc import Sequence
from itertools import product
from typing import Literal

from msgspec import Struct, field

from ..storage.records import Note, Thread, moved_ids_notice
from .ledger.rules import Rule
from .ledger.state import Entry, Ledger, describe, notice_of
from .recap.conversation import Conversation
from .text import age, both_ends, byte_length, inert, shorten, show_call

HINT_BYTES = 4000
HINT_MARK = "[Rethread hint]"
CHECKPOINT = "checkpoint.md"

# The shares of the room that the rules, the ledger and the checkpoint may take before the recap has had its turn.
_MOVED_IDS_SHOWN = 8
_RULES_SHARE = 0.3
_LEDGER_SHARE = 0.35
_CHECKPOINT_SHARE = 0.3
_ENTRY_BYTES = (400, 240, 120, 60)  # tried in turn, until all entries fit
_MOST_ENTRIES = 60
_NOTES_BYTES = 200
_FILE_NAME = re.compile(r"(?=.{,48}\Z)[\w./+-]+(?: [\w./+-]+){,2}")
_LIST_DECISIONS = 'list_history(role="decision")'
_PARENTS = {"subagent": "a subagent of", "fork": "a fork of", "continued": "continuing"}

Beside = Literal["nothing", "summary", "recap"]  # what else the new window opens with


class HintFacts(Struct, kw_only=True):
    thread: Thread
    window: int
    parent: Thread | None = None
    conversation: Conversation = field(default_factory=Conversation)
    checkpoint: Note | None = None
    checkpoint_text: str = ""
    checkpoint_is_rewound: bool = False
    other_notes: list[Note] = []
    rules: list[Rule] = []  # the project's
    began_at: float = 0  # the conversation; a rule that was lifted since may still stand in its summary
    project_notes: list[str] = []  # paths
    given_at: float | None = None  # if not now
    warning: str = ""
    unread: list[tuple[str, str]] = []  # the transcript's last messages, labelled, while capture has yet to reach them

    @property
    def ledger(self) -> Ledger:
        return self.conversation.ledger


def build_hint(facts: HintFacts, limit: int = HINT_BYTES, beside: Beside = "nothing") -> str:
    """At most `limit` bytes, unless the first and last lines alone are longer, as long names can make them."""
    opening = _opening(facts)
    closings = (_closing(facts, has_all, is_shown) for has_all, is_shown in product((False, True), repeat=2))
    room = limit - byte_length(opening) - max(map(byte_length, closings))
    unread = _unread(facts.unread, room // 3)
    notes_room, paths = min(_NOTES_BYTES, room // 10), [note.path for note in facts.other_notes]
    notes = _paths("Other notes: ", paths, len(paths), notes_room, "read_note()")
    notes += project_notes_section(facts.project_notes, notes_room)
    rules = _rules(facts, int(room * _RULES_SHARE))
    room -= byte_length(unread + notes + rules)
    ledger = _ledger(facts, int(room * _LEDGER_SHARE))
    checkpoint = checkpoint_section(facts, int(room * _CHECKPOINT_SHARE))
    recap, is_whole = _recap(facts, room - byte_length(ledger + checkpoint), beside)
    if is_whole:  # so bytes may be left
        room -= byte_length(recap)
        room += byte_length(rules)
        rules = _rules(facts, max(room - byte_length(ledger + checkpoint), byte_length(rules)))
        room -= byte_length(rules)
        ledger = _ledger(facts, max(room - byte_length(checkpoint_section(facts, room // 2)), byte_length(ledger)))
        checkpoint = checkpoint_section(facts, room - byte_length(ledger))
    has_all = is_whole and (beside == "recap" or not facts.conversation.has_output())
    is_shown = has_all and both_ends(facts.checkpoint_text, HINT_BYTES) in checkpoint
    return f"{opening}{rules}{ledger}{checkpoint}{notes}{recap}{unread}{_closing(facts, has_all, is_shown)}"


def _opening(facts: HintFacts) -> str:
    thread, parent = facts.thread, facts.parent
    line = f'{HINT_MARK} Thread "{inert(thread.name)}", window {facts.window}'
    line += " or later" * bool(facts.unread)
    if thread.mode != "followed":
        line += " (pass its name as `thread`)"
    if parent and thread.relation == "cleared":
        older = show_call("list_history", thread=parent.name)
        line += f". The user cleared the conversation before this one; only if asked about it, use {older}"
    elif parent:
        line += f', {_PARENTS[thread.relation or "fork"]} "{inert(parent.name)}"'
    warning = f"{shorten(inert(facts.warning), 240)}\n" if facts.warning else ""
    return f"{line}.\n{warning}"


def _closing(facts: HintFacts, has_all: bool, is_shown: bool) -> str:
    """`has_all` says that a recap would add nothing, and `is_shown` that the checkpoint stands whole above."""
    thread = None if facts.thread.mode == "followed" else facts.thread.name
    if facts.thread.mode == "chat":
        kept = "Of this chat, only what was saved is kept; search_history searches that."
    elif facts.conversation.steps:
        kept = "All turns are kept: search_history finds them, read_history opens a #id."
    else:
        kept = "No turns are stored yet."
    if facts.unread:
        first = show_call("thread_hint", thread=thread)
    elif not has_all:
        first = show_call("read_history", thread=thread)
    elif facts.checkpoint and not (is_shown and facts.thread.mode == "chat"):
        first = show_call("read_note", path=facts.checkpoint.path, thread=thread)
    else:
        save = show_call("write_note", path=CHECKPOINT, text="...", thread=thread)
        return f"{kept} As you work, keep a checkpoint: {save}"
    return f"{kept}\nCall first: {first}"


def _recap(facts: HintFacts, room: int, beside: Beside) -> tuple[str, bool]:
    """And whether all of it fitted."""
    if beside == "recap":
        return "", True
    heading = "Excerpts of what is stored so far:\n" if facts.unread else "Excerpts, oldest first:\n"
    recap = facts.conversation.recap(room - len(heading), beside_summary=beside == "summary")
    return f"{heading}{recap.text}\n" if recap.lines else "", recap.is_whole


def _rules(facts: HintFacts, room: int) -> str:
    lifted = [rule for rule in facts.rules if rule.was_lifted_since(facts.began_at)]
    ended = _quoted_rules("Project rules that the user LIFTED:\n", lifted, room // 3, _LIST_DECISIONS)
    return rules_section(facts.rules, room - byte_length(ended)) + ended


def rules_section(rules: Sequence[Rule], room: int, way_to_rest: str = _LIST_DECISIONS) -> str:
    """Those in force. None is shortened, which could turn its meaning; those that do not fit are counted."""
    binding = [rule for rule in rules if rule.status == "binding"]
    return _quoted_rules("Project rules, from the user:\n", binding, room, way_to_rest)


def _quoted_rules(heading: str, rules: Sequence[Rule], room: int, way_to_rest: str) -> str:
    lines = [f'- "{inert(rule.text)}"\n' for rule in rules[:_MOST_ENTRIES]]
    lines = [line for line in lines if byte_length(heading + line) <= room]  # or it would keep out those after it
    return _counted(heading, lines, len(rules), room, f"{way_to_rest})\n")


def _ledger(facts: HintFacts, room: int) -> str:
    ledger = facts.ledger
    goals = ledger.entries("active")
    in_force = "In force:\n", [*goals[:1], *ledger.entries("binding"), *goals[1:]]
    ended = (
        "Ended (this overrides any summary, note or older message):\n",
        [*ledger.entries("cancelled"), *ledger.entries("deferred"), *ledger.entries("done")],
    )
    first = _entries(facts, *in_force, room - byte_length(_entries(facts, *ended, room // 2)))
    return first + _entries(facts, *ended, room - byte_length(first))


def called_off_section(facts: HintFacts, room: int) -> str:
    return _entries(facts, "Called off:\n", facts.ledger.entries("cancelled", "deferred"), room)


def _entries(facts: HintFacts, heading: str, entries: Sequence[Entry], room: int) -> str:
    """All of them, shortened if need be; else the first, with the rest counted."""
    described = [(entry, *describe(entry)) for entry in entries[:_MOST_ENTRIES]]
    lines: list[str] = []
    for size in _ENTRY_BYTES:
        lines = [
            f'- {label}: "{shorten(inert(text), size)}"{_since(facts, entry)}\n' for entry, label, text in described
        ]
        if byte_length(heading + "".join(lines)) <= room:
            break
    return _counted(heading, lines, len(entries), room, f"{_LIST_DECISIONS})\n")


def _since(facts: HintFacts, entry: Entry) -> str:
    """A goal that stands may hold work that was called off after it."""
    if entry.status != "active":
        return ""
    notice = notice_of([event for event in facts.ledger.called_off_in(entry.name) if event.order > entry.latest.order])
    return f" {notice}" if notice else facts.conversation.elsewhere.mark(entry.name, entry.latest.at)


def project_notes_section(paths: Sequence[str], room: int) -> str:
    """Any thread's agent chose these, so one that is more than a file's name is only counted."""
    names = [path for path in paths if _FILE_NAME.fullmatch(path)]
    return _paths('Project notes (scope="project"): ', names, len(paths), room, 'read_note(scope="project")')


def _paths(heading: str, paths: Sequence[str], total: int, room: int, way_to_rest: str) -> str:
    parts = [f"{inert(path)}, " for path in paths[:_MOST_ENTRIES]]
    listed = _counted(heading, parts, total, room - 1, f"{way_to_rest})")
    return listed and listed.removesuffix(", ") + "\n"


def _counted(heading: str, parts: Sequence[str], total: int, room: int, way_to_rest: str) -> str:
    for shown in range(len(parts), -1, -1) if total else ():
        text = heading + "".join(parts[:shown]) + (f"(+{total - shown} more: {way_to_rest}" if shown < total else "")
        if byte_length(text) <= room:
            return text
    return ""


def checkpoint_section(facts: HintFacts, room: int) -> str:
    if not (note := facts.checkpoint):
        return ""
    text = both_ends(facts.checkpoint_text, HINT_BYTES)
    notice = f" {notice_of(facts.ledger.called_off_in(text, logical_time=note.logical_time))}".rstrip()
    notice += facts.conversation.elsewhere.mark(text, note.at)
    if moved := moved_ids_notice(note, _MOVED_IDS_SHOWN):
        notice += f" [{moved}]"
    notice += " [edited on two machines at once; read_note says more]" * note.was_edited_twice
    written = age(note.at, facts.given_at)
    label = f"Checkpoint {inert(note.path)} ({written}, window {note.window}{_what_followed(facts, note)}"
    if byte_length(f'{label}){notice}: "{text}"\n') > room:
        label += "; read_note has it whole"
    label += f"){notice}: "
    shown = shorten(text, room - byte_length(f'{label}""\n'), tail_share=0.4)
    return f'{label}"{shown}"\n' if byte_length(f'{label}"{shown}"\n') <= room else ""


def _what_followed(facts: HintFacts, note: Note) -> str:
    if facts.checkpoint_is_rewound:
        return ", from a turn that the user REWOUND"
    if later := [one.item for one in facts.conversation.reversals() if one.item.id > note.after_item]:
        return f", older than the likely reversal #{later[-1].id}"
    request = facts.conversation.latest_request()
    return ", before the latest message" if request and request.id > note.after_item else ""


def _unread(messages: Sequence[tuple[str, str]], room: int) -> str:
    heading = "The latest turns, which have no ids yet:\n"
    share = (room - len(heading)) // max(len(messages), 1) - len("assistant: \n")
    lines = [f"{who}: {shorten(both_ends(text, room), share, tail_share=0.3)}\n" for who, text in reversed(messages)]
    return heading + "".join(lines) if lines and share > 0 else ""
