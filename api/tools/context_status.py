"""`context_status`."""

from ..calls.call import Call
from ..window.budget import advice_for, budget_of
from .reply import Reply


async def context_status(call: Call, reply: Reply) -> str:
    if not (thread := call.thread):
        return await reply.without_thread()
    if not thread.last_item and thread.reported_tokens is None:
        return (
            "Rethread has not seen this conversation, so it cannot tell how full the window is. Keep "
            "checkpoint.md up to date with write_note as you go."
        )
    budget = await budget_of(call, thread)
    counted = budget.used - (thread.reported_tokens or 0)
    method = call.access.tokens.method
    if thread.reported_tokens is None:
        basis = f"No total was reported in this window; stored items were counted by {method}."
    else:
        since = f", and {counted:,} since were counted by {method}" if counted else ""
        basis = f"The client reported {thread.reported_tokens:,}{since}."
    if thread.mode == "chat":
        basis += " Only what was saved is counted; the rest of the chat is unseen."
    if budget.context_window is None:
        how = "Pass context_window to append_history, or set" if thread.mode != "followed" else "Set"
        return (
            f"Window {thread.window}: {budget.used:,} tokens used, of a size that is unknown. {basis}\n"
            f"{how} budget.context_window in the settings. Meanwhile keep checkpoint.md up to date."
        )
    return (
        f"Window {thread.window}: {budget.used:,} of {budget.context_window:,} tokens used; "
        f"{budget.remaining:,} left before compaction at {budget.limit:,}. {basis}\n{advice_for(thread, budget)}"
    )
