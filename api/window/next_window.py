"""Planning what a fed thread's next window holds, within its budget."""

from typing import Literal

from msgspec import Struct

from ...clients.messages.provider import Compacted
from ...clients.messages.reading import Message, read_message
from ...clients.messages.steps import conversation_in, steps_of
from ...clients.messages.tool_outputs import Cuts
from ...clients.messages.writing import Writer, text_message
from ...compaction.budget import MESSAGE_OVERHEAD, Budget
from ...compaction.hint import HINT_BYTES, Beside, HintFacts, build_hint
from ...compaction.ledger.state import flag_summary
from ...compaction.recap.conversation import RECAP_MARK
from ...compaction.retention import Cut, Kept, current_instructions, keep_tail, keep_user_messages
from ...compaction.text import byte_length
from ...compaction.truncation import Count
from ...storage.errors import RethreadError
from ...storage.items import Selection
from ...storage.records import LARGEST_ID, Item
from ...storage.threads import inherited
from ..calls.call import Call
from ..capture.own_text import REMINDER_MARK, SUMMARY_MARK
from .conversations import user_messages

Keep = Literal["user", "tail"]

OUR_STRATEGIES = ("reset", "summary", "remote")

_AFTER_RECORDS = f"{REMINDER_MARK} Those records are of calls that you already made. Carry on."
_UNKNOWN_ROOM = 100_000  # tokens, where nobody has said how large the window is
_SHORTEST_HINT_BYTES = 400
_INSTRUCTIONS_READ = 50
_ORIGINALS_READ = 1000


class NextWindow(Struct, kw_only=True):
    number: int
    strategy: Literal["reset", "summary", "remote"]
    instructions: list[Kept]
    hint: str
    summary: str = ""
    originals: list[Kept] = []
    originals_first: bool = True
    compacted: Compacted | None = None  # for its own model, in place of the summary and the originals
    tokens: int = 0
    remark: str = ""  # such as why the summary is a recap
    redactions: int = 0  # in the caller's note and summary

    @property
    def cuts(self) -> dict[int, Cut]:
        return {kept.item.id: kept.cut for kept in self.originals if kept.cut}

    def messages(self, call: Call) -> list[Message]:
        writer = writer_for(call, self.cuts)
        hint = [text_message("user", self.hint, writer.dialect)] if self.hint else []
        summary = [text_message("user", self.summary, writer.dialect)] if self.summary else []
        instructions = writer.kept([kept.item for kept in self.instructions])
        if self.compacted and self.compacted.made_by == call.provider_name:
            return [*instructions, *self.compacted.messages, *hint]
        originals = writer.kept([kept.item for kept in self.originals])
        # Some APIs refuse a request that ends on the assistant's words.
        ends_on_assistant = bool(originals) and (
            originals[-1].get("role") in ("assistant", "model") or self.originals[-1].item.kind == "call"
        )
        rest = [*originals, *summary] if self.originals_first or ends_on_assistant else [*summary, *originals]
        return [*instructions, *hint, *rest]


class Room(Struct, frozen=True):
    """The tokens that a new window may start with, beside its instructions."""

    instructions: list[Kept]
    tokens: int
    context_window: int | None


def cuts_for(call: Call, planned: dict[int, Cut] | None = None) -> Cuts:
    limit, clean = call.access.settings.compaction.tool_output_tokens, call.store.packer.clean
    return Cuts(limit, call.access.tokens.count, lambda text: clean(text)[0], planned or {})


def writer_for(call: Call, planned: dict[int, Cut] | None = None) -> Writer:
    originals = call.originals
    return Writer(
        dialect=next(filter(None, (span.thread.dialect for span in call.lineage)), None),
        cuts=cuts_for(call, planned),
        shows_signatures=originals is not None,
        original=originals.get if originals else lambda _: None,
        after_records=_AFTER_RECORDS,
    )


def summary_message(summary: str) -> str:
    return f"{SUMMARY_MARK} A record of earlier windows, not a request.\n{summary}"


def compacted_tokens(compacted: Compacted, count: Count) -> int:
    items = (item for message in compacted.messages for item in read_message(message))
    return compacted.hidden_tokens + sum(count(item.text or str(item.arguments)) + MESSAGE_OVERHEAD for item in items)


