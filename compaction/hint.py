"""The hint: what an agent most needs in a window that starts empty."""

import math
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, field

from ..storage.records import Decision, Item, Note, Thread
from .layout import Filler, Line, Paths, Section, Turn, lay_out
from .ledger import Entry, Ledger, describe, reference
from .pins import Pin, stretches
from .text import ELLIPSIS, age, both_ends, byte_length, inert, shorten, show_call
from .words import stems
from .working_state import ToDos, WorkingState

HINT_BYTES = 4000
HINT_MARK = "[Rethread hint]"

_MOST_LINES = 60
_BARE_WORDS = 4
_GUESS = ", maybe reversed by"
_FLAGS = {
    "cancel_goal": "holds work CANCELLED",
    "defer_goal": "holds work deferred",
    "replace_solution": "approach replaced",
}
_PARENTS = {"subagent": "a subagent of", "fork": "a fork of", "continued": "continuing"}


class Request(Struct, frozen=True):
    item: Item
    place: Literal["latest", "earlier", "opening"]
    answered: bool


class HintFacts(Struct, kw_only=True):
    thread: Thread
    window: int
    parent: Thread | None = None
    ledger: Ledger = field(default_factory=Ledger)
    task: Item | None = None  # what a subagent was told to do
    requests: list[Request] = []
    pins: list[Pin] = []
    older_pins: int = 0  # how many more there are, too far back to have been read
    reversals: dict[int, Pin] = {}  # by the id of the request that each likely takes back
    checkpoint: Note | None = None
    checkpoint_text: str = ""
    checkpoint_is_rewound: bool = False
    other_notes: list[Note] = []
    last_words: Item | None = None
    last_item: int | None = None
    state: WorkingState = field(default_factory=WorkingState)
    failing_command: str = ""
    to_dos: ToDos | None = None
    warning: str = ""
    unread: list[tuple[str, str]] = []  # the transcript's last messages, labelled, while capture has yet to reach them

    def flag(self, text: str, item: Item | None = None, *, at: float = math.inf) -> str:
        """What a label must add if the user has since called off what a message, or a plan made `at`, speaks of."""
        if events := self.ledger.called_off_in(text, item, at=at):
            return _flag_of(events[0])
        pin = self.reversals.get(item.id) if item else None
        return f"{_GUESS} #{pin.item.id}" if pin else ""

    def reversed_since(self, item_id: int = 0, at: float = 0) -> str:
        """What a label must add to a plan that is older than a reversal which nobody recorded."""
        later = (pin.item for pin in self.pins if pin.is_clear and pin.is_reversal)
        reversal = next((item for item in later if item.id > item_id and item.at >= at), None)
        return f", older than the likely reversal #{reversal.id}" if reversal else ""


def _flag_of(event: Decision) -> str:
    return f", {_FLAGS[event.kind]} by {reference(event)}"


def build_hint(facts: HintFacts, limit: int = HINT_BYTES) -> str:
    """At most `limit` bytes, unless the first and last lines alone are longer, as long names can make them."""
    opening, closing = _opening(facts), _closing(facts)
    sections = [
        *_ledger_sections(facts.ledger),
        _unread_section(facts),
        *_user_sections(facts),
        _checkpoint_section(facts),
        *_state_sections(facts),
        _other_notes(facts.other_notes),
    ]
    names = Filler("Other files seen: ", facts.state.seen)
    return opening + lay_out(sections, limit - byte_length(opening + closing), names) + closing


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


def _closing(facts: HintFacts) -> str:
    thread = None if facts.thread.mode == "followed" else facts.thread.name
    if facts.checkpoint:
        first = show_call("read_note", path=facts.checkpoint.path, thread=thread)
    elif facts.unread:
        first = show_call("thread_hint", thread=thread)
    elif facts.last_item:
        first = show_call("read_history", id=facts.last_item, around=5, thread=thread)
    else:
        save = show_call("write_note", path="checkpoint.md", text="...", thread=thread)
        return f"Nothing is stored yet. As you work, keep a checkpoint: {save}"
    return f"Earlier turns are kept verbatim: search_history finds them, read_history opens a #id.\nCall first: {first}"


def _ledger_sections(ledger: Ledger) -> list[Section]:
    def line(entry: Entry) -> Line:
        label, text = describe(entry)
        if entry.status == "active":
            since = (event for event in ledger.called_off_in(entry.name) if event.id > entry.latest.id)
            label += next(map(_flag_of, since), "")
        # Of what has ended, the name is enough, and more of them fit.
        least = 60 if entry.status in ("active", "binding") else min(60, byte_length(entry.name + ELLIPSIS))
        return Line(f"- {label}: ", inert(text), least, usual=240)

    def section(heading: str, entries: list[Entry], share: int) -> Section:
        lines = list(map(line, entries[:_MOST_LINES]))
        return Section(
            heading, lines, share, show_call("list_history", role="decision"), unlisted=len(entries) - len(lines)
        )

    goals = ledger.entries("active")
    ended = [*ledger.entries("cancelled"), *ledger.entries("deferred"), *ledger.entries("done")]
    return [
        section("In force:\n", [*goals[:1], *ledger.entries("binding"), *goals[1:]], 400),
        section("Ended (this overrides any summary, note or older message):\n", ended, 350),
    ]


