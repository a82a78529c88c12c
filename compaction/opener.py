"""The opener: what a new conversation is told of its project. It informs, and never asks to resume anything."""

import re
from collections.abc import Sequence

from msgspec import Struct

from ..storage.records import Thread
from .hint import CHECKPOINT, HintFacts, called_off_section, checkpoint_section, project_notes_section, rules_section
from .ledger.rules import Rule
from .recap.steps import Called, Ended, Said
from .text import age, byte_length, inert, shorten, show_call

OPENER_BYTES = 1500
OPENER_MARK = "[Rethread opener]"

_RULES_SHARE = 0.6  # where there are threads to tell of
_LEDGER_SHARE = 0.3
_CHECKPOINT_SHARE = 0.45
_NOTES_BYTES = 160
_NAME_BYTES = 60
_OTHER_THREAD_SHARE = 0.15
_LEAST_THREAD_BYTES = 150
_SMALL_TALK_BYTES = 20
_QUESTION_BYTES = 120
_LOOKS_BACK = re.compile(
    r"\bwh(?:ere|at) (?:were|was|did|have|had) (?:we|i)\b|\bwhere are we\b|\ble(?:ft|ave) off\b|\bcatch me up\b"
    r"|\brecap\b|到哪|上次",
    re.IGNORECASE,
)


class OpenerFacts(Struct, kw_only=True):
    rules: list[Rule] = []
    note_paths: list[str] = []
    branch: str = ""
    threads: list[HintFacts] = []  # the first is the likeliest to matter, and gets most of the bytes
    follows_clear: bool = False
    cleared: Thread | None = None  # the conversation that was cleared, if the client says


def is_worth_telling(facts: HintFacts) -> bool:
    """Not one that was never answered, nor one that only asked "where were we?", which would hide the real work."""
    steps = [step for step in facts.conversation.steps if not isinstance(step, Ended)]
    if facts.checkpoint or len(steps) < 2:
        return bool(facts.checkpoint)
    worked = any(isinstance(step, Called) and step.call.effect in ("edit", "action") for step in steps)
    if worked or facts.conversation.whole_from or facts.ledger.entries():
        return True
    typed = (step for step in steps if isinstance(step, Said) and step.item.role == "user")
    requests = [" ".join(one.text for one in step.passages) for step in typed]
    others = [text for text in requests if byte_length(text) > _QUESTION_BYTES or not _LOOKS_BACK.search(text)]
    return others == requests or any(byte_length(text) > _SMALL_TALK_BYTES for text in others)


def build_opener(facts: OpenerFacts) -> str:
    """At most `OPENER_BYTES`. Empty if there is nothing to say."""
    opening, closing = f"{OPENER_MARK} About this project. This is background, not a request.\n", _closing(facts)
    notes = "" if facts.follows_clear else project_notes_section(facts.note_paths, _NOTES_BYTES)
    room = OPENER_BYTES - byte_length(opening + notes + closing)
    rules = rules_section(facts.rules, int(room * _RULES_SHARE) if facts.threads else room)
    body = rules + notes + _threads(facts, room - byte_length(rules)) + closing
    return body and opening + body.rstrip("\n")


def _closing(facts: OpenerFacts) -> str:
    if facts.follows_clear:
        name = facts.cleared and facts.cleared.name
        call = show_call("read_history", thread=name) if name else show_call("list_history", scope="project")
        return f"The user cleared the conversation before this one. Only if asked about it, use {call}"
    if not facts.threads:
        return ""
    first = facts.threads[0]
    call = show_call("read_history", thread=first.thread.name)
    if first.thread.mode == "chat" and first.checkpoint:  # it has no turns to read
        path = CHECKPOINT if first.checkpoint.path == CHECKPOINT else None  # another may be too long to fit
        call = show_call("read_note", path=path, thread=first.thread.name)
    return f"If asked about the first of these: {call}"


def _threads(facts: OpenerFacts, room: int) -> str:
    """What a short first thread leaves goes to the others."""
    others = facts.threads[1:]
    reserved = max(int(room * _OTHER_THREAD_SHARE), _LEAST_THREAD_BYTES) * len(others)
    text = _thread(facts.threads[0], facts.branch, max(room - reserved, room // 2)) if facts.threads else ""
    for number, other in enumerate(others):
        share = (room - byte_length(text)) // (len(others) - number)
        text += _thread(other, facts.branch, share) if share >= _LEAST_THREAD_BYTES else ""
    return text


def _thread(facts: HintFacts, branch: str, room: int) -> str:
    heading = _heading(facts, branch)
    room -= byte_length(heading)
    ledger = called_off_section(facts, int(room * _LEDGER_SHARE))
    checkpoint = checkpoint_section(facts, int(room * _CHECKPOINT_SHARE))
    room -= byte_length(ledger + checkpoint)
    recap = facts.conversation.recap(room, with_ends=True, known_branch=facts.thread.branch)
    body = ledger + checkpoint + (f"{recap.text}\n" if recap.lines else "")
    return body and heading + body


def _heading(facts: HintFacts, branch: str) -> str:
    thread = facts.thread
    place = f" on {'this branch, ' * (thread.branch == branch)}{_name(thread.branch)}" if thread.branch else ""
    title = f' "{_name(thread.title)}"' if thread.title and thread.renamed_at else ""
    state = age(thread.updated_at) + ", still being read" * bool(facts.warning)
    state += ", as its model saved it" * (thread.mode != "followed")
    return f"Earlier conversation{title}{place} ({state}):\n"


def _name(text: str) -> str:
    return shorten(inert(text), _NAME_BYTES)


def rules_reminder(mark: str, rules: Sequence[Rule], *, have_changed: bool) -> str:
    """For a conversation that is under way. Empty if it needs to be told nothing."""
    lead = f"{mark} Earlier lists of the project's rules no longer hold. " if have_changed else f"{mark} "
    listed = rules_section(rules, OPENER_BYTES - byte_length(lead)).rstrip("\n")
    return lead + listed if listed else f"{lead}It has none now." * have_changed
