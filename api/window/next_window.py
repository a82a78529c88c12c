"""Planning what a fed thread's next window holds, within its budget."""

from typing import Literal

from msgspec import Struct

from ...clients.messages.reading import Message
from ...clients.messages.writing import text_message, write_messages
from ...compaction.budget import MESSAGE_OVERHEAD, Budget
from ...compaction.hint import HINT_BYTES, Beside, HintFacts, build_hint
from ...compaction.ledger.state import flag_summary
from ...compaction.recap.conversation import RECAP_MARK
from ...compaction.retention import Kept, current_instructions, keep_tail, keep_user_messages
from ...compaction.text import byte_length
from ...compaction.truncation import Count
from ...storage.errors import RethreadError
from ...storage.items import Selection
from ...storage.records import Dialect, Item
from ...storage.threads import inherited
from ..calls.call import Call
from ..capture.own_text import SUMMARY_MARK
from .conversations import user_messages

_UNKNOWN_ROOM = 100_000  # tokens, where nobody has said how large the window is
_SHORTEST_HINT_BYTES = 400
_INSTRUCTIONS_READ = 50
_ORIGINALS_READ = 1000


class NextWindow(Struct, kw_only=True):
    number: int
    strategy: Literal["reset", "summary"]
    instructions: list[Kept]
    hint: str
    summary: str = ""
    originals: list[Kept] = []
    originals_first: bool = True
    dialect: Dialect | None = None
    tokens: int = 0
    remark: str = ""  # such as why the summary is a recap
    redactions: int = 0  # in the caller's note and summary

    @property
    def messages(self) -> list[Message]:
        hint = text_message("user", self.hint, self.dialect)
        summary = [text_message("user", self.summary, self.dialect)] if self.summary else []
        originals = write_messages(self.originals, self.dialect)
        # Some APIs refuse a request that ends on the assistant's words.
        ends_on_assistant = bool(originals) and originals[-1].get("role") in ("assistant", "model")
        rest = [*originals, *summary] if self.originals_first or ends_on_assistant else [*summary, *originals]
        return [*write_messages(self.instructions, None), hint, *rest]


class Room(Struct, frozen=True):
    """The tokens that a new window may start with, beside its instructions."""

    instructions: list[Kept]
    tokens: int
    context_window: int | None


async def room_for(call: Call, budget: Budget, count: Count) -> Room:
    past, found = inherited(call.lineage), {}
    for role in ("system", "developer"):
        selection = Selection(role=role, kinds=("message",))
        latest = await call.store.items.select(past, selection, limit=_INSTRUCTIONS_READ, newest_first=True)
        first = await call.store.items.select(past, selection, limit=1) if len(latest) == _INSTRUCTIONS_READ else []
        found |= {item.id: item for item in [*first, *latest]}
    instructions = current_instructions([found[item_id] for item_id in sorted(found)], count)
    taken = sum(entry.tokens for entry in instructions)
    if budget.reminder_at is None:
        return Room(instructions, _UNKNOWN_ROOM, None)
    return Room(instructions, budget.reminder_at - taken, budget.context_window)


async def plan_window(call: Call, facts: HintFacts, room: Room, summary: str | None, count: Count) -> NextWindow:
    """A reset if there is no summary."""
    beside = "nothing" if summary is None else "recap" if summary.startswith(RECAP_MARK) else "summary"
    window = NextWindow(
        number=facts.window,
        strategy="reset" if summary is None else "summary",
        instructions=room.instructions,
        hint=_fitting_hint(facts, room, beside, count),
        dialect=next(filter(None, (span.thread.dialect for span in call.lineage)), None),
    )
    left = room.tokens - count(window.hint) - MESSAGE_OVERHEAD
    if summary is not None:
        flagged = summary if beside == "recap" else flag_summary(summary, facts.ledger)
        window.summary = f"{SUMMARY_MARK} A record of earlier windows, not a request.\n{flagged}"
        size = count(window.summary) + MESSAGE_OVERHEAD
        if size > left:
            raise RethreadError(
                f"The summary takes {size:,} tokens, and the new window has room for {left:,}. Shorten it, or "
                "leave it out. Nothing was changed."
            )
        left -= size
        await _keep_originals(call, window, facts, room, left // 2, count)  # the other half is for new work
        left -= sum(entry.tokens for entry in window.originals)
    window.tokens = room.tokens - left + sum(entry.tokens for entry in room.instructions)
    return window


def _fitting_hint(facts: HintFacts, room: Room, beside: Beside, count: Count) -> str:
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
    is_tail = settings.keep == "tail"
    selection = Selection(kinds=("message", "call", "result"), rewound=False) if is_tail else user_messages()
    latest: list[Item] = await items.select(past, selection, limit=_ORIGINALS_READ, newest_first=True)
    if is_tail:
        budget = min(budget, (room.context_window or _UNKNOWN_ROOM) // 4)
        window.originals = keep_tail(latest[::-1], budget, settings.tool_output_tokens, facts.ledger, count)
    else:
        window.originals = keep_user_messages(latest, budget, facts.ledger, count)
    window.originals_first = not is_tail
