"""The short texts that hooks add: to save a checkpoint, to record a reversal, and to keep cancelled work so."""

from msgspec.structs import replace

from ...compaction.hint import HintFacts
from ...compaction.ledger.state import describe
from ...compaction.recap.steps import rulings_typed
from ...compaction.text import inert, shorten
from ...compaction.tokens import estimate_tokens
from ...storage.errors import RethreadError
from ..calls.call import Call
from ..capture.own_text import REMINDER_MARK
from ..window.budget import budget_of, take_reminder

RECORD_REVERSAL = f"{REMINDER_MARK} If this message cancels or changes earlier work, call record_decision first."

_MOST_CANCELLED = 20
_WORTH_A_REMINDER = 0.3


def may_reverse(prompt: str) -> bool:
    return any(ruling.is_reversal and ruling.chance >= _WORTH_A_REMINDER for ruling in rulings_typed(prompt))


async def budget_reminder(call: Call) -> str:
    thread = call.lineage[0].thread
    is_sized = thread.context_window or call.access.settings.budget.context_window
    if not is_sized or thread.warnings_given or call.warning:
        return ""
    budget = await budget_of(call, thread, estimate_tokens)
    # A client compacts with no last call, so the reminder comes early enough for one long result not to overtake it.
    # Past the limit it is too late: the client compacts first, and the new window would be told that it is full.
    is_near = budget.stage == "reminder" or (budget.limit and 10 * budget.used >= 9 * budget.limit)
    if budget.should_compact or not is_near:
        return ""
    try:
        async with call.writing() as thread:
            reminder = take_reminder(thread, replace(budget, stage="reminder"))
            await call.store.threads.save(thread)
    except RethreadError:  # it stays due
        return ""
    return reminder or ""


def for_summariser(facts: HintFacts) -> str:
    cancelled = map(describe, facts.ledger.entries("cancelled")[:_MOST_CANCELLED])
    lines = [f"- {label}: {shorten(inert(text), 240)}" for label, text in cancelled]
    reversals = facts.conversation.reversals()[-_MOST_CANCELLED:]
    lines += [f'- the user said: "{reversal.text}"' for reversal in reversals]
    opening = f"{REMINDER_MARK} In the summary, list work that the user called off as cancelled, never as pending:"
    return "\n".join([opening, *lines]) if lines else ""