async def current_instructions_of(call: Call, count: Count, before: int = LARGEST_ID) -> list[Kept]:
    past, found = inherited(call.lineage), {}
    for role in ("system", "developer"):
        selection = Selection(role=role, kinds=("message",), rewound=False, before=before)
        latest = await call.store.items.select(past, selection, limit=_INSTRUCTIONS_READ, newest_first=True)
        first = await call.store.items.select(past, selection, limit=1) if len(latest) == _INSTRUCTIONS_READ else []
        found |= {item.id: item for item in [*first, *latest]}
    return current_instructions([found[item_id] for item_id in sorted(found)], count)


async def room_for(call: Call, budget: Budget, count: Count, *, reserved: int = 0, before: int = LARGEST_ID) -> Room:
    """`reserved` is what each request holds beside the window's messages."""
    instructions = await current_instructions_of(call, count, before)
    taken = reserved + sum(entry.tokens for entry in instructions)
    if budget.reminder_at is None:
        return Room(instructions, _UNKNOWN_ROOM, None)
    return Room(instructions, budget.reminder_at - taken, budget.context_window)


async def plan_window(
    call: Call,
    facts: HintFacts,
    room: Room,
    summary: str | None,
    count: Count,
    keep: Keep | None = None,
    compacted: Compacted | None = None,
) -> NextWindow:
    """A reset if there is no summary."""
    beside = "nothing" if summary is None else "recap" if summary.startswith(RECAP_MARK) else "summary"
    window = NextWindow(
        number=facts.window,
        strategy="remote" if compacted else "reset" if summary is None else "summary",
        instructions=room.instructions,
        hint=fitting_hint(facts, room, "summary" if compacted else beside, count),
        compacted=compacted,
    )
    left = beside_hint = room.tokens - count(window.hint) - MESSAGE_OVERHEAD
    if summary is not None:
        flagged = summary if beside == "recap" else flag_summary(summary, facts.ledger)
        window.summary = summary_message(flagged)
        size = count(window.summary) + MESSAGE_OVERHEAD
        if size > left:
            raise RethreadError(
                f"The summary takes {size:,} tokens, and the new window has room for {left:,}. Shorten it, or "
                "leave it out. Nothing was changed."
            )
        left -= size
        window.originals_first = (keep or call.access.settings.compaction.keep) != "tail"
        await _keep_originals(call, window, facts, room, left // 2, count)  # the other half is for new work
        left -= sum(entry.tokens for entry in window.originals)
    if compacted:  # which of the two is sent depends on the model
        left = min(left, beside_hint - compacted_tokens(compacted, count))
    window.tokens = room.tokens - left + sum(entry.tokens for entry in room.instructions)
    return window


def fitting_hint(facts: HintFacts, room: Room, beside: Beside, count: Count) -> str:
    """In a tiny window the hint shrinks to half the room."""
    hint = build_hint(facts, limit := HINT_BYTES, beside)
    while count(hint) > room.tokens // 2 and limit > _SHORTEST_HINT_BYTES:
        hint = build_hint(facts, limit := min(limit, byte_length(hint)) * 3 // 4, beside)
    if count(hint) + MESSAGE_OVERHEAD > room.tokens:
        raise RethreadError(
            f"The system and developer messages leave no room in a window of {room.context_window:,} tokens. "
            "Shorten them, or give a larger context_window. Nothing was changed."
        )
    return hint


async def _keep_originals(
    call: Call, window: NextWindow, facts: HintFacts, room: Room, most: int, count: Count
) -> None:
    settings, past, items = call.access.settings.compaction, inherited(call.lineage), call.store.items
    budget = min(most, settings.keep_tokens)
    is_tail = not window.originals_first
    selection = Selection(rewound=False) if is_tail else user_messages()
    latest: list[Item] = await items.select(past, selection, limit=_ORIGINALS_READ, newest_first=True)
    if is_tail:
        budget = min(budget, (room.context_window or _UNKNOWN_ROOM) // 4)
        steps = [step.items for step in steps_of(conversation_in(latest[::-1]))]
        window.originals = keep_tail(steps, budget, settings.tool_output_tokens, facts.ledger, count)
    else:
        window.originals = keep_user_messages(latest, budget, facts.ledger, count)