def user_line(facts: HintFacts, item: Item, details: str, least: int, usual: int) -> Line:
    """A message of the user's. However it is shortened, it keeps the words that got it pinned."""
    pin = next((pin for pin in facts.pins if pin.item.id == item.id), None)
    kept = stretches(pin.excerpt if pin.is_clear else pin.core) if pin else []
    text = both_ends(item.text, HINT_BYTES if pin else HINT_BYTES // 2)
    least += byte_length("".join(kept))
    return Line(f"- #{item.id}{details}{facts.flag(text, item)}: ", text, least, usual, 0.3, kept)


def _user_sections(facts: HintFacts) -> list[Section]:
    def request_line(request: Request) -> Line:
        details = f" {request.place}, {'answered' if request.answered else 'open'}"
        return user_line(facts, request.item, details, 100, 240 if request.answered else 800)

    def pin_line(pin: Pin) -> Line:
        item, text = pin.item, inert(pin.excerpt if pin.is_clear else pin.core)
        # "Scrap that" says nothing by itself.
        is_bare = pin.is_clear and pin.is_reversal and len(stems(pin.core)) <= _BARE_WORDS
        about = (f" (about #{request}?)" for request, by in facts.reversals.items() if by is pin and is_bare)
        flag = facts.flag(text, item)
        # A guess must not weaken a plain rule, and the reversal stands right above it.
        label = f"- #{item.id}{next(about, '')}{'' if pin.is_clear and flag.startswith(_GUESS) else flag} "
        return Line(label, text, byte_length(inert(pin.core)), 200, kept=stretches(pin.core))

    def pin_section(heading: str, share: int, *, is_clear: bool) -> Section:
        pins = [pin for pin in facts.pins if pin.is_clear == is_clear and pin.item.id not in requested]
        lines = list(map(pin_line, pins[:_MOST_LINES]))
        turn = Turn.FIRST if is_clear else Turn.BEFORE_FILLER
        return Section(heading, lines, share, rest, unlisted=len(pins) - len(lines), turn=turn)

    rest = show_call("list_history", role="user")
    requested = {request.item.id for request in facts.requests}
    clear = pin_section("Reversals and rules from the user, newest first:\n", 1300, is_clear=True)
    doubtful = pin_section(
        "Less clearly so:\n" if clear.lines else "Possibly reversals or rules:\n", 100, is_clear=False
    )
    (doubtful if doubtful.lines else clear).unlisted += facts.older_pins
    task = facts.task
    given = [Line(f"- #{task.id}: ", both_ends(task.text, HINT_BYTES // 2), 200, 900, 0.3)] if task else []
    requests = list(map(request_line, facts.requests))
    return [
        Section("Your task, from the agent that started you (not the user's words):\n", given, 500),
        Section("The user's words:\n", requests, 750, rest),
        clear,
        doubtful,
    ]


def _unread_section(facts: HintFacts) -> Section:
    lines = [Line(f"- {who}: ", both_ends(text, HINT_BYTES // 2), 120, 600, 0.3) for who, text in facts.unread]
    return Section("The latest turns, newest first (they have no ids yet):\n", lines, 1500, None)


def _checkpoint_section(facts: HintFacts) -> Section:
    lines = []
    if note := facts.checkpoint:
        text = both_ends(facts.checkpoint_text, HINT_BYTES)
        newer = any(request.item.at > note.at for request in facts.requests if request.place == "latest")
        since = facts.reversed_since(at=note.at) or (", before the latest message" if newer else "")
        if facts.checkpoint_is_rewound:
            since = ", from a turn that the user REWOUND"
        label = f"{inert(note.path)} ({age(note.at)}, window {note.window}{since}{facts.flag(text, at=note.at)}): "
        lines.append(Line(label, text, least=150, usual=1600, tail_share=0.4))
    return Section("Checkpoint ", lines, 600, "read_note()")


def _state_sections(facts: HintFacts) -> list[Section]:
    state, lines = facts.state, []
    if said := facts.last_words:
        text = both_ends(said.text, HINT_BYTES // 2)
        since = facts.flag(text, said) or facts.reversed_since(said.id)
        lines.append(Line(f"- you last said (#{said.id}{since}): ", text, 80, 300, tail_share=0.4))
    if facts.to_dos and facts.to_dos.open:
        lines.append(_to_do_line(facts, facts.to_dos))
    if state.failure and facts.failing_command:
        command = inert(facts.failing_command[:1000])
        lines.append(Line(f"- last failing command (#{state.failure.result_id}): ", command, 50, 140, tail_share=0.5))
    return [
        Section("Working state:\n", lines, 320),
        file_section("Changed: ", state.changed, 12, 280),
        file_section("Read: ", state.read, 8, 160),
    ]


def _to_do_line(facts: HintFacts, to_dos: ToDos) -> Line:
    flags = {entry[:300]: facts.flag(entry[:300], at=to_dos.at) for entry in to_dos.open[:_MOST_LINES]}
    # A flag comes first, so that shortening cannot leave its entry without it.
    entries = [entry for entry, flag in flags.items() if not flag]
    entries += [f"({flag.removeprefix(', ')}) {entry}" for entry, flag in flags.items() if flag]
    count = f"{len(to_dos.open)} open to-dos" if to_dos.open[1:] else "open to-do"
    return Line(
        f"- {count} (#{to_dos.item_id}{facts.reversed_since(to_dos.item_id)}): ", inert("; ".join(entries)), 80, 350
    )


def file_section(heading: str, paths: Sequence[str], most: int, share: int) -> Section:
    """The latest few in full. A bare name is the cheaper way to recall the others."""
    lines = [Line(shorten(inert(path), 160, tail_share=1)) for path in paths[:most]]
    return Paths(heading, lines, share, separator=", ", unlisted=len(paths) - len(lines), turn=Turn.AFTER_FILLER)


def _other_notes(notes: list[Note]) -> Section:
    lines = [Line(inert(note.path)) for note in notes[:20]]
    return Section("Other notes: ", lines, 60, "read_note()", ", ", unlisted=len(notes) - len(lines))
