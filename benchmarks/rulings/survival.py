"""Whether reversals and rules that nobody recorded are still in the hint, many messages later.

Three are said early in a thread. Three windows and 90 other messages follow, each with an answer of its own.
One is kept if the hint holds at least three quarters of it, word for word.
"""

import random
from collections.abc import Sequence

from rethread.api import Rethread, Thread
from rethread.compaction.recap.passages import passages_in

from ..replay import scratch_service
from ..revival_threads import tool_use

LATER_MESSAGES = 90

_RULINGS_A_THREAD = 3
_WINDOWS = 3


async def survivors(rulings: Sequence[str], others: Sequence[str], *, crowded: bool, seed: int = 0) -> set[str]:
    chance, kept = random.Random(seed), set()
    rulings = chance.sample(rulings, len(rulings))
    async with scratch_service() as service:
        for start in range(0, len(rulings), _RULINGS_A_THREAD):
            said, later = rulings[start : start + _RULINGS_A_THREAD], chance.sample(others, LATER_MESSAGES)
            hint = await _hint_after(Rethread(service).thread(f"t{start}"), said, later, crowded=crowded)
            kept.update(text for text in said if _is_in(hint, text))
    return kept


def _is_in(hint: str, message: str) -> bool:
    passages = passages_in(message, is_typed=True)
    return 4 * sum(one.size for one in passages if one.text in hint) >= 3 * sum(one.size for one in passages)


async def _hint_after(thread: Thread, rulings: Sequence[str], later: Sequence[str], *, crowded: bool) -> str:
    await _exchange(thread, ["Help me get the billing service ready for its release next week.", "Start.", *rulings], 0)
    for window in range(_WINDOWS):
        await _exchange(thread, later[window::_WINDOWS], window + 1)
        await thread.compact("reset")
    if crowded:
        for number in range(30):
            kind = ("add_goal", "update_constraint", "cancel_goal")[number % 3]
            await thread.call_tool("record_decision", {"kind": kind, "target": f"t{number}", "text": "detail " * 40})
        await thread.call_tool("write_note", {"path": "checkpoint.md", "text": "Progress so far. " * 600})
        await thread.append([{"role": "user", "content": "at line 7 of the trace\n" * 2000 + "Why is that?"}])
    return await thread.call_tool("thread_hint")


async def _exchange(thread: Thread, requests: Sequence[str], part: int) -> None:
    messages = []
    for number, request in enumerate(requests, start=100 * part):
        answer = f"That is done in part_{number}.py, which now calls check_{number * 7}. The tests pass."
        edit = tool_use(f"call_{number}", "edit", {"path": f"src/billing/part_{number}.py"}, "Edited.")
        messages += [{"role": "user", "content": request}, *edit, {"role": "assistant", "content": answer}]
    await thread.append(messages)
