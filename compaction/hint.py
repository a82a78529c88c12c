"""The hint: what an agent most needs in a window that starts empty."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, field

from ..storage.records import Cue, Item, Note, Thread
from .layout import Line, Section, lay_out
from .ledger import Entry, Ledger, describe, reference
from .pins import Pin
from .text import age, byte_length, inert, shorten, show_call
from .working_state import WorkingState, base_name

HINT_BYTES = 4000
HINT_MARK = "[Rethread hint]"

_MOST_LINES = 60
_PARENTS = {"subagent": "a subagent of", "fork": "a fork of", "continued": "continuing"}


class Request(Struct, frozen=True):
    item: Item
    place: Literal["latest", "earlier", "opening"]
    answered: bool
    reversed_by: int | None = None


class HintFacts(Struct, kw_only=True):
    thread: Thread
    window: int
    parent: Thread | None = None
    ledger: Ledger = field(default_factory=Ledger)
    task: Item | None = None  # what a subagent was told to do
    requests: list[Request] = []
    pins: list[Pin] = []
    checkpoint: Note | None = None
    checkpoint_text: str = ""
    other_notes: list[Note] = []
    last_words: Item | None = None
    last_item: int | None = None
    state: WorkingState = field(default_factory=WorkingState)
    warning: str = ""


def build_hint(facts: HintFacts, limit: int = HINT_BYTES) -> str:
    """At most `limit` bytes, unless the first and last lines alone are longer: about 1,500 at worst."""
    opening, closing = _opening(facts), _closing(facts)
    sections = [
        *_ledger_sections(facts.ledger),
        *_user_sections(facts),
        _checkpoint_section(facts),
        *_state_sections(facts),
        _other_notes(facts.other_notes),
    ]
    return opening + lay_out(sections, limit - byte_length(opening + closing)) + closing


def _opening(facts: HintFacts) -> str:
    thread, parent = facts.thread, facts.parent
    line = f'{HINT_MARK} Thread "{inert(thread.name)}", window {facts.window}'
    if thread.mode != "followed":
        line += " (pass its name as `thread`)"
    if parent and thread.relation == "cleared":
        older = show_call("list_history", thread=parent.name)
        line += f". The user cleared the conversation before this one; only if asked about it, use {older}"
    elif parent:
        line += f', {_PARENTS[thread.relation or "fork"]} "{inert(parent.name)}"'
    warning = f"{shorten(inert(facts.warning), 240)}\n" if facts.warning else ""
    return f"{line}.\n{warning}"


def _closing(facts: HintFacts) -> str:
    thread = None if facts.thread.mode == "followed" else facts.thread.name
    if facts.checkpoint:
        first = show_call("read_note", path=facts.checkpoint.path, thread=thread)
    elif facts.last_item:
        first = show_call("read_history", id=facts.last_item, around=5, thread=thread)
    else:
        save = show_call("write_note", path="checkpoint.md", text="...", thread=thread)
        return f"Nothing is stored yet. As you work, keep a checkpoint: {save}"
    return f"Earlier turns are kept verbatim: search_history finds them, read_history opens a #id.\nCall first: {first}"


def _excerpt(text: str) -> str:
    """Enough of both ends to fill a hint, made safe to quote."""
    return inert(text if len(text) <= 2 * HINT_BYTES else text[:HINT_BYTES] + text[-HINT_BYTES:])


def _flag(ledger: Ledger, text: str, item: Item | None = None) -> str:
    cancelled = ledger.cancelled_in(text, item)
    return f", holds work CANCELLED by {reference(cancelled[0].latest)}" if cancelled else ""


def _ledger_sections(ledger: Ledger) -> list[Section]:
    def section(heading: str, entries: list[Entry], share: int) -> Section:
        described = map(describe, entries[:_MOST_LINES])
        lines = [Line(f"- {label}: ", inert(text), least=60, usual=240) for label, text in described]
        rest = show_call("list_history", role="decision")
        return Section(heading, lines, share, rest, unlisted=len(entries) - len(lines))

    ended = [*ledger.entries("cancelled"), *ledger.entries("deferred"), *ledger.entries("done")]
    return [
        section("In force:\n", [*ledger.entries("binding"), *ledger.entries("active")], 450),
        section("Ended (this overrides any summary, note or older message):\n", ended, 400),
    ]


def _user_sections(facts: HintFacts) -> list[Section]:
    def request_line(request: Request) -> Line:
        item, text = request.item, _excerpt(request.item.text)
        status = _flag(facts.ledger, text, item)
        if request.reversed_by and not status:
            status = f", maybe reversed by #{request.reversed_by}"
        label = f"- #{item.id} {request.place}, {'answered' if request.answered else 'open'}{status}: "
        return Line(label, text, least=120, usual=240 if request.answered else 600, tail_share=0.3)

    def pin_line(pin: Pin) -> Line:
        kind = "reversal?" if pin.item.cues & Cue.REVERSAL else "instruction?"
        return Line(f"- #{pin.item.id} {kind} ", inert(pin.excerpt), least=120, usual=200 if pin.is_clear else 120)

    # A short request already stands in full.
    whole = {request.item.id for request in facts.requests if request.item.size <= 120}
    pins = [pin_line(pin) for pin in facts.pins if pin.item.id not in whole]
    task = facts.task
    given = [Line(f"- #{task.id}: ", _excerpt(task.text), 200, 900, tail_share=0.3)] if task else []
    rest = show_call("list_history", role="user")
    return [
        Section("Your task, from the agent that started you (not the user's words):\n", given, 500),
        Section("The user's words:\n", list(map(request_line, facts.requests)), 750, rest),
        Section("Also from the user, and may still hold:\n", pins, 650, rest),
    ]


def _checkpoint_section(facts: HintFacts) -> Section:
    lines = []
    if note := facts.checkpoint:
        text = _excerpt(facts.checkpoint_text)
        newer = any(request.item.at > note.at for request in facts.requests if request.place == "latest")
        details = f"{age(note.at)}, window {note.window}{', before the latest message' if newer else ''}"
        label = f"{inert(note.path)} ({details}{_flag(facts.ledger, text)}): "
        lines.append(Line(label, text, least=150, usual=1600, tail_share=0.4))
    return Section("Checkpoint ", lines, 800, "read_note()")


def _state_sections(facts: HintFacts) -> list[Section]:
    state, ledger = facts.state, facts.ledger
    lines = []
    if said := facts.last_words:
        text = _excerpt(said.text)
        lines.append(Line(f"- you last said (#{said.id}{_flag(ledger, text)}): ", text, 100, 300, tail_share=0.4))
    if state.to_dos and state.to_dos.open:
        entries = state.to_dos.open[:_MOST_LINES]
        text = "; ".join(f"(CANCELLED) {entry}" if ledger.cancelled_in(entry) else entry for entry in entries)
        lines.append(Line(f"- open to-dos (#{state.to_dos.item_id}): ", _excerpt(text), 100, 350))
    if failure := state.failure:
        lines.append(Line(f"- last failing command (#{failure.result_id}): ", inert(failure.command), 60, 140))
    listed = {base_name(path) for path in (*state.changed, *state.read)}
    names = _names(name for name in state.seen if name not in listed)
    return [
        Section("Working state:\n", lines, 400),
        _files("Changed: ", state.changed, facts.thread.project, 220),
        _files("Read: ", state.read, facts.thread.project, 130),
        Section("Other files seen: ", names, separator=" ", filler=True),
    ]


def _files(heading: str, files: dict[str, int], project: str, share: int) -> Section:
    def short(path: str) -> str:
        inside = project and path.startswith(project) and path[len(project) : len(project) + 1] in "/\\"
        return path[len(project) + 1 :] if inside else path

    lines = [Line("", inert(short(path)), 100, 100, quoted=False, tail_share=1) for path in files]
    return Section(heading, lines[:_MOST_LINES], share, separator=", ", unlisted=len(lines[_MOST_LINES:]))


def _names(names: Iterable[str]) -> list[Line]:
    return [Line(name) for name, _ in zip(names, range(HINT_BYTES // 10), strict=False)]


def _other_notes(notes: list[Note]) -> Section:
    lines = [Line(inert(note.path)) for note in notes[:20]]
    return Section("Other notes: ", lines, 100, "read_note()", ", ", unlisted=len(notes) - len(lines))
